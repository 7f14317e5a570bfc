"""The tokeniser and stemmer, token estimates, and safe display."""
