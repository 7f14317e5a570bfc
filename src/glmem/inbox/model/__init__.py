"""Asking the user's own model: the command, the prompts, its replies, and a run of calls."""
