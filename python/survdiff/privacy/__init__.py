"""Differentially private training. Every use of the real rows is in `margins` or `gradients`."""
