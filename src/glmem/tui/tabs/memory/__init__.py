"""The Memory tab: both stores as trees, side by side."""
