"""Closed and maximal itemsets, mined directly, and the rules that they give."""
