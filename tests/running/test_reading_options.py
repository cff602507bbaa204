import inspect
from pathlib import Path

import pandas as pd
import pytest

import movierec as mr
from movierec.cli import main
from movierec.core.errors import InputError
from movierec.running.parameters import expand_grid
from movierec.running.reading_options import BASKETS, RATINGS

PARAMETERS = 'data = "sample"\nreading = {}\nmin_rating = 4'
CODE = """
import movierec as mr
from movierec.running import record
record(mr.load(data, **reading).ratings[["rating"]])
"""


@pytest.mark.parametrize(("reader", "options"), [(mr.load, RATINGS), (mr.read_baskets, BASKETS)])
def test_every_argument_of_a_reader_is_an_option(reader, options):
    _, *names = inspect.signature(reader).parameters
    assert set(names) - {"metadata"} <= set(options)


@pytest.mark.parametrize("command", ["report", "replicate", "run 02"])
@pytest.mark.parametrize("arguments", ["--scale ten", "--scale 5 --scale 10", "--columns viewer"])
def test_invalid_or_repeated_option_is_rejected(command, arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(f"{command} {arguments}".split())
    assert f"error: {arguments.split()[0]}" in capsys.readouterr().err


def test_notebook_parameter_shadows_reading_option(write_notebook):
    notebook = write_notebook("a", parameters=PARAMETERS + "\nscale = None")
    settings = [("scale", "100"), ("data_scale", "10"), ("encoding", "cp1252")]
    ((_, parameters),) = expand_grid([notebook], settings)
    assert parameters == {"scale": 100, "reading": {"scale": 10, "encoding": "cp1252"}}


def test_reading_option_requires_reading_parameter(write_notebook):
    with pytest.raises(InputError, match="takes no reading options"):
        expand_grid([write_notebook("a")], [("scale", "10")])


def test_invalid_data_is_reported_once_and_remedy_works(write_notebook, capsys):
    write_notebook("a", CODE, parameters=PARAMETERS)
    Path("ten.csv").write_bytes("user,movie,rating\nZoé,1,10\nZoé,2,3\n".encode("cp1252"))
    assert main(["report", "--notebooks=books", "--data=ten.csv", "--encoding=cp1252"]) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), Path("reports").exists()) == ("", 1, False)
    assert "--scale 10" in err

    run = ["run", "books/a.ipynb", "data=ten.csv"]
    assert main([*run, "--scale", "10", "encoding=cp1252"]) == 0
    assert "2 ratings" in capsys.readouterr().out
    assert pd.read_csv("runs/a/results.csv").rating.tolist() == [5, 1.5]
    assert main([*run, "scale=10", "--encoding", "cp1252"]) == 0
    assert "1 up to date" in capsys.readouterr().out
