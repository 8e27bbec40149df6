"""The steps of a fit, and what it leaves behind."""
