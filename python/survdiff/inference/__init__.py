"""Calibration to the real Cox estimates, and pooling over synthetic copies."""
