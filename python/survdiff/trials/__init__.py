"""Randomised trials of generated patients, and the power of their tests."""
