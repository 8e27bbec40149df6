"""The model file. Reading it runs no code."""
