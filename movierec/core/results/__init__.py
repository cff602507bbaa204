"""Itemsets and rules as a table: its columns, order, filters and files."""
