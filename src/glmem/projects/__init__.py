"""The list of all projects, and promoting what several of them repeat."""
