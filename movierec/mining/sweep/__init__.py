"""Counting the rules of many cohorts at several supports, without listing them."""
