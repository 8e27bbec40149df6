"""Risk sets, curves and the Cox model, on plain arrays."""
