"""What every row must obey."""
