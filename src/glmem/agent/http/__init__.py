"""`glmem serve`."""
