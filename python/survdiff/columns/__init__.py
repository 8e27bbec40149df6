"""One column's type: how its values become doubles, and what text may not pass for a label."""
