"""Entries as rows, and what can be done to them, wherever they are listed."""
