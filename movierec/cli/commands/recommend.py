"""The command `recommend`."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

import movierec as mr
from movierec.cli.error_formatting import format_flag, rename_options
from movierec.cli.options import (
    add_reading_options,
    count_option,
    data_option,
    get_reading_options,
    min_rating_option,
    option,
    path_option,
)
from movierec.cli.output import EscapedOutput, print_json, print_remark, print_table
from movierec.core.errors import InputError
from movierec.running.reading_options import RATINGS, ReadingOption

if TYPE_CHECKING:
    import pandas as pd

    from movierec.data.site_ids import LinkedMovies
    from movierec.data.titles.catalogue import Catalogue

WATCHLIST = {
    "columns": replace(
        RATINGS["columns"], help="a role and its header, as in title=Film; repeat it"
    ),
    "person": ReadingOption(str, "NAME", "whose rows to read, in a file of several people"),
    **{name: RATINGS[name] for name in ("encoding", "sheet")},
}
PROFILE = {
    "scale": replace(RATINGS["scale"], help="the maximum rating, such as 10"),
    "day_first": RATINGS["day_first"],
    **WATCHLIST,
}
_MAX_TITLE_WORDS = 12  # This bounds the search for a title that was typed without quotes.


@click.command()
@click.argument("titles", nargs=-1, metavar="[TITLE]...")
@option("--id", "ids", multiple=True, metavar="ID", help="A movie that you like, by its id.")
@path_option("--profile", help="A site's export, a table, or a list with one movie per line.")
@option("--member", multiple=True, help="Another viewer: a file, or titles separated by ';'.")
@option("--watchlist", help="Choose among these: a file, or titles separated by ';'.")
@data_option
@count_option("-n", default=10, help="The number of movies.")
@option("--novelty", default=0.0, help="From 0 to 1: favour less popular movies.")
@option("--diversity", default=0.0, help="From 0 to 1: avoid movies similar to those above them.")
@option("--genre", "genres", multiple=True, help="Only this genre; repeat it for any of several.")
@option("--without-genre", "without_genres", multiple=True)
@count_option("--min-year", metavar="YEAR")
@count_option("--max-year", metavar="YEAR")
@min_rating_option
@option("--format", type=click.Choice(["table", "csv", "json", "letterboxd"]), default="table")
@option("--no-cache", is_flag=True, help="Neither read nor write a cached model.")
@option("--include-uncertain", is_flag=True, help="Use Netflix's ratings that may be of a series.")
@add_reading_options(PROFILE)
@add_reading_options(RATINGS, prefix="data_", hidden=True)
@add_reading_options(PROFILE, prefix="member_", hidden=True)
@add_reading_options(WATCHLIST, prefix="watchlist_", hidden=True)
def recommend(titles: tuple[str, ...], ids: tuple[str, ...], **arguments: Any) -> None:
    """Recommend movies from your favourites or your ratings.

    \b
      movierec recommend "Alien" "Heat (1995)" --novelty 0.5
      movierec recommend --profile letterboxd-export.zip --genre Comedy --min-year 2000
      movierec recommend --profile mine.csv --member "Amelie; Fargo" --watchlist watchlist.csv

    The reading options, from --scale on, apply to --profile. Prefix them for another file, as in
    --data-scale, --member-scale and --watchlist-columns.
    """
    import pandas as pd

    from movierec.cli import model_cache

    if not (titles or ids or arguments["profile"] or arguments["member"] or arguments["genres"]):
        raise InputError('Name movies that you like, as in "Alien", or give --profile FILE.')
    for source, options in {"profile": PROFILE, "member": PROFILE, "watchlist": WATCHLIST}.items():
        prefix = "" if source == "profile" else f"{source}_"
        for name in () if arguments[source] else get_reading_options(arguments, options, prefix):
            hint = f" For --data, use {format_flag(f'data_{name}')}." if name in RATINGS else ""
            raise InputError(f"{format_flag(prefix + name)} is for the file of --{source}.{hint}")
    data_flags = {name: f"data_{name}" for name in RATINGS}
    with rename_options(data_flags):
        data_options = get_reading_options(arguments, prefix="data_")
        cache_path = model_cache.get_cache_path(
            arguments["data"], data_options, arguments["min_rating"]
        )
        model = None if arguments["no_cache"] else model_cache.read_model(cache_path)
        movies: Any = model or mr.load(arguments["data"], **data_options)
    liked = _find_movies(movies.catalogue, titles, ids)
    profile = arguments["profile"] and _read_profile(arguments["profile"], "", arguments, movies)
    members = [
        _read_profile(_parse_source(text), "member_", arguments, movies)
        for text in arguments["member"]
    ]
    query = {
        "candidates": read_candidates(arguments, "watchlist", movies),
        **{name: list(arguments[name]) or None for name in ("genres", "without_genres")},
        **{name: arguments[name] for name in ("n", "novelty", "diversity", "min_year", "max_year")},
    }
    if model is None:
        with rename_options(data_flags):
            model = model_cache.fit_anonymously(movies, arguments["min_rating"])
        if not arguments["no_cache"]:
            model_cache.write_model(model, cache_path)
    with rename_options({"without_genres": "without_genre", "genres": "genre"}):
        if not members:
            table = model.recommend(liked, profile=profile, **query)
        else:
            likes = pd.DataFrame({"movie_id": liked, "rating": float("nan"), "liked": True})
            first = [part for part in (profile, likes) if part is not None and len(part)]
            table = model.recommend_group(
                [pd.concat(first), *members] if first else members, **query
            )
    if arguments["data"]:
        print_remark(model.training_data.description)
    print_remark(model.catalogue.taken_for(titles))
    _print_recommendations(table, model, arguments["format"])
    if len(table) < query["n"]:
        count = f"Only {len(table):,}" if len(table) else "None"
        print_remark(f"{count} found. Name more movies, or use fewer filters.")


def read_candidates(arguments: dict[str, Any], name: str, movies: LinkedMovies) -> list[Any] | None:
    """Return the movie ids of the watchlist in `arguments[name]`, and report its other rows."""
    from movierec.data.profiles.reading import describe, describe_unmatched
    from movierec.data.profiles.watchlist import read_watchlist

    if arguments[name] is None:
        return None
    with rename_options({key: f"{name}_{key}" for key in WATCHLIST}):
        options = get_reading_options(arguments, WATCHLIST, f"{name}_")
        watchlist = read_watchlist(_parse_source(arguments[name]), movies, **options)
    summary = f"--{name}: {describe(watchlist)} {describe_unmatched(watchlist)}"
    if not watchlist["movie_id"].count():
        raise InputError(summary)
    print_remark(summary)
    return list(watchlist["movie_id"].dropna())


def _parse_source(text: Any) -> Any:
    """Return a path unchanged, and other text as its titles."""
    from movierec.data.profiles.sources import is_path

    return text if is_path(text) else [title.strip() for title in text.split(";") if title.strip()]


def _find_movies(catalogue: Catalogue, titles: tuple[str, ...], ids: tuple[str, ...]) -> list[Any]:
    from movierec.data.profiles.sources import is_path
    from movierec.data.titles.catalogue import AmbiguousTitle

    # Without quotes, Blade Runner would be parsed as the two movies Blade and The Runner.
    for length in range(_MAX_TITLE_WORDS, 1, -1):
        for words in zip(*(titles[offset:] for offset in range(length)), strict=False):
            if not re.search(r"[\s()]", "".join(words)) and catalogue.contains_title(
                " ".join(words)
            ):
                raise InputError(
                    f'Put a title of several words in quotes: "{" ".join(words)}". If these are '
                    'separate movies, add their years, as in "Heat (1995)".'
                )
    movies = [int(text) if text.isdecimal() and text not in catalogue else text for text in ids]
    if unknown_ids := [movie for movie in movies if movie not in catalogue]:
        raise InputError(f"No movie has the id {unknown_ids[0]}.")
    for title in titles:
        if is_path(title) and not catalogue.contains_title(title):
            raise InputError(f"To read {title} as a file, put --profile before it.")
    try:
        return movies + list(map(catalogue.find, titles))
    except InputError as error:
        needs_id = isinstance(error, AmbiguousTitle) or not catalogue.has_titles
        raise InputError(error, " You can give the id with --id." * needs_id) from None


def _read_profile(
    source: Any, prefix: str, arguments: dict[str, Any], movies: LinkedMovies
) -> pd.DataFrame:
    """Read `source` with the reading options that have `prefix`, and report what matched."""
    from movierec.data.profiles import reading

    with rename_options({name: prefix + name for name in PROFILE}):
        options = get_reading_options(arguments, PROFILE, prefix)
        profile = reading.read_profile(
            source, movies, include_uncertain=arguments["include_uncertain"], **options
        )
    notes = [
        reading.describe(profile).replace(str(reading.INCLUDE_UNCERTAIN), "--include-uncertain"),
        reading.guesses(profile),
        reading.describe_unmatched(profile),
        reading.reach(profile, movies.catalogue, "add --data ml-32m"),
    ]
    if not profile["movie_id"].count():
        raise InputError(f"{source}: {' '.join(filter(None, notes))}")
    for note in notes:
        print_remark(note)
    return profile


def _print_recommendations(table: pd.DataFrame, movies: LinkedMovies, output_format: str) -> None:
    from movierec.data.export import write_csv
    from movierec.data.profiles.watchlist import letterboxd_table

    if output_format == "table":
        print_table(table[["title", "score", "because"]])
    elif output_format == "json":
        print_json(table)
    else:
        stream: Any = EscapedOutput()
        is_csv = output_format == "csv"
        write_csv(table if is_csv else letterboxd_table(table["movie_id"], movies), stream)
