"""Compiled loops. They take and return plain arrays and numbers, and know nothing of pandas."""
