"""The commands that list, change and move entries."""
