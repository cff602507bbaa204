"""Conversion between movie titles and ids."""
