"""Risk sets, curves and the Cox model, on tensors and plain arrays."""
