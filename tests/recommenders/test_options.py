"""Stars, dislikes, significance, and the options that every model shares."""

import stat
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import movierec as mr
from movierec import recommenders
from movierec.recommenders import queries
from tests.recommenders.contract import build_planted_data, get_genre, get_user_ratings

STAR_WARS, EMPIRE, JEDI = 260, 1196, 1210


@pytest.fixture(scope="module", params=["SparseRules", "WeightedRules"])
def model(request, sample):
    return getattr(recommenders, request.param)().fit(sample)


@pytest.fixture(scope="module")
def planted_model():
    return recommenders.WeightedRules().fit(build_planted_data())


def get_titles(frame):
    return " | ".join(frame["title"])


def test_five_stars_outweigh_a_popular_three(model):
    titles = get_titles(model.recommend(rated={"Spirited Away": 5, STAR_WARS: 3}, n=None))
    assert titles.index("Totoro") < titles.index("Star Wars")
    ids, random = model.movie_index.ids[np.argsort(-model.like_counts)], np.random.default_rng(0)
    wins = []
    for favourite, popular in zip(
        random.choice(ids[20:300], 50), random.choice(ids[:20], 50), strict=True
    ):
        rated = {favourite: 5, popular: 3}
        movies = model.movie_index.find_all(model.recommend(rated=rated)["movie_id"])
        user = queries.build_user_history(model, model.train.request, rated=rated)
        totals = model.compute_contributions(user, movies).sum(axis=1)
        wins.append(user.stars[totals.argmax()] == 5)
    assert np.mean(wins) >= 0.9


def test_five_stars_outweigh_four(model):
    def get_score(stars):
        return model.recommend(rated={"Alien": stars}, n=1)["score"].item()

    assert get_score(5) > 1.3 * get_score(4)


@pytest.mark.parametrize("liked", [[], ["Raiders of the Lost Ark", "The Matrix"]])
def test_dislike_lowers_close_partners_and_raises_no_score(model, liked):
    before = model.recommend(liked, n=None).set_index("movie_id")["score"]
    after = model.recommend(liked, rated={STAR_WARS: 0.5, JEDI: 0.5}, n=None)
    after = after.set_index("movie_id")["score"]
    assert after.index.get_loc(EMPIRE) > before.index.get_loc(EMPIRE)
    assert after[EMPIRE] < 0.6 * before[EMPIRE]
    assert (after <= before.reindex(after.index) + 1e-7).all()


def build_null_data(sample):
    """Shuffle the likes, retaining each user's and each movie's number of them."""
    likes = sample.ratings.query("rating >= 4")
    baskets = [set(movies) for _, movies in likes.groupby("user_id")["movie_id"]]
    random = np.random.default_rng(0)
    for a, b in random.integers(len(baskets), size=(10 * len(baskets), 2)):
        shared, traded = baskets[a] & baskets[b], sorted(baskets[a] ^ baskets[b])
        random.shuffle(traded)
        size = len(baskets[a]) - len(shared)
        baskets[a], baskets[b] = shared | set(traded[:size]), shared | set(traded[size:])
    rows = [(user, movie, 5.0) for user, basket in enumerate(baskets) for movie in basket]
    return mr.load(pd.DataFrame(rows, columns=["user_id", "movie_id", "rating"]))


@pytest.fixture(scope="module")
def null_data(sample):
    return build_null_data(sample)


@pytest.mark.parametrize(
    "unfitted",
    [
        recommenders.SparseRules(),
        recommenders.EASE(max_movies=800),
        recommenders.PlainRules(by="lift", min_support=0.02),
        recommenders.ItemNeighbours(min_movie_ratings=5),
        recommenders.UserNeighbours(),
    ],
    ids=repr,
)
def test_explanations_are_significant_on_planted_data_and_not_on_noise(unfitted, null_data):
    on_noise = unfitted.with_params().fit(null_data).recommend_users(range(30), explain=True)
    assert on_noise["significant"].mean() < 0.02
    fitted = unfitted.with_params().fit(build_planted_data())
    on_planted = fitted.recommend_users(range(30), n=3, explain=True)
    assert on_planted["significant"].mean() > 0.6
    for frame in (on_noise, on_planted):
        assert frame["because"].str.match("you (liked|rated) |popular").all()
        assert frame["significant"].equals(frame["because"].str.contains("confidence"))


def test_unrated_viewing_is_called_watched(planted_model):
    history = pd.DataFrame({"user_id": [-1, -2], "movie_id": 100, "rating": [np.nan, 5]})
    because = planted_model.recommend_users([-1, -2], 1, history, explain=True)["because"]
    assert because.str.split().str[1].tolist() == ["watched", "liked"]
    profile = pd.DataFrame({"movie_id": [100, 101], "rating": [np.nan, 5]})
    for name in ("NextRules", "UserNeighbours", "ItemNeighbours"):
        fitted = getattr(recommenders, name)().fit(build_planted_data())
        because = fitted.recommend(profile=profile, n=None)["because"]
        assert not because.str.contains("(?:rated|liked) Film 100").any()


def test_history_extends_a_known_users_ratings(planted_model):
    earlier = get_user_ratings(build_planted_data(), 0)
    new_rows = pd.DataFrame({"movie_id": [201, earlier["movie_id"].iloc[0]], "rating": [5, np.nan]})
    actual = planted_model.recommend_users([0, 1], None, new_rows.assign(user_id=0))
    assert actual.merge(earlier, on=["user_id", "movie_id"]).empty
    combined = pd.concat([earlier, new_rows[:1]]).assign(user_id=-1)
    expected = pd.concat(
        [
            planted_model.recommend_users(n=None, history=combined),
            planted_model.recommend_users([1], None),
        ]
    )
    assert actual["movie_id"].tolist() == expected["movie_id"].tolist()


def test_both_movies_of_an_ambiguous_profile_row_are_excluded(model, sample):
    profile = mr.read_profile(["Sleepless in Seattle", "Roman Holiday", "Sabrina"], sample)
    options = {"n": 2_000, "genres": "Romance"}
    assert "Sabrina" in get_titles(model.recommend(profile=profile[:2], **options))
    assert "Sabrina" not in get_titles(model.recommend(profile=profile, **options))
    assert "Sabrina" not in get_titles(model.recommend_group([profile, "Amelie"], **options))


def test_history_and_pairs_accept_foreign_frames():
    polars, duckdb = pytest.importorskip("polars"), pytest.importorskip("duckdb")
    fitted = recommenders.ItemNeighbours().fit(build_planted_data())
    history = get_user_ratings(build_planted_data(), 0).reset_index(drop=True)
    for convert in (pa.table, polars.from_pandas, duckdb.from_df):
        actual = fitted.recommend_users(history=convert(history))
        pd.testing.assert_frame_equal(actual, fitted.recommend_users(history=history))
        np.testing.assert_array_equal(fitted.predict(convert(history)), fitted.predict(history))


def test_novelty_lowers_popularity_and_retains_scores(model):
    scores = model.recommend(user=2, n=None).set_index("movie_id")["score"]
    medians = []
    for novelty in (0, 0.5, 1):
        actual = model.recommend(user=2, novelty=novelty).set_index("movie_id")["score"]
        pd.testing.assert_series_equal(actual, scores[actual.index])
        medians.append(np.median(model.like_counts[model.movie_index.find_all(actual.index)]))
    assert medians[0] > medians[1] > medians[2]


def test_diversity_gives_each_favourite_a_close_partner(model):
    favourites = ["Alien", "Toy Story", "Fargo"]
    movie_ids = set(model.recommend(favourites, diversity=0.5)["movie_id"])
    assert len(movie_ids) == 10
    for favourite in favourites:
        assert movie_ids & set(model.similar(favourite, n=3)["movie_id"])


def test_diversity_limits_the_dominant_taste(planted_model):
    def count_comedies(diversity):
        actual = planted_model.recommend([*range(100, 106), 200], diversity=diversity)
        return sum(get_genre(movie) == 1 for movie in actual["movie_id"])

    assert count_comedies(0) == 0
    assert 3 <= count_comedies(0.5) <= 5


def test_group_prefers_shared_tastes_and_excludes_all_seen_movies(planted_model):
    profile = pd.DataFrame({"movie_id": [300, 201, 202], "rating": [5, 5, np.nan]})
    actual = planted_model.recommend_group({"Ann": [100, 200], "Bo": profile, "Cy": {203: 5}})
    assert actual["movie_id"].between(204, 219).sum() == 10
    assert actual["because"].str.fullmatch(r"Ann: you .* \| Bo: you .* \| Cy: you .*").all()
    alone = planted_model.recommend_group([[100]])
    assert alone["movie_id"].equals(planted_model.recommend(100)["movie_id"])
    assert alone["score"][0] == 1


def test_watchlist_skips_and_reports_unknown_rows(model, tmp_path):
    path = tmp_path / "watchlist.csv"
    path.write_text(
        "Date,Name,Year,Letterboxd URI\n2024-01-01,Aliens,1986,a\n"
        "2024-01-01,Predator,1987,b\n2024-01-01,Qwxz Zzyx,2024,c\n"
    )
    for candidates in (["Predator (1987)", "Qwxz Zzyx", 1200], path, str(path)):
        with pytest.warns(UserWarning, match="Qwxz Zzyx") as warnings:
            actual = model.recommend("Alien", candidates=candidates)
        assert get_titles(actual) == "Aliens (1986) | Predator (1987)"
        assert warnings[0].filename == __file__


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.recommend(100, novelty=2), "novelty must be"),
        (lambda model: model.recommend_users(diversity="high"), "diversity must be"),
        (lambda model: model.recommend_users(explain="no"), "explain must be"),
        (lambda model: model.recommend_group([]), "members must be"),
        (lambda model: model.recommend_group("Film 100"), "members must be"),
    ],
)
def test_invalid_option_raises_input_error(planted_model, call, message):
    with pytest.raises(mr.InputError, match=message):
        call(planted_model)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no POSIX permissions")
def test_file_with_ratings_is_owner_only(planted_model, tmp_path):
    path = tmp_path / "model"
    path.touch(0o644)
    planted_model.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_stack_explains_movies_that_reranking_promotes_from_beyond_its_depth():
    members = [mr.recommenders.Popularity(), mr.recommenders.Genres()]
    stack = mr.recommenders.Stack(members, depth=5).fit(build_planted_data())
    actual = stack.recommend([100], n=5, novelty=1, diversity=1)
    assert actual["because"].str.contains("Popularity: |Genres: ").tolist() == [True] * 5
