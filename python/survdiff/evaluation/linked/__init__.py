"""What linked tables add to an evaluation."""
