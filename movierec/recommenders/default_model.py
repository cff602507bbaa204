"""The default model for a user."""

from typing import Any

import pandas as pd

from movierec import recommenders
from movierec.data.dataset import Dataset
from movierec.recommenders.base import Recommender
from movierec.recommenders.queries import require_columns


def favoured_model(profile: pd.DataFrame | Dataset | None = None, **params: Any) -> Recommender:
    """Return an unfitted NextRules for a Dataset with timestamps, and else a SparseRules.

    NextRules predicts a visit to the data's own site, with the trends at the end of the data. Those
    do not apply to a profile from elsewhere, so its dates do not affect the choice.

    Parameters
    ----------
    profile
        The result of `read_profile`, a Dataset whose users are to be served, or None for typed
        titles.
    **params
        Passed to the model, such as `min_rating`.

    Examples
    --------
    >>> import movierec as mr
    >>> data = mr.load()
    >>> favoured_model(data), favoured_model(mr.read_profile(["Alien"], data), min_rating=3)
    (NextRules(), SparseRules(min_rating=3))
    """
    if isinstance(profile, Dataset) and profile.has_timestamps:
        return recommenders.NextRules(**params)
    if not isinstance(profile, Dataset | None):
        require_columns(profile, "profile", ["movie_id", "rating"])
    return recommenders.SparseRules(**params)
