"""The base class of the models whose scores are sums of rules, and the strength of a rating."""

import numpy as np

from movierec.data.likes import STARS
from movierec.recommenders.base import Recommender
from movierec.recommenders.histories import Histories

# The factor by which a rating multiplies the weights of its movie's rules, interpolated linearly.
# A wider spread between 4 and 5 stars, or a stronger dislike, lowers validation accuracy.
STRENGTH_BY_STARS = {0.5: -0.3, 2.5: -0.06, 3: 0.35, 4: 0.85, 5: 1.15}
NEUTRAL_STRENGTH = STRENGTH_BY_STARS[3]  # the minimum for a like, and the maximum for a non-like
# A dislike's score is about -0.05 for a sequel, which this turns into a factor of 0.2.
DISLIKE_EXPONENT = 30


class RuleRecommender(Recommender):
    """A subclass defines `learn`, `score` and `compute_contributions`."""

    floor = 0.0
    scores_in_threads = True

    def compute_strengths(self, users: Histories) -> np.ndarray:
        """Return each entry's strength: 1 for a like without stars, 0 for an unrated viewing."""
        if not self.has_stars:
            return users.liked.astype(float)
        stars = users.stars * np.float32(STARS / max(STARS, self.max_rating))
        strengths = np.interp(stars, list(STRENGTH_BY_STARS), list(STRENGTH_BY_STARS.values()))
        strengths[users.liked != (strengths > NEUTRAL_STRENGTH)] = NEUTRAL_STRENGTH
        return np.where(np.isnan(stars), users.liked, strengths)

    def score_dislikes(self, users: Histories) -> np.ndarray | float:
        """Return the part of `score` that comes from dislikes, which is never positive."""
        return 0.0

    def score_fallback(self, users: Histories) -> np.ndarray:
        return super().score_fallback(users) * np.exp(DISLIKE_EXPONENT * self.score_dislikes(users))

    def explain_similarity(self, user: Histories, movies: np.ndarray) -> list[str]:
        return [type(text)(text.removeprefix("you ")) for text in self.explain(user, movies)]
