"""Counting itemsets in baskets."""
