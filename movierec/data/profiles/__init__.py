"""One viewer's ratings, viewing history or watchlist."""
