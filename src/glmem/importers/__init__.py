"""Ways in from other memory tools."""
