"""Running each entry point in a throwaway project."""
