import pytest

from movierec.core.errors import InputError
from movierec.running.notebooks import Notebook, find_notebook
from movierec.running.parameters import expand_grid, parse_value, read_parameter_file


@pytest.mark.parametrize(
    ("name", "text", "default", "expected"),
    [
        ("flag", "false", True, False),
        ("flag", "FALSE", None, False),
        ("flag", "yes", False, True),
        ("tag", "false", "funny", "false"),
        ("tag", "a=b=c", "funny", "a=b=c"),
        ("tag", "1984", "funny", "1984"),
        ("correction", "none", "holm", "none"),
        ("max_len", "none", 3, None),
        ("max_len", "2", None, 2),
        ("seed", "12.0", 0, 12),
        ("min_rating", "3.5", 4, 3.5),
        ("min_support", "1e-2", 0.1, 0.01),
        ("movie", "2571", "Alien", 2571),
        ("movie", "Heat", 1, "Heat"),
        ("movie", "300 (2007)", "Alien", "300 (2007)"),
        ("movie", "20,000 Leagues", "Alien", "20,000 Leagues"),
        ("movie", "[REC]", "Alien", "[REC]"),
        ("data", "2024", "sample", "2024"),
        ("data", "", "sample", "sample"),
        ("data", '["a.csv", "b.csv"]', "sample", ["a.csv", "b.csv"]),
        ("supports", "[0.1, 0.2]", [0.5], [0.1, 0.2]),
        ("supports", "0.1", [0.5], [0.1]),
        ("liked", "Matrix, The", ["Alien"], ["Matrix, The"]),
    ],
)
def test_value_is_parsed_by_the_type_of_its_default(name, text, default, expected):
    assert repr(parse_value(name, text, default)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "default"), [("flase", True), ("0,1", 0.5), ("5%", 0.5), ("true", 3), ("0,1", [0.5])]
)
def test_value_of_another_type_raises_input_error(text, default):
    with pytest.raises(InputError, match="setting must be"):
        parse_value("setting", text, default)


def test_unknown_name_suggests_the_closest_parameter(write_notebook):
    notebook = write_notebook("a", parameters="min_support = 0.1")
    with pytest.raises(InputError, match="Did you mean min_support"):
        expand_grid([notebook], [("min_suport", "0.2")])


def test_each_notebook_gets_every_combination_of_its_parameters(write_notebook):
    both = write_notebook("both", parameters="x = 0\ny: str = ''")
    one = write_notebook("one", parameters="x = 0")
    settings = [("x", "1"), ("y", "a"), ("x", "2"), ("y", "b"), ("x", "1")]
    assert [
        (notebook.name, *values.values()) for notebook, values in expand_grid([both, one], settings)
    ] == [
        ("both", 1, "a"),
        ("both", 1, "b"),
        ("both", 2, "a"),
        ("both", 2, "b"),
        ("one", 1),
        ("one", 2),
    ]


def test_grid_above_max_runs_raises_input_error(write_notebook):
    notebook = write_notebook("a", parameters="x = 0\ny = 0")
    with pytest.raises(InputError, match="at most 10,000"):
        expand_grid([notebook], [(name, str(n)) for name in "xy" for n in range(101)])


@pytest.mark.parametrize("source", ["x = 1\ny = x * 2", "import os", "x = range(3)", "x = ("])
def test_non_literal_parameters_cell_raises_input_error(write_notebook, source):
    with pytest.raises(InputError, match="literal values"):
        expand_grid([write_notebook("a", parameters=source)], [])


@pytest.mark.parametrize("name", ["02-rules", "02-rules.ipynb", "02", "rules"])
def test_bundled_notebooks_are_found_by_short_names(name):
    assert find_notebook(name).name == "02-rules"


@pytest.mark.parametrize("content", [b"", b"a,b\n", b"[1]", b"{}", b"\xff\xfe"])
def test_invalid_notebook_file_raises_input_error(tmp_path, content):
    (tmp_path / "x.ipynb").write_bytes(content)
    with pytest.raises(InputError, match="not a Jupyter notebook"):
        Notebook.from_file(tmp_path / "x.ipynb")


@pytest.mark.parametrize("content", ["student,sead\nann,1\n", "student,seed\n"])
def test_parameter_file_without_parameters_or_rows_raises(write_notebook, tmp_path, content):
    (tmp_path / "roster.csv").write_text(content)
    with pytest.raises(InputError, match=r"roster\.csv"):
        read_parameter_file(tmp_path / "roster.csv", [write_notebook("a", parameters="seed = 0")])
