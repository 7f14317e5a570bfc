"""The history of every change, in SQLite."""
