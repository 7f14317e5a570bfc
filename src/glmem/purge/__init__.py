"""Removing text beyond recovery: from the Markdown, the journal and the indexes."""
