"""The tools that agents call, and the transports that carry them."""
