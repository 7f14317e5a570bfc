"""The one way that a store changes."""
