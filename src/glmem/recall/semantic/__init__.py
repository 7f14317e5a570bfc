"""The optional embeddings."""
