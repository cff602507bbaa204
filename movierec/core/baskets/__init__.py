"""Baskets, and the ways to build them."""
