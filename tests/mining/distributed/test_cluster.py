import os
import signal
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import movierec as mr
from movierec.mining.explosions import shrink
from movierec.mining.item_index import build_item_index
from movierec.mining.sweep import sweep as sweep_module
from movierec.study.holdout import held_out_comparison

distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")
dask = pytest.importorskip("dask")
WORKER_BYTES = 800 * 10**6


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            memory_limit=WORKER_BYTES,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def scattered_ratings(sample, tmp_path_factory):
    """Each user's ratings lie in all the files, and the last file overrules some of them."""
    ratings = sample.ratings.sample(frac=1, random_state=0)
    ratings = pd.concat([ratings, ratings[:5000].assign(rating=np.float32(5))], ignore_index=True)
    ratings = ratings.rename(columns={"user_id": "userId", "movie_id": "movieId"})
    directory = tmp_path_factory.mktemp("ratings")
    for part, start in enumerate(range(0, len(ratings), 10_000)):
        ratings[start : start + 10_000].to_parquet(directory / f"part.{part}.parquet", index=False)
    return directory, ratings


@pytest.fixture(scope="module")
def basket_pair(client, scattered_ratings, sample):
    """The same baskets on the cluster, in more partitions than one task merges, and here."""
    directory, ratings = scattered_ratings
    movies = sample.movies[["movie_id", "title"]]
    distributed_baskets = mr.Baskets.from_dask(directory, movies=movies, client=client)
    assert len(distributed_baskets.partitions) > 8
    return distributed_baskets, mr.Baskets.from_ratings(mr.load(ratings, movies=movies))


def assert_same_table(basket_pair, job):
    """`job` gives the same table, to the last bit, on the cluster and here."""
    actual, expected = (job(baskets) for baskets in basket_pair)
    if not isinstance(expected, pd.DataFrame):
        assert actual.describe() == expected.describe()
        actual, expected = actual.to_frame(), expected.to_frame()
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    return expected


def assert_same_results(distributed_baskets, local_baskets, support):
    assert len(distributed_baskets) == len(local_baskets)
    actual, expected = mr.apriori(distributed_baskets, support), mr.apriori(local_baskets, support)
    assert expected.lengths.max() > 2
    pd.testing.assert_frame_equal(actual.to_frame(), expected.to_frame())
    pd.testing.assert_frame_equal(actual.rules().to_frame(), expected.rules().to_frame())
    actual, expected = (
        mr.apriori(baskets, support, kind="generators")
        for baskets in (distributed_baskets, local_baskets)
    )
    pd.testing.assert_frame_equal(actual.to_frame(), expected.to_frame())
    pair = distributed_baskets, local_baskets
    assert_same_table(pair, lambda baskets: mr.apriori(baskets, support, kind="maximal"))


@pytest.mark.parametrize("likes", [{}, {"relative": True, "min_size": 20}])
def test_results_equal_those_of_one_machine(client, scattered_ratings, sample, likes):
    directory, ratings = scattered_ratings
    distributed_baskets = mr.Baskets.from_dask(
        directory, movies=sample.movies[["movie_id", "title"]], client=client, **likes
    )
    local_baskets = mr.Baskets.from_ratings(ratings, **likes)
    assert_same_results(distributed_baskets, local_baskets, 0.08)
    assert_same_results(
        distributed_baskets.containing("Toy Story"), local_baskets.containing(1), 0.25
    )


def test_partners_equal_local_results(basket_pair):
    assert len(assert_same_table(basket_pair, lambda b: mr.top_rules(b, 3))) > 500
    assert (
        len(
            assert_same_table(
                basket_pair, lambda b: mr.top_rules(b, 3, [1, 2], alpha=1, min_count=1)
            )
        )
        == 6
    )
    assert len(
        assert_same_table(basket_pair, lambda b: mr.also_liked(b, "Toy Story", min_confidence=0.3))
    )
    assert len(
        assert_same_table(basket_pair, lambda b: mr.also_liked(b.containing(1), "Toy Story"))
    )
    assert len(
        assert_same_table(basket_pair, lambda b: mr.also_liked(b.containing(318), 1, alpha=1))
    )
    assert assert_same_table(basket_pair, lambda b: mr.top_rules(b, movies=[])).empty


def test_the_size_adjusted_test_and_contrast(basket_pair):
    def contrast_cohorts(baskets):
        return mr.contrast(baskets.containing(1), baskets.containing(2959), 0.3, max_len=2)

    actual = assert_same_table(basket_pair, lambda b: mr.apriori(b, 0.12).rules(0.6).significant())
    assert "adjusted_lift" in actual
    assert actual["antecedents"].map(len).max() > 1
    assert len(assert_same_table(basket_pair, contrast_cohorts))


def test_rules_with_an_item_that_the_cluster_lacks(basket_pair):
    rules = mr.apriori(mr.Baskets.from_transactions([[1, 3114, -7]]), 1).rules()
    assert len(assert_same_table(basket_pair, lambda b: rules.measured_on(b).significant(alpha=1)))


def test_sweep_of_the_full_catalogue(basket_pair):
    swept = assert_same_table(basket_pair, mr.sweep)
    assert swept["rules"].max() > 10_000
    assert (swept["baskets"] == 0).any()


@pytest.mark.parametrize(
    "question", [{}, {"min_confidence": 0.6}, {"max_len": 3}, {"supports": 0.5, "closed": True}]
)
def test_a_sweep_with_large_cohorts(basket_pair, question, monkeypatch):
    monkeypatch.setattr(sweep_module, "LARGE_COHORT_SIZE", 1500)
    swept = assert_same_table(
        basket_pair, lambda b: mr.sweep(b, [1, 30, 53, 99, 10**7, 4993], **question)
    )
    assert swept["rules"].max() > 0
    entries = build_item_index(basket_pair[0])[1][basket_pair[0].vocabulary.get_indices([1, 53])]
    assert entries[0] > 1500 > entries[1] > 0


def test_large_cohort_stays_in_its_partitions(basket_pair, monkeypatch):
    monkeypatch.setattr(sweep_module, "LARGE_COHORT_SIZE", 0)
    monkeypatch.setattr(type(basket_pair[0].partitions), "get_capacity", lambda self: 100)
    assert_same_table(basket_pair, lambda b: mr.sweep(b, "Toy Story"))
    with pytest.raises(mr.InputError, match="capacity is 100 entries, and the cohort of Toy Story"):
        mr.sweep(basket_pair[0], "Toy Story", max_len=3)


@pytest.mark.parametrize(
    "job",
    [
        mr.shuffled,
        mr.trace,
        mr.partners,
        mr.sequence_rules,
        held_out_comparison,
        lambda b: shrink(b, 1),
        lambda b: mr.apriori(b, 0.3).rules(0.5).apply(b),
        lambda b: b.sample(5),
    ],
)
def test_local_only_calls_raise_input_error(basket_pair, job):
    with pytest.raises(mr.InputError, match=r"[Cc]luster"):
        job(basket_pair[0])


def test_long_tables_and_bags_of_sparse_baskets(client):
    import dask.bag as db
    import dask.dataframe as dd

    random = np.random.default_rng(0)
    rows = [[f"item {k}" for k in random.zipf(1.3, 5) % 3000] for _ in range(4000)]
    local_baskets = mr.Baskets.from_transactions(rows)
    long = pd.Series(rows, name="sku").explode().rename_axis("order").reset_index()
    frame = dd.from_pandas(long.sample(frac=1, random_state=0, ignore_index=True), npartitions=3)
    table = mr.Baskets.from_dask(frame, basket="order", item="sku", client=client)
    assert_same_results(table, local_baskets, 0.0005)
    bag = mr.Baskets.from_dask(db.from_sequence(rows, npartitions=3), client=client)
    assert_same_results(bag, local_baskets, 0.0005)


def test_partitions_without_baskets(client):
    import dask.dataframe as dd

    ratings = pd.DataFrame({"user": "ann", "movie": ["1", "b", "c", "d"], "rating": [5, 4, 4, 1]})
    distributed_baskets = mr.Baskets.from_dask(
        dd.from_pandas(ratings, npartitions=4), client=client
    )
    assert_same_results(distributed_baskets, mr.Baskets.from_ratings(ratings), 1)
    assert len(mr.apriori(distributed_baskets.containing("d"))) == 0
    basket_pair = distributed_baskets, mr.Baskets.from_ratings(ratings)
    assert_same_table(basket_pair, lambda b: mr.top_rules(b, min_count=1))
    assert assert_same_table(basket_pair, mr.sweep)["rules"].max() == 6


def test_invalid_argument_raises_input_error(client, tmp_path, scattered_ratings):
    with pytest.raises(mr.InputError, match="needs a cluster"):
        mr.Baskets.from_dask(scattered_ratings[0])
    with pytest.raises(mr.InputError, match="Parquet"):
        mr.Baskets.from_dask(tmp_path / "absent", client=client)
    with pytest.raises(mr.InputError, match="basket='order' must name"):
        mr.Baskets.from_dask(scattered_ratings[0], basket="order", item="movieId", client=client)


def test_data_larger_than_a_workers_memory(client, sample, tmp_path, monkeypatch):
    files, copies = 42, 7
    ratings = sample.ratings.astype({"user_id": "int64", "movie_id": "int64", "rating": "float64"})
    part = pd.concat([ratings] * copies, ignore_index=True)
    copy = np.repeat(np.arange(copies), len(ratings))
    for file in range(files):
        users = part["user_id"] + 1000 * (copy + copies * file)
        part.assign(user_id=users).to_parquet(tmp_path / f"part.{file}.parquet", index=False)
    assert files * part.memory_usage().sum() > WORKER_BYTES
    client.restart()  # what earlier tests compiled would take much of the workers' memory
    workers = client.run(os.getpid)

    distributed_baskets, local_baskets = (
        mr.Baskets.from_dask(tmp_path, client=client),
        mr.Baskets.from_ratings(sample),
    )
    actual = mr.apriori(distributed_baskets, 0.1).to_frame()
    monkeypatch.setattr(sweep_module, "LARGE_COHORT_SIZE", 2**22)
    movies = [318, 2, 53]  # the most liked one's cohort is large, and the others travel
    tracemalloc.start()
    try:
        swept, partners = (
            mr.sweep(distributed_baskets, movies),
            mr.also_liked(distributed_baskets, 318, time_adjusted=False),
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    expected = mr.apriori(local_baskets, 0.1).to_frame()
    pd.testing.assert_frame_equal(actual, expected.assign(count=expected["count"] * files * copies))
    assert swept["rules"].tolist() == mr.sweep(local_baskets, movies)["rules"].tolist()
    assert len(partners) == len(mr.also_liked(distributed_baskets, 318)) == 10
    assert (
        peak < distributed_baskets.counts.sum()
    )  # half of what the baskets weigh, the scheduler included
    assert client.run(os.getpid) == workers  # none was restarted for passing its limit


def test_a_worker_killed_in_mid_run(client, scattered_ratings, monkeypatch):
    from movierec.mining.distributed import ClusterCounter

    directory, ratings = scattered_ratings
    distributed_baskets = mr.Baskets.from_dask(directory, client=client)
    partners = mr.also_liked(distributed_baskets, 1).to_frame()
    count, killed = ClusterCounter.count, []

    def count_after_a_kill(self, candidates):
        if not killed:
            [worker, *_] = client.who_has(futures := self._counters.futures)[futures[0].key]
            killed.append(client.run(os.getpid)[worker])
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))
        return count(self, candidates)

    monkeypatch.setattr(ClusterCounter, "count", count_after_a_kill)
    assert_same_results(distributed_baskets, mr.Baskets.from_ratings(ratings), 0.08)
    assert killed
    pd.testing.assert_frame_equal(mr.also_liked(distributed_baskets, 1).to_frame(), partners)
