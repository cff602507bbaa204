"""Files of baskets, in every layout that is known."""
