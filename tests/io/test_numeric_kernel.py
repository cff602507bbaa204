import numpy as np
import pandas as pd
import pytest

import movierec as mr
from movierec.io import numeric_kernel

KINDS = ["id", "id", "float32", "time"]


@pytest.fixture(autouse=True)
def use_small_blocks(monkeypatch):
    monkeypatch.setattr(numeric_kernel, "MIN_BYTES", 1)
    monkeypatch.setattr(numeric_kernel, "_BLOCK_BYTES", 100)


@pytest.mark.parametrize(("line_end", "last"), [("\n", "\n"), ("\r\n", "\r\n"), ("\n", "")])
def test_kernel_agrees_with_python(line_end, last):
    random = np.random.default_rng(0)
    rows = [
        [str(random.integers(10**k)), "0", f"{random.uniform(0, 99):.{k}f}", str(10 ** (2 * k))]
        for k in random.integers(0, 9, 200).tolist()
    ]
    body = memoryview((line_end.join(map(",".join, rows)) + last).encode())
    columns = numeric_kernel.parse_numeric_columns(body, ",", KINDS)
    converters = [int, int, np.float32, int]
    for column, convert, cells in zip(columns, converters, zip(*rows, strict=True), strict=True):
        assert column.to_pylist() == list(map(convert, cells))


@pytest.mark.parametrize(
    "line",
    [
        "007,1,4,5",
        "1.0,1,4,5",
        "2147483648,1,4,5",
        "1,1,4,5.5",
        "1,1,4,1" + "0" * 19,
        "1,1,,5",
        "1,1,-4,5",
        "1,1,4",
        "1,1,4,5,6",
        "1,1,4,5\r1,2,4,5",
        "",
    ],
)
def test_kernel_rejects_any_unexpected_byte(line):
    body = memoryview(("1,2,3.5,4\n" * 500 + f"{line}\n1,2,3,4\n").encode())
    assert numeric_kernel.parse_numeric_columns(body, ",", KINDS) is None


@pytest.mark.parametrize("separator", [",", "::", " "])
@pytest.mark.parametrize("last_user", ["9", "009"])
def test_load_agrees_with_arrow(tmp_path, monkeypatch, separator, last_user):
    lines = [f"{k % 9},{k},{1 + k % 4}.5,{10**9 + k}\n" for k in range(300)]
    path = tmp_path / "ratings.dat"
    path.write_text("".join([*lines, f"{last_user},1,4,{10**9}\n"]).replace(",", separator))
    actual = mr.load(path).ratings
    monkeypatch.setattr(numeric_kernel, "MIN_BYTES", 2**30)
    pd.testing.assert_frame_equal(actual, mr.load(path).ratings)
