"""pi's extension, its installer, and what glmem reads of pi's own files."""
