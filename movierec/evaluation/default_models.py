"""The models that a comparison uses when it is given none."""

from typing import Any

from movierec import recommenders as models
from movierec.data.dataset import Dataset
from movierec.data.splits import Split
from movierec.recommenders.hybrids.ensembles import create_metadata_models
from movierec.recommenders.requirements import get_skip_reason
from movierec.text import embeddings


def create_default_models(
    data: Dataset, min_rating: float | None = 4, split: Split | None = None
) -> dict[str, models.Recommender]:
    """Return unfitted models by label. `data` is the training part of `split`.

    A split by time adds the models that use time. A rolling split refits at every cutoff, so it
    omits all but the fastest and strongest. A model is also omitted if its library is not
    installed, or if the data lacks the stars, genres or plots that it reads.
    """
    params: dict[str, Any] = {"min_rating": min_rating}
    by_time = split is not None and split.by_time
    includes_slow = split is None or split.source is None
    metadata_models = create_metadata_models(data, **params)
    has_genres = data.movies["genres"].explode().notna().any()
    has_plots = "overview" in data.movies and data.movies["overview"].nunique() > 1
    # Each row is a label, a model and whether it applies.
    fast_rows = [
        ("Popularity", models.Popularity(**params), True),
        ("WeightedRules", models.WeightedRules(**params), True),
        ("SparseRules", models.SparseRules(**params), True),
        ("PlainRules by cosine", models.PlainRules("cosine", **params), True),
        ("EASE", models.EASE(**params), True),
        ("NextRules", models.NextRules(**params), by_time),
        ("PopularNow", models.PopularNow(**params), by_time),
    ]
    slow_rows = [
        ("NextRules, same session", models.NextRules(now="user", **params), by_time),
        ("PopularNow, same session", models.PopularNow(5_000, "user", **params), by_time),
        ("SASRec", models.SASRec(**params), by_time),
        # Every row of a log is a like, so there this would equal EASE.
        ("EASE on all rated", models.EASE(min_rating=None), data.has_stars),
        ("PaperRules", models.PaperRules(**params), True),
        ("PlainRules by confidence", models.PlainRules("confidence", **params), True),
        # A movie's highest lifts are with rare movies, so truncating would discard all others.
        (
            "PlainRules by lift",
            models.PlainRules("lift", rules_per_antecedent=None, **params),
            True,
        ),
        ("UserNeighbours", models.UserNeighbours(**params), True),
        ("ItemNeighbours", models.ItemNeighbours(**params), True),
        ("SVD", models.SVD(**params), True),
        ("ALS", models.ALS(**params), True),
        ("NeuralFactorisation", models.NeuralFactorisation(**params), True),
        ("LightFM", models.LightFM(**params), True),
        ("Genres", models.Genres(**params), has_genres),
        ("Cascade", models.Cascade(**params), has_genres or metadata_models),
        ("Stack", models.Stack(**params), True),
        ("Blend", models.Blend(**params), True),
        *((label, model, True) for label, model in metadata_models.items()),
        # The default model takes many minutes to encode a catalogue.
        (
            "Embeddings, small model",
            models.Embeddings(embeddings.SMALL_MODEL, **params),
            has_plots and embeddings.is_installed(),
        ),
    ]
    return {
        label: model
        for label, model, applies in [*fast_rows, *(slow_rows if includes_slow else [])]
        if applies and not get_skip_reason(model, data)
    }
