"""Bytes to a table. Nothing here knows of movies or baskets."""
