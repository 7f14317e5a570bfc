"""Locating, parsing, editing, locking and journalling the Markdown files."""
