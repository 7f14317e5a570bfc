"""Finding and masking credentials and planted instructions."""
