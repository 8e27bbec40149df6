"""From a trained generator to rows: an ordered list of steps, repeated until each row passes."""
