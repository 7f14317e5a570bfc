"""Ranked search: the index, the ranking and the embeddings."""
