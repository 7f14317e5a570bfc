"""A store inside a git repository: trust, sharing and merging."""
