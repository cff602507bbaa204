import csv
import io
import json
import subprocess
import sys

import pandas as pd
import pytest

from movierec.cli import main

BASKETS = "milk,bread\nmilk,bread\nmilk,tea\ntea\n"
LONG = "Report\nOrder No;Product;Price\n1;milk;1,5\n1;bread;2\n2;milk;1\n2;bread;1\n2;bread;1\n"
LONG += "3;milk;1\n3;tea;1\n4;tea;1\n"


@pytest.fixture
def run_mine(tmp_path, capsys):
    def run_mine(content, *options):
        file = tmp_path / "min_support.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(["mine", str(file), *options])
        return status, *capsys.readouterr()

    return run_mine


def test_rules_in_every_format(run_mine):
    options = ["--min-confidence", "1", "--format"]
    (rule,) = json.loads(run_mine(BASKETS, *options, "json")[1])
    assert (rule["antecedents"], rule["consequents"], rule["count"]) == (["bread"], ["milk"], 2)
    assert rule["lift"] == pytest.approx(4 / 3)
    assert rule["conviction"] is None
    (row,) = csv.DictReader(io.StringIO(run_mine(BASKETS, *options, "csv")[1]))
    assert (row["antecedents"], row["support"]) == ("bread", "0.5")
    lines = run_mine(BASKETS, *options, "table")[1].splitlines()
    assert lines[1].split() == ["bread", "milk", "2", "0.500", "1.000", "1.333"]


def test_long_table_equals_basket_lines(run_mine):
    assert run_mine(LONG, "--basket", "order no", "--item", "Product")[:2] == run_mine(BASKETS)[:2]


@pytest.mark.parametrize(
    ("content", "options", "summary"),
    [
        (BASKETS, "", "4 baskets, over 3 items"),
        ("m,d,p\n7,1,a\n7,2,a\n8,1,b\n", "--basket m --basket d --item p", "3 baskets, over 2"),
        ("1,3,a\n1,4,b\n2,1,a\n2,1,\n", "--basket 0 --item 2", "1 row without an item"),
        ("1,a,b\n2,a\n", "--ids", "over 2 items"),
        ("a,b\n1,0\n1,1\n", "", "a column for each item"),
        ("a,b\nu,v\nu,w\n", "--layout attributes", "over 3 items"),
    ],
)
def test_detected_layout_is_reported(run_mine, content, options, summary):
    assert summary in run_mine(content, *options.split())[2].splitlines()[0]


def test_unicode_normal_forms_are_one_item(run_mine):
    out = run_mine("o,i\n1,thé\n2,the\u0301\n", "--basket", "o", "--item", "i", "--itemsets")[1]
    assert out.splitlines()[1].split() == ["thé", "2", "1.000"]


def test_itemsets(run_mine):
    itemsets = json.loads(
        run_mine(BASKETS, "--itemsets", "--min-count", "3", "--format", "json")[1]
    )
    assert itemsets == [{"itemsets": ["milk"], "count": 3, "support": 0.75}]


def test_empty_result_exits_zero_with_hint(run_mine):
    status, out, err = run_mine(BASKETS, "--min-support", "1", "--format", "json")
    assert (status, json.loads(out)) == (0, [])
    assert "Lower --min-support" in err


def test_groceries_gives_the_published_count(shared_data, capsys):
    options = "--min-support 0.006 --min-confidence 0.25 --max-consequents 1 --format csv"
    main(["mine", str(shared_data / "baskets/groceries.csv"), *options.split()])
    assert len(capsys.readouterr().out.splitlines()) == 1 + 463


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_items_stay_text(run_mine, form):
    out = run_mine("=1+1,\x1b[2J\x9bx\n" * 2, "--format", form)[1]
    assert "[2J" in out
    assert not {"\x1b", "\x9b"} & set(out)
    assert ("'=1+1" in out) == (form == "csv")


@pytest.mark.parametrize(
    ("content", "options", "hint"),
    [
        (BASKETS, "--min-support 30", "write --min-count 30."),
        (BASKETS, "--min-confidence 80", "--min-confidence must be from 0 to 1"),
        (BASKETS, "--max-patterns 1", "raise --max-patterns if"),
        (BASKETS, "--min-support 0.1 --min-count 2", "--min-support or --min-count, not both"),
        (BASKETS, "--itemsets --min-lift 2", "--min-lift does not apply to --itemsets"),
        (BASKETS, "--item x", "has no column 'x'"),
        (LONG, "--basket Invoice --item Product", "min_support.csv has no column 'Invoice'"),
        ("a,b;c\n" * 3, "", 'or --sep ","'),
        ("", "", "no baskets"),
    ],
)
def test_error_names_the_flag(run_mine, content, options, hint):
    status, out, err = run_mine(content, *options.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert hint in err


def test_closed_pipe_exits_silently(tmp_path):
    (tmp_path / "b.csv").write_text(",".join("abcdefghi"))
    command = [sys.executable, "-m", "movierec", "mine", tmp_path / "b.csv", "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        (["--sep", ";"], "No basket has two items. Check --sep."),
        (["--max-len", "1"], "raise --max-len"),
        (["--min-count", "2", "--min-lift", "9"], "--min-confidence or --min-lift"),
    ],
)
def test_empty_result_hint_names_thresholds(run_mine, options, hint):
    assert hint in run_mine(BASKETS, *options)[2]


def test_pattern_limit_suggests_closed_itemsets_then_basis(run_mine):
    shared = ",".join(f"film {k}" for k in range(40))
    baskets = f"{shared}\n{shared},tea\nmilk,tea\n"
    status, _, error = run_mine(baskets, "--itemsets")
    assert status != 0
    assert '--kind "closed", which fits' in error
    closed = json.loads(run_mine(baskets, "--itemsets", "--kind", "closed", "--format", "json")[1])
    sizes = sorted((len(row["itemsets"]), row["count"]) for row in closed)
    assert sizes == [(1, 2), (2, 1), (40, 2), (41, 1)]
    assert "--basis gives" in run_mine(baskets, "--kind", "closed")[2]
    basis = json.loads(run_mine(baskets, "--basis", "--min-confidence", "1", "--format", "json")[1])
    assert len(basis) == 40 + 40 + 1
    assert "--max-len does not apply" in run_mine(baskets, "--basis", "--max-len", "3")[2]


def test_output_file_follows_its_suffix(run_mine, tmp_path):
    for suffix in ("csv", "parquet", "html"):
        assert run_mine(BASKETS, "-o", str(tmp_path / f"rules.{suffix}"))[:2] == (0, "")
    assert (tmp_path / "rules.csv").read_text() == run_mine(BASKETS, "--format", "csv")[1]
    assert len(pd.read_parquet(tmp_path / "rules.parquet")) == 3
    assert "bread" in (tmp_path / "rules.html").read_text("utf-8")
    assert ".parquet" in run_mine(BASKETS, "-o", str(tmp_path / "rules.xlsx"))[2]
    assert "file of data" in run_mine(BASKETS, "-o", str(tmp_path / "min_support.csv"))[2]


def test_labels_and_categories_name_the_items(run_mine, tmp_path):
    (tmp_path / "labels.csv").write_text("id,name\n1,milk\n2,bread\n3,cheese\n")
    (tmp_path / "groups.csv").write_text("item,category\nmilk,dairy\ncheese,dairy\n")
    options = [f"--labels={tmp_path / 'labels.csv'}", f"--categories={tmp_path / 'groups.csv'}"]
    out = run_mine("1,2\n3,2\n2,3\n", *options, "--min-count=3", "--format=csv")[1]
    rules = pd.read_csv(io.StringIO(out))
    assert len(rules) == 2
    assert all(
        "bread" in text and "dairy" in text for text in rules["antecedents"] + rules["consequents"]
    )
