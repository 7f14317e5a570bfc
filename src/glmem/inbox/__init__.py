"""Proposals: `learn` and `tidy` have a model make them, and the person decides."""
