"""The same data gives the same result in any row order, file format and frame library."""

import csv
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import movierec as mr

FORMS = ["csv", "xlsx", "parquet", "pandas", "pyarrow", "polars", "duckdb"]
FORMS += ["parquet directory", "parquet list", "csv glob"]


def convert_frame(frame, form, directory):
    if form == "pandas":
        return frame
    if form in ("pyarrow", "polars", "duckdb"):
        module, table = pytest.importorskip(form), pa.table(frame.reset_index(drop=True))
        return table if module is pa else module.from_arrow(table)
    suffix, _, collection = form.partition(" ")
    pieces = [frame[:7], frame[7:]] if collection else [frame]
    paths = [directory / f"part-{index}.{suffix}" for index in range(len(pieces))]
    for piece, path in zip(pieces, paths, strict=True):
        getattr(piece, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    (directory / "_SUCCESS").touch()
    sources = {"directory": directory, "list": paths, "glob": str(directory / "part-*")}
    return sources.get(collection, paths[0])


def sort_baskets(rows):
    return sorted(sorted(map(str, row)) for row in rows)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(3))
def test_ratings_agree_in_any_order_and_form(tmp_path, form, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "user": random.choice(
                [[1, 20, 2**40], ["007", "7", "NA"], ["é", "a,b", "c"]][seed], 150
            ),
            "movie": random.integers(1, 20, 150),
            "rating": random.choice([0.5, 3, 4.5, np.nan], 150),
            "timestamp": pd.to_datetime(1_700_000_000_250 + random.integers(0, 3, 150), unit="ms"),
        }
    )
    latest = frame.dropna().sort_values(["user", "movie", "timestamp", "rating"])
    expected = latest.drop_duplicates(["user", "movie"], keep="last").to_numpy().tolist()
    data = mr.load(convert_frame(frame.sample(frac=1, random_state=seed), form, tmp_path))
    assert data.ratings.to_numpy().tolist() == expected
    assert (data.cleaning.rows_read, data.ratings["timestamp"].dt.unit) == (150, "ms")


@pytest.fixture(params=range(2))
def rows(request):
    random = np.random.default_rng(request.param)
    items = ["whole milk", "rolls/buns", "crème", "tea", "jam", "rye", "12 eggs"]
    return [random.choice(items, size, False).tolist() for size in random.integers(1, 6, 60)]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layout", ["long", "one-hot", "lists"])
def test_basket_tables_agree_in_any_order_and_form(tmp_path, rows, form, layout):
    frame = pd.DataFrame({"order": range(1, 61), "items": rows})
    if layout == "long":
        frame = frame.explode("items").rename(columns={"items": "product"})
    elif layout == "one-hot":
        frame = frame["items"].str.join("|").str.get_dummies()
    source = convert_frame(frame.sample(frac=1, random_state=0), form, tmp_path)
    columns = {"basket": "order", "item": "product"} if layout == "long" else {}
    assert sort_baskets(mr.read_baskets(source, **columns).to_lists()) == sort_baskets(rows)


@pytest.mark.parametrize("order", ["shuffled", "shortest first", "longest first", "alphabetical"])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_basket_lines_agree_in_any_order(tmp_path, rows, order, suffix):
    rows = rows + [["whole milk"]] * 520
    keys = {"shuffled": lambda row: len(str(row)) % 7, "alphabetical": str}
    rows.sort(key=keys.get(order, len), reverse=order == "longest first")
    path = tmp_path / f"shop.{suffix}"
    if suffix == "xlsx":
        pd.DataFrame([(row + [None] * 4)[:5] for row in rows]).to_excel(
            path, header=False, index=False
        )
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    assert sort_baskets(mr.read_baskets(path).to_lists()) == sort_baskets(rows)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_groceries_sorted_by_size_gives_published_rule_counts(shared_data, tmp_path, suffix):
    lines = (shared_data / "baskets/groceries.csv").read_text().splitlines()
    lines.sort(key=lambda line: line.count(","))
    path = tmp_path / f"groceries.{suffix}"
    if suffix == "csv":
        path.write_text("\n".join(lines))
    else:
        workbook = pytest.importorskip("openpyxl").Workbook()
        for line in lines:
            workbook.active.append(line.split(","))
        workbook.save(path)
    baskets = mr.read_baskets(path)
    assert (len(baskets), len(baskets.items)) == (9835, 169)
    for support, confidence, expected in (0.006, 0.25, 463), (0.001, 0.5, 5668):
        rules = mr.apriori(baskets, support).rules(confidence, max_consequents=1)
        assert len(rules) == expected


def test_hive_partitions_become_columns(tmp_path):
    table = pa.table({"user": [1, 1, 2], "movie": [5, 6, 5], "rating": [4, 2, 4]})
    pq.write_to_dataset(table, tmp_path / "ratings.parquet", partition_cols=["rating"])
    (tmp_path / "ratings.parquet/backup").mkdir()
    pq.write_table(table, tmp_path / "ratings.parquet/backup/old.parquet")
    for source in (tmp_path, tmp_path / "ratings.parquet"):
        assert mr.load(source).ratings.iloc[:, :3].to_numpy().tolist() == [
            [1, 5, 4],
            [1, 6, 2],
            [2, 5, 4],
        ]


def test_parts_are_validated_together(tmp_path):
    texts = ["user,movie,rating\n1,2,4\n", "user,movie,rating\n007,2,4\n3,2,x\n", "a,b,c\n1,2,3\n"]
    paths = [tmp_path / f"{name}.csv" for name in "abc"]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    with pytest.raises(mr.InputError, match=r"b\.csv, line 3: the rating 'x'"):
        mr.load(paths[:2])
    assert mr.load(paths[:2], implicit=True).ratings["user_id"].tolist() == ["007", "1", "3"]
    with pytest.raises(mr.InputError, match="different columns"):
        mr.load(paths)
    with pytest.raises(mr.InputError, match="glob that matches"):
        mr.load(tmp_path / "*.parquet")


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (pa.array([uuid.UUID(int=255).bytes] * 2, pa.uuid()), [str(uuid.UUID(int=255))] * 2),
        (pa.array([Decimal(0), Decimal(7)], pa.decimal128(38, 10)), [0, 7]),
    ],
)
def test_uuid_and_decimal_ids(tmp_path, ids, expected):
    table = pa.table({"user": ids, "movie": [1, 2], "rating": [4, 5]})
    pq.write_table(table, tmp_path / "t.parquet")
    for source in (table, table.to_pandas(), tmp_path / "t.parquet"):
        assert mr.load(source).ratings["user_id"].tolist() == expected


def test_detected_encoding_is_reported_wherever_the_accents_are(tmp_path):
    titles = ["Les Misérables", "À bout de souffle", "La Cité des enfants perdus", "Amélie"]
    lines = [f"{user},Heat,4\n" for user in range(30_000)] + [f"1,{t},4\n" for t in titles]
    path = tmp_path / "ratings.csv"
    path.write_bytes("".join(["user,title,rating\n", *lines]).encode("cp1252"))
    data = mr.load(path)
    assert set(data.ratings["movie_id"]) == {"Heat", *titles}
    assert "decoded as cp1252" in data.describe()
    path.write_bytes("crème fraîche,café\ncafé,pâté\n".encode("cp1252"))
    assert "decoded as cp1252" in mr.read_baskets(path).describe()
    assert "crиme fraоche" in mr.read_baskets(path, encoding="cp1251").items
