"""Models that are trained in epochs. Each needs an extra."""
