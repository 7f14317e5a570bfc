"""The search index, a cache of the Markdown."""
