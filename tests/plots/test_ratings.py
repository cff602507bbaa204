import pandas as pd

import movierec as mr
from movierec.data import summaries
from movierec.plots import miners
from movierec.plots import ratings as plots


def test_every_figure_has_a_title_and_labelled_axes(sample):
    likes = mr.Baskets.from_ratings(sample)
    figures = [
        plots.distribution(summaries.rating_counts(sample), 4),
        plots.genres(summaries.genre_counts(sample)),
        plots.basket_sizes(likes),
        plots.popularity(likes),
        plots.by_age(summaries.ratings_by_age(sample)),
        plots.similarity(summaries.similarity(sample, "movies"), "Similarity", "Movie"),
        miners.timings(pd.DataFrame({"miner": ["a", "b"], "seconds": [1, 2]})),
    ]
    for figure in figures:
        assert figure.get_suptitle()
        assert figure.axes[0].get_xlabel()
        assert figure.axes[0].get_ylabel()


def test_likes_stand_out():
    counts = pd.DataFrame({"rating": [3.5, 4, 5], "share": [0.5, 0.3, 0.2]})
    bars = plots.distribution(counts, 4).axes[0].containers
    assert {b.get_label(): b.datavalues.tolist() for b in bars} == {
        "not a like": [0.5],
        "like": [0.3, 0.2],
    }


def test_every_basket_that_holds_something_is_in_the_histogram():
    baskets = mr.Baskets.from_transactions([range(size) for size in (0, 1, 2, 3, 8)])
    assert plots.basket_sizes(baskets).axes[0].containers[0].datavalues.tolist() == [1, 2, 0, 1]


def test_users_text_is_no_formula():
    names = [r"$\nonsense{ for $10", "b"]
    genres = pd.DataFrame({"genre": names, "movies": [2, 1], "ratings": [5, 4]})
    cosines = pd.DataFrame([[1, 0.5], [0.5, 1]], names, names)
    for figure in (plots.genres(genres), plots.similarity(cosines, names[0], "Movie")):
        assert figure.to_png().startswith(b"\x89PNG")
