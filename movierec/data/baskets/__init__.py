"""Baskets from ratings: likes, further item types and sessions."""
