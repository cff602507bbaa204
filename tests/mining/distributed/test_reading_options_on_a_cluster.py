import pandas as pd
import pytest

import movierec as mr


@pytest.fixture
def client(tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.Client(
        processes=False, n_workers=1, dashboard_address=None, local_directory=tmp_path
    ) as client:
        yield client


def test_implicit_and_unrated_options(client):
    import dask.dataframe as dd

    rows = pd.DataFrame({"user": [1, 1, 2, 2, 3], "movie": [7, 8, 7, 9, 8]})

    def count_baskets_and_likes(table, **options):
        baskets = mr.Baskets.from_dask(
            dd.from_pandas(table, npartitions=2), client=client, **options
        )
        return len(baskets), baskets.counts.sum()

    assert count_baskets_and_likes(rows.assign(price=2.5), implicit=True) == (3, 5)
    assert count_baskets_and_likes(rows.assign(rating=[5, -1, 4, 5, 1]), unrated=-1) == (2, 3)
    assert count_baskets_and_likes(rows.assign(rating=[1, 0, 1, 1, 1]), unrated=0) == (3, 4)
    with pytest.raises(mr.InputError, match="scale"):
        count_baskets_and_likes(rows, implicit=True, scale=10)


@pytest.mark.parametrize("source_type", ["frames", "parquet"])
def test_partitions_with_mixed_id_types(client, tmp_path, source_type):
    import dask.dataframe as dd

    numbers = pd.DataFrame({"user": [1, 1, 2], "movie": [7, 8, 7], "rating": 5})
    text = pd.DataFrame({"user": ["1", "2", "ann"], "movie": ["b", "8", "7"], "rating": 5})
    id_types = {"user": "str", "movie": "str"}
    expected = mr.Baskets.from_ratings(pd.concat([numbers.astype(id_types), text]))

    def build_frame(name, *parts):
        if source_type == "frames":
            return dd.from_map(pd.DataFrame, parts, meta=parts[0][:0], enforce_metadata=False)
        (tmp_path / name).mkdir()
        for index, part in enumerate(parts):
            part.to_parquet(tmp_path / name / f"{index}.parquet")
        return dd.read_parquet(tmp_path / name)

    text_first, numbers_first = build_frame("a", text, numbers), build_frame("b", numbers, text)
    concatenated = dd.concat([dd.from_pandas(numbers), dd.from_pandas(text)])
    for source in text_first, numbers_first.astype(id_types), concatenated:
        actual = mr.Baskets.from_dask(source, client=client)
        pd.testing.assert_frame_equal(
            mr.apriori(actual, min_count=1).to_frame(), mr.apriori(expected, min_count=1).to_frame()
        )
    with pytest.raises(mr.InputError, match=r"'user_id' are numbers .* astype"):
        mr.Baskets.from_dask(numbers_first, client=client)
