import numpy as np
import pandas as pd
import pytest

import movierec as mr
from movierec.text.topics import METHODS, find_topics
from movierec.text.words import count_words, descriptions

THEMES = [["ship", "crew", "planet", "alien"], ["love", "bride", "wedding", "kiss"]]
PLOTS = pd.DataFrame({"tmdbId": [8844], "overview": ["A game."], "tagline": ["Roll!"]})


def test_description_is_the_plot_or_title_genres_and_tags(sample):
    data = mr.load(sample, metadata=PLOTS)
    toy_story = "Toy Story. Adventure, Animation, Children, Comedy, Fantasy. Pixar"
    assert descriptions(data).tolist()[:2] == [toy_story, "A game."]
    assert descriptions(data, tagline=True).tolist()[:2] == [toy_story, "A game. Roll!"]


def test_untitled_movie_has_an_empty_description():
    data = mr.load(pd.DataFrame({"user": [1], "movie": [7], "rating": [4]}))
    assert descriptions(data).tolist() == [""]


def test_word_rules_have_the_expected_counts():
    texts = ["New York sci-fi", "new york, new York", "a new sci-fi", "the", "once"]
    counts = count_words(texts)
    assert counts.words.tolist() == ["new", "sci-fi", "york"]
    rules = mr.apriori(counts.baskets(), min_count=2).rules(1.0).filter(antecedent="york")
    assert rules.to_frame()[["count", "support", "lift"]].values.tolist() == [[2, 0.4, 5 / 3]]


@pytest.mark.parametrize("method", METHODS)
def test_planted_topics_are_found(method):
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(THEMES[row % 3 == 0], 12)) for row in range(150)]
    topics = find_topics(count_words([*texts, ""]), method, n_topics=2, max_texts=100)
    assert topics.top_words(4).groupby("topic")["word"].agg(set).tolist() == [*map(set, THEMES)]
    assert [{row % 3 == 0 for row in rows} for rows in topics.find_typical_texts()] == [
        {False},
        {True},
    ]
    assert topics.shares.sum(axis=1) == pytest.approx([1] * 150 + [0])
    assert topics.coherence(4) > 0.8 > topics.coherence(8)
    assert len(mr.plots.topics.top_words(topics).axes) == 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("texts", "n"), [([], 0), (["the", ""], 0), (["war", "war", "x"], 1)])
def test_too_few_words_give_fewer_topics(texts, n, method):
    assert len(find_topics(count_words(texts), method).table(texts)) == n


def test_lda_does_not_favour_the_first_texts(shared_data):
    movies = mr.load(metadata=shared_data / "metadata/ml-latest-small-metadata.csv").movies
    topics = find_topics(count_words(movies["overview"].dropna()[:1000]), "lda")
    assert np.median(topics.find_typical_texts()) > 200


def test_missing_plot_is_an_empty_text():
    counts = count_words(pd.Series(["cop war", None, "cop", "war"]))
    assert counts.matrix.toarray().tolist() == [[1, 1], [0, 0], [1, 0], [0, 1]]
    assert len(find_topics(counts, n_topics=2, max_texts=None)) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: count_words(PLOTS), "texts must be strings"),
        (lambda: count_words([["cop"], ["war"]]), "texts must be strings"),
        (lambda: count_words(["cop"], max_words=0.5), "max_words"),
        (lambda: find_topics(["cop", "war"]), "count_words"),
        (lambda: find_topics(count_words(["cop", "cop", "war"])).table(["A"] * 4), "3 texts"),
    ],
)
def test_invalid_argument_raises_input_error(call, message):
    with pytest.raises(mr.InputError, match=message):
        call()
