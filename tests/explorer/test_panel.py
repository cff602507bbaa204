import base64
import re
from threading import Event
from xml.etree import ElementTree

import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter

import movierec as mr
from movierec.explorer import queries, state
from movierec.explorer.panel import MoviePicker
from movierec.explorer.queries import PAPER, SIGNIFICANT, list_like_thresholds
from movierec.recommenders import Popularity, Recommender, WeightedRules, favoured_model


@pytest.fixture
def panel(two_cluster_dataset):
    return mr.explore(two_cluster_dataset, "Alien")


def find_rules(data, movie, method, thresholds, min_rating=4):
    selection = state.State(data, movie, None, min_rating, Popularity().fit(data), n=10)
    selection.method, selection.thresholds[method] = method, thresholds
    return selection.answer()


def get_fans(data, movie, min_rating):
    ratings = data.ratings
    return set(
        ratings["user_id"][(ratings["movie_id"] == movie) & (ratings["rating"] >= min_rating)]
    )


@pytest.mark.parametrize("min_rating", [3, 4, 5])
@pytest.mark.parametrize("method", [SIGNIFICANT, PAPER])
def test_measures_match_a_count_of_the_ratings(two_cluster_dataset, method, min_rating):
    result = find_rules(two_cluster_dataset, 5, method, (0.1, 0.4), min_rating)
    users = get_fans(two_cluster_dataset, 5, min_rating) if method == PAPER else set(range(1, 121))
    assert result.rules
    for rule in result.rules:
        left, right = (
            get_fans(two_cluster_dataset, movie.id, min_rating) & users
            for movie in (rule.left, rule.right)
        )
        both = len(left & right)
        assert rule.users == both
        assert rule.support == pytest.approx(both / len(users))
        assert rule.confidence == pytest.approx(both / len(left))
        assert rule.lift == pytest.approx(both * len(users) / len(left) / len(right))
        assert rule.support >= 0.1
        assert rule.confidence >= 0.4


def test_significant_rules_find_the_cluster(panel):
    assert {rule.right.id for rule in panel.state.answer().rules} == {6, 7}


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("toy st", "Toy Story (1995)"),
        ("matrix, the", "The Matrix (1999)"),
        ("aliens", "Aliens (1986)"),
        ("EMPIRE star", "Star Wars: Episode V - The Empire Strikes Back (1980)"),
        ("pulp fictoin", "Pulp Fiction (1994)"),
        ("godfather 2", "The Godfather: Part II (1974)"),
    ],
)
def test_search_ranks_the_intended_movie_first(sample, text, first):
    assert sample.titles(sample.catalogue.search(text))[0] == first


def test_matched_titles_are_displayed(two_cluster_dataset):
    shown = mr.explore(two_cluster_dataset, "alien", liked="amelie").picker.status.value
    assert "for Alien (2000)" in shown
    assert "for Amélie (2000)" in shown


@pytest.mark.parametrize("text", ["zzzzqq", "(", "\\", "x" * 5000])
def test_a_search_without_a_match_says_so_and_shows_no_movie(panel, text):
    panel.picker.search.value = text
    assert "not in the catalogue" in panel.picker.status.value
    panel.support.value = 0.05
    assert panel.table.value == panel.network.value == ""
    assert "Alien" not in panel.message.value
    panel.picker.search.value = "amel"
    assert (panel.picker.status.value, panel.state.movie) == ("", 7)


@pytest.mark.parametrize("text", ["barbie", "la la land", "pulp fictoin"])
def test_similar_title_is_never_selected_automatically(sample, text):
    picker = MoviePicker(sample, "", [1])
    picker.search.value = text
    assert picker.movie is None
    assert "not in the catalogue" in picker.status.value


def test_each_method_keeps_its_thresholds(panel):
    panel.support.value = 0.05
    panel.method.value = PAPER
    assert (panel.support.value, panel.confidence.value) == (0.3, 1)
    panel.method.value = SIGNIFICANT
    assert (panel.support.value, panel.confidence.value) == (0.05, 0)


def test_typed_threshold_is_not_rounded(panel):
    panel.support.box.value = 7
    assert (panel.state.thresholds[SIGNIFICANT][0], panel.support.slider.value) == (0.07, 7.5)
    panel.support.slider.value = 10
    assert (panel.state.thresholds[SIGNIFICANT][0], panel.support.box.value) == (0.1, 10)


def test_the_panel_displays_as_its_widget(panel):
    bundle, _ = DisplayFormatter().format(panel)
    assert bundle["application/vnd.jupyter.widget-view+json"]["model_id"] == panel.widget.model_id


def test_an_explosion_is_a_message_and_passes(panel, monkeypatch):
    monkeypatch.setattr(queries, "MAX_PATTERNS", 100)
    panel.method.value = PAPER
    panel.support.value = 0
    assert "mining stopped at 100 itemsets" in panel.message.value
    assert panel.table.value == panel.network.value == ""
    panel.support.value = 0.5
    assert "Explosion" not in panel.message.value
    assert "Aliens" in panel.table.value


@pytest.mark.parametrize("method", [SIGNIFICANT, PAPER])
def test_a_movie_without_fans_is_a_message(panel, method):
    panel.method.value = method
    panel.picker.search.value = "unseen"
    assert "Nobody likes Unseen" in panel.message.value


def test_titles_stay_text_in_the_network(two_cluster_dataset):
    source = re.search('base64,([^"]*)', mr.explore(two_cluster_dataset, 1).network.value)[1]
    assert set(two_cluster_dataset.titles([1, 2, 3, 4])) <= set(
        ElementTree.fromstring(base64.b64decode(source)).itertext()
    )


def test_paper_rules_change_whenever_a_slider_admits_rules(sample):
    pairs = [(0.3, 1), (0.25, 1), (0.25, 0.8), (0.25, 0.6)]
    tables = [find_rules(sample, 1, PAPER, pair).rules for pair in pairs]
    assert all(len(table) == 10 for table in tables)
    assert len(set(map(tuple, tables))) == 4


@pytest.mark.parametrize(
    ("movie", "thresholds", "hint"),
    [
        (5, (1, 0), "Lower the support."),
        (5, (0, 1), "Lower the confidence."),
        (5, (1, 1), "Lower both."),
        (12, (1, 1), "no partner is significant."),
        (8, (0, 0), "Pick another movie."),
    ],
)
def test_hint_names_only_a_threshold_that_would_help(two_cluster_dataset, movie, thresholds, hint):
    result = find_rules(two_cluster_dataset, movie, SIGNIFICANT, thresholds)
    assert result.message.endswith(hint)


@pytest.mark.parametrize(("options", "count"), [({}, 10), ({"n": 3}, 3)])
def test_list_has_n_recommendations(sample, options, count):
    panel = mr.explore(sample, liked="Alien", model=Popularity().fit(sample), **options)
    assert panel.recommendations.value.count("<li>") == count


def test_recommendations_equal_the_default_model_which_is_fitted_once(
    two_cluster_dataset, panel, monkeypatch
):
    expected = favoured_model().fit(two_cluster_dataset).recommend(liked=[5])["title"].tolist()
    monkeypatch.setattr(Recommender, "fit", None)
    panel.like.index = 0
    panel.add.click()
    assert [title for title, _ in panel.state.advice().items] == expected
    assert panel.add.disabled
    panel.liked.children[0].click()
    assert "Add movies" in panel.recommendations.value
    assert not panel.add.disabled


@pytest.mark.parametrize("fails", [False, True])
def test_panel_responds_during_a_background_fit(two_cluster_dataset, monkeypatch, fails):
    may_finish, original_fit = Event(), Recommender.fit

    def fit_slowly(model, data):
        assert may_finish.wait(300)
        if fails:
            raise MemoryError
        return original_fit(model, data)

    monkeypatch.setattr(state, "MAX_FOREGROUND_RATINGS", 0)
    monkeypatch.setattr(Recommender, "fit", fit_slowly)
    panel = mr.explore(two_cluster_dataset, "Alien")
    panel.add.click()
    panel.picker.search.value = "amelie"
    assert "Learning from" in panel.recommendations.value
    assert "Amélie (2000) has" in panel.message.value
    may_finish.set()
    panel.state.fit_thread.join()
    expected = "could not be fitted. MemoryError" if fails else "Aliens"
    assert expected in panel.recommendations.value


def test_a_saved_model_is_not_fitted_again(two_cluster_dataset, tmp_path, monkeypatch):
    WeightedRules().fit(two_cluster_dataset).save(tmp_path / "model.npz")
    monkeypatch.setattr(Recommender, "fit", None)
    panel = mr.explore(two_cluster_dataset, liked="Alien", model=tmp_path / "model.npz")
    assert "you liked Alien (2000)" in panel.recommendations.value


def test_a_log_has_no_like_threshold_to_move(two_cluster_dataset):
    panel = mr.explore(two_cluster_dataset.ratings[["user_id", "movie_id"]], 5, liked=[5])
    assert panel.like.layout.display == "none"
    assert {rule.right.id for rule in panel.state.answer().rules} == {6, 7}
    assert {title for title, _ in panel.state.advice().items[:2]} == {"6", "7"}


def test_string_ids_without_titles_or_stars(two_cluster_dataset):
    ratings = two_cluster_dataset.ratings[["user_id", "movie_id"]].assign(rating=1)
    panel = mr.explore(ratings.assign(movie_id="m" + ratings["movie_id"].astype(str)), min_rating=1)
    panel.picker.search.value = panel.favourite.search.value = "m5"
    panel.add.click()
    assert "m6" in panel.table.value
    assert "you watched m5" in panel.recommendations.value


@pytest.mark.parametrize(
    ("stars", "selected", "expected"),
    [([1, 3.7, 5], 4, [None, 3.7, 4, 5]), ([2, 4, 6, 10], 8, [None, 6, 8, 10])],
)
def test_thresholds_suit_the_scale(stars, selected, expected):
    data = mr.load(pd.DataFrame({"user_id": 1, "movie_id": range(len(stars)), "rating": stars}))
    assert list_like_thresholds(data, selected) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"movie": "Aleins"}, "Did you mean"),
        ({"liked": ["Nothing like it"]}, "No movie is called"),
        ({"min_rating": 6}, "none reaches the like threshold"),
        ({"min_rating": [4]}, "must be a number"),
        ({"model": 3}, "model must be a fitted recommender"),
        ({"model": Popularity()}, "not fitted yet"),
    ],
)
def test_a_wrong_argument_is_named(two_cluster_dataset, arguments, message):
    with pytest.raises(mr.InputError, match=message):
        mr.explore(two_cluster_dataset, **arguments)
