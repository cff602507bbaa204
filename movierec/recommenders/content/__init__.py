"""Models that score a movie by its plot, genres and credits."""
