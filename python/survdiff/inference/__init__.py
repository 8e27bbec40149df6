"""Pooling over synthetic copies, and what differential privacy adds to an interval."""
