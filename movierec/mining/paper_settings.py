"""The settings of the study that this project grew from.

It is "Apriori Algorithm in the Context of Movie Recommendation Systems" (National High School
Journal of Science, 2025). It mines each movie's cohort: the baskets that contain that movie.
"""

SUPPORT = 0.3
CONFIDENCE = 1.0
MAX_LEN = 2

MIN_BASKET_SIZE = 2  # the authors' code drops baskets of one movie
SWEPT_MOVIES = range(1, 301)
SWEPT_SUPPORTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
RULE_LIMIT = 500  # a cohort with more rules has exploded
