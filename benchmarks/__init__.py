"""Measurements for the docs. They run outside CI: see `python -m benchmarks --help`."""
