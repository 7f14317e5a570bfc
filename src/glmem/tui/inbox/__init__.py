"""Proposals in the UI: what waits, how the Review tab settles it, and runs of the model."""
