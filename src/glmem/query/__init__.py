"""Choosing entries: the query language, their order, and what is best archived first."""
