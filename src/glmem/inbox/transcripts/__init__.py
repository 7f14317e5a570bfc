"""Past conversations, read from the files that each client writes."""
