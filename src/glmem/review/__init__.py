"""Finders for what is wrong, stale, repeated or secret."""
