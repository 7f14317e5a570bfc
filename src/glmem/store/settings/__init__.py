"""The user's settings and the project's."""
