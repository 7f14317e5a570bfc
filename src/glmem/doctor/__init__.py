"""The path map from tool to file, and the probes that prove it."""
