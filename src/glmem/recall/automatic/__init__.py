"""Automatic recall: which entries a prompt, a file or an error calls up."""
