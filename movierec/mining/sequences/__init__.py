"""Sequential rules: A, and then B."""
