"""Each error's remedy is followed as written: in Python, as flags and as notebook parameters."""

import ast
import shlex

import pytest

import movierec as mr
from movierec.cli import main
from movierec.core.errors import MovierecError, Option
from movierec.running.notebooks import list_notebooks
from movierec.running.parameters import expand_grid

# The file; the indices of the options that its error suggests and the test follows; the result.
RATINGS = {
    "unknown headers": ("viewer,show,grade\n1,7,4\n1,8,2\n", [0], "2 ratings by 1 user"),
    "one unknown header": ("user,show,rating\n1,7,4\n1,8,2\n", [0], "2 ratings by 1 user"),
    "possible ratings": ("user,movie,note\n1,7,4\n1,8,2\n", [0], "2 ratings by 1 user"),
    "counts": ("user,movie,plays\n1,7,4\n1,8,2\n", [1], "2 likes by 1 user"),
    "two ratings": ("user,movie,rating,userRating\n1,7,2,4\n1,8,2,\n", [0], "1 rating by"),
    "headerless log": ("1,7\n1,8\n", [0], "2 likes by 1 user"),
    "fourth column": ("7,1,4.25,1\n7,2,2.5,2\n8,1,4.75,1\n", [0], "3 ratings by 2 users"),
    "index column": ("0,7,1,4\n1,7,2,5\n2,8,1,3\n", [-1], "3 ratings by 2 users"),
    "genre before rating": (  # CiaoDVD: user, movie, genre, review, rating, date
        "1,1,1,501,5,2000-07-12\n1,2,12,502,2,2000-07-12\n2,1,1,503,4,2000-07-13\n",
        [0],
        "skipped the columns 2, 3",
    ),
    "products first": ("B000000001,A2ABCDEFGHIJK,5.0,1400000000\n", [0], "1 rating by"),
    "full matrix": ("Name,Alien,Heat\nu1,5,4\nu2,2,3\n", [-2], "4 ratings by 2 users"),
    "transposed": (",ann,bo,cy\nAlien,5,,4\nHeat,,2,3\n", [-2, -1], "by 3 users of 2 movies"),
    "event log": ("visitor,event,item\n1,view,7\n1,view,8\n", [0], "2 likes by 1 user"),
    "negative sentinel": ("user,movie,rating\n1,7,-1\n1,8,4\n", [0], "1 rating by"),
    "negative scale": ("user,movie,rating\n1,7,-3\n1,8,4\n", [1], "2 ratings by"),
    "zeros": ("user,movie,rating\n1,6,0\n1,7,0\n1,8,4\n1,9,5\n", [0], "2 ratings by"),
    "zero scale": ("user,movie,rating\n1,6,0\n1,7,0\n1,8,4\n1,9,5\n", [1], "4 ratings by"),
    "late percentage": (
        "user,movie,rating\n" + "1,7,40\n" * 1500 + "1,8,95%\n",
        [0],
        "2 ratings by",
    ),
    "play counts": ("1,7,2\n1,8,528\n", [0], "2 likes by"),
    "day first": ("user,movie,rating,date\n1,7,4,01/02/2024\n", [0], "1 rating by"),
    "month first": ("user,movie,rating,date\n1,7,4,01/02/2024\n", [1], "1 rating by"),
    "remakes": ("user,title,year,rating\n1,Dune,1984,3\n1,Dune,2021,4\n", [0], "of 2 movies"),
    "dated by year": ("user,title,year,rating\n1,Up Up,1984,3\n1,Up Up,2021,4\n", [1], "1 movie"),
}
BASKETS = {
    "two separators": ("a,b;c\nd;e,f\n", [0], "2 baskets"),
    "ids": ("T9,tea,jam\nT2,rye\nT5,tea,rye\n", [0], "3 baskets, over 3 items"),
    "no ids": ("1 7\n2 7\n3 7\n4 7\n", [1], "4 baskets, over 5 items"),
    "order lines": ("Date,Invoice,Item\nx,1,tea\nx,1,jam\ny,2,tea\n", [0, 1], "2 baskets, over 2"),
    "headerless order lines": ("1,a\n1,b\n2,a\n2,c\n", [0, 1], "2 baskets, over 3 items"),
    "lists among columns": (
        'order,day,items\n1,x,"[1, 2]"\n2,y,[2]\n',
        [0, 1],
        "2 baskets, over 2",
    ),
    "quantities": ("tea,rye,jam\n2,,1\n,3,\n1,1,\n", [2], "3 baskets, over 3 items"),
    "attributes": ("deck,age\nA,30\nB,4\nA,4\n", [3], "3 baskets, over 4 items"),
    "R's data frame": ('"sex","pet"\n"f","cat"\n"m",NA\n', [3], "2 baskets, over 3 items"),
    "lines": ("1,a\n1,b\n2,a\n2,c\n", [4], "4 baskets, over 5 items"),
    "title": ("Sales of March\ntea,jam\nrye\ntea,rye\n", [0], "3 baskets, over 3 items"),
    "no title": ("Sales of March\ntea,jam\nrye\ntea,rye\n", [1], "4 baskets, over 4 items"),
    "sequences": ("1 -1 2 -1 -2\n", [0], "1 basket, over 4 items"),
}


def list_options(part):
    if isinstance(part, MovierecError):
        return [option for argument in part.args for option in list_options(argument)]
    return [part] if isinstance(part, Option) else []


def get_options(function, *arguments):
    with pytest.raises(mr.InputError) as caught:
        function(*arguments)
    return list_options(caught.value)


@pytest.fixture(params=[*RATINGS, *BASKETS])
def case(request, tmp_path):
    text, indices, expected = (RATINGS | BASKETS)[request.param]
    path, read = tmp_path / "data.csv", mr.load if request.param in RATINGS else mr.read_baskets
    path.write_text(text)
    options = get_options(read, path)
    return path, read, [options[index] for index in indices], expected


def test_remedy_works_in_python(case):
    path, read, options, expected = case
    arguments = (str(option).split("=", 1) for option in options)
    keywords = {name: ast.literal_eval(text) for name, text in arguments}
    assert expected in read(path, **keywords).describe()


def test_remedy_works_as_flags(case, capsys):
    from movierec.cli.error_formatting import format_option

    path, read, options, expected = case
    flags = " ".join(format_option(option, [option.name]) for option in options)
    command = ["partners", "--data"] if read is mr.load else ["mine"]
    assert main([*command, str(path)]) == 1
    message = capsys.readouterr().err
    assert all(flag in message for flag in flags.split(" --"))
    assert f"movierec inspect {path}" in message
    if read is mr.load:
        assert main(["inspect", str(path), *shlex.split(flags)]) == 0
    else:
        assert main(["mine", str(path), *shlex.split(flags)]) == 0
    assert expected in "".join(capsys.readouterr())


def test_remedy_works_as_notebook_parameters(case):
    path, read, options, expected = case
    notebook = next(n for n in list_notebooks() if {"baskets", "reading"} <= n.defaults.keys())
    settings = [tuple(str(option).replace('"', "").split("=", 1)) for option in options]
    ((_, parameters),) = expand_grid([notebook], settings)
    assert expected in read(path, **parameters["reading"]).describe()


@pytest.mark.parametrize(("ratings", "like_count"), [([3, 1, 3, 2], 2), ([10, 2, 9, 6], 2)])
def test_like_threshold_remedies_select_the_best_ratings(tmp_path, ratings, like_count):
    path = tmp_path / "data.csv"
    lines = [f"{index // 2},{index},{rating}\n" for index, rating in enumerate(ratings)]
    path.write_text("".join(["user,movie,rating\n", *lines]))
    scale, threshold = get_options(mr.Baskets.from_ratings, mr.load(path))
    assert (scale.name, threshold.name) == ("scale", "min_rating")
    for baskets in (
        mr.Baskets.from_ratings(mr.load(path, scale=scale.value)),
        mr.Baskets.from_ratings(mr.load(path), threshold.value),
    ):
        assert (baskets.sizes.sum(), baskets.to_lists()) == (like_count, [[0], [2]])
