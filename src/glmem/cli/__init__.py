"""The `glmem` command."""
