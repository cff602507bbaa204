"""The commands that analyse a whole data set."""

import os
from pathlib import Path
from typing import Any

import click

import movierec as mr
from movierec.cli.commands.recommend import WATCHLIST, read_candidates
from movierec.cli.options import (
    add_reading_options,
    check_output_path,
    count_option,
    data_option,
    get_reading_options,
    min_rating_option,
    option,
    path_option,
)
from movierec.cli.output import print_line, print_remark, print_table
from movierec.core.errors import InputError, Option

_TABLE_SUFFIXES = "Ending in .csv, .csv.gz, .parquet, .sqlite or .db."
_partner_count_option = count_option("-n", default=10, help="The maximum partners per movie.")
_time_option = option(
    "--time-adjusted/--no-time-adjusted",
    default=True,
    help="Compare users who rated at similar times, if the data has timestamps.",
)


@click.command()
@data_option
@path_option("-o", "--output", default="partners.csv", help=_TABLE_SUFFIXES)
@_partner_count_option
@min_rating_option
@_time_option
@click.option("--include-uncertain", is_flag=True, help="Add partners that are not significant.")
@add_reading_options()
def partners(output: Path, include_uncertain: bool, **arguments: Any) -> None:
    """Write the movies that each movie's fans also like, as a table.

    A row contains a movie, one partner, its rank, their counts and the lift.
    """
    from movierec.data.export import get_table_format

    get_table_format(output)  # An invalid suffix fails before the computation.
    _find_partners(output, arguments, include_uncertain=include_uncertain).save(output)
    print_line(f"The table is at {output}")


@click.command()
@data_option
@path_option("-o", "--output", default="atlas.html", help="Ending in .html.")
@_partner_count_option
@min_rating_option
@_time_option
@add_reading_options()
def atlas(output: Path, **arguments: Any) -> None:
    """Write partners and a recommender as one offline page.

    The page contains no user ids, and no figure that rests on fewer than five users.
    """
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(Option("output"), f" must end in .html, got {output}.")
    _find_partners(output, arguments).save_atlas(output)
    print_line(f"The atlas is at {output}")


@click.command()
@data_option
@path_option("-o", "--output", default="shelves.csv", help=_TABLE_SUFFIXES)
@count_option("--shelf-count", default=3, help="Shelves per user.")
@count_option("-n", default=10, help="Movies per shelf.")
@path_option("--candidates", help="The available movies: a table or a list of titles.")
@min_rating_option
@add_reading_options()
@add_reading_options(WATCHLIST, prefix="candidates_", hidden=True)
def shelves(output: Path, shelf_count: int, n: int, **arguments: Any) -> None:
    """Write every user's "because you watched" shelves, as a table.

    The columns are user_id, anchor_id, rank, movie_id and score. They reveal what users watched,
    so a new file is readable only by its owner.
    """
    from movierec.data.export import get_table_format, write_table

    get_table_format(output)
    data = _load_data(output, arguments)
    candidates = read_candidates(arguments, "candidates", data)
    model = mr.recommenders.favoured_model(data, min_rating=arguments["min_rating"]).fit(data)
    table = model.recommend_shelves(shelf_count=shelf_count, n=n, candidates=candidates)
    previous_umask = os.umask(0o077)
    try:
        write_table(table, output, "shelves", ["user_id"])
    finally:
        os.umask(previous_umask)
    print_line(
        f"Shelves for {table['user_id'].nunique():,} users, by {model.name}, are at {output}"
    )


@click.command()
@option("--data", default="ml-20m", help="A release, a directory, a zip or a file.")
@add_reading_options()
def replicate(**arguments: Any) -> None:
    """Run the study's settings, and compare the figures.

    Only MovieLens 20M can match. It is recognised by its ratings, not by its name.
    """
    from movierec.study import replication

    data = mr.load(arguments["data"], **get_reading_options(arguments))
    print_remark(data.describe())
    table = replication.replicate(data)
    matches = table.pop("matches")
    verdicts = matches.map({True: "matches", False: "differs"}).fillna("not compared")
    print_line(replication.SETTINGS)
    headers = ["Figure", "Study", "This run", "Verdict"]
    print_table(table.assign(verdict=verdicts).set_axis(headers, axis="columns"))
    if matches.isna().all():
        print_line("These are not the ratings of MovieLens 20M, so no match is claimed.")
    else:
        print_line(
            f"On MovieLens 20M, {matches.sum()} of {len(matches)} figures match the study's."
        )


def _load_data(output: Path, arguments: dict[str, Any]) -> mr.Dataset:
    check_output_path(output, *map(arguments.get, ("data", "movies", "candidates")))
    data = mr.load(arguments["data"], **get_reading_options(arguments))
    print_line(data.describe())
    return data


def _find_partners(output: Path, arguments: dict[str, Any], **options: Any) -> Any:
    options |= {name: arguments[name] for name in ("n", "min_rating", "time_adjusted")}
    result = mr.partners(_load_data(output, arguments), **options)
    print_line(result.describe())
    return result
