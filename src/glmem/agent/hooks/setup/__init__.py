"""Putting the hooks and the MCP server into a client's files, and taking them out."""
