"""The commands that download and inspect input files."""

import sys
from getpass import getpass
from pathlib import Path
from typing import Any

import click

import movierec as mr
from movierec.cli.commands.recommend import PROFILE
from movierec.cli.options import add_reading_options
from movierec.cli.output import EscapedOutput, print_line
from movierec.core.errors import InputError, MovierecError
from movierec.core.tables import format_text
from movierec.io.shell import command
from movierec.running.reading_options import BASKETS, OPTIONS, RATINGS

_PREVIEW_ROWS = 5
_TITLE_SAMPLE_SIZE = 100  # enough to tell a list of titles from baskets
_PROFILE_COLUMNS = [
    "title", "year", "imdb_id", "tmdb_id", "movie_id", "rating", "liked", "watched", "date",
]  # fmt: skip


@click.command()
@click.argument("file")
@add_reading_options(OPTIONS)
@click.option("--person", metavar="NAME", help="The viewer, in a profile that has several.")
def inspect(file: str, **options: Any) -> None:
    """Show how a file is read: its layout, each column's role, and what is skipped.

    FILE may be ratings, a profile or baskets, and is tried as each in that order. If it is none
    of them, its first rows and each reader's error are shown.
    """
    from movierec.data.tables import INSPECT_HINT

    options = {name: value for name, value in options.items() if value is not None}
    errors: list[object] = []
    for content, accepted_names, describe in (
        ("ratings", RATINGS, _describe_ratings),
        (
            "a profile",
            () if isinstance(options.get("scale"), tuple) else PROFILE,
            _describe_profile,
        ),
        ("baskets", BASKETS, _describe_baskets),
    ):
        try:
            if set(options) <= set(accepted_names) and (text := describe(file, **options)):
                return print(text, file=EscapedOutput())
        except InputError as error:
            parts = error.args[:-2] if INSPECT_HINT in error.args else error.args
            errors += [" " * bool(errors), f"As {content}: ", *parts]
    print(_preview_rows(file, options), file=EscapedOutput())
    raise InputError(*errors or ["Options for ratings and for baskets cannot be combined."])


def _describe_ratings(file: str, **options: Any) -> str:
    data = mr.load(file, **options)
    roles = [f"  {header!r}: {role}" for role, header in data.cleaning.roles.items()]
    rows = data.ratings.head(_PREVIEW_ROWS).dropna(axis="columns", how="all")
    rows = rows.assign(title=data.titles(rows["movie_id"])).astype(str)
    return "\n".join([data.describe(), *roles, format_text(rows)])


def _describe_profile(file: str, **options: Any) -> str | None:
    """Describe a site's export, one viewer's table, or a list that is mostly known titles."""
    from movierec.data.profiles.files import ProfileReader
    from movierec.data.profiles.reading import describe_skipped_cells
    from movierec.data.profiles.records import SERIES

    is_title = mr.load().catalogue.contains_title
    reader = ProfileReader(is_title, **options)
    try:
        records = reader.read_records(Path(file))
    except InputError:
        if reader.has_profile_table:
            raise
        return None
    is_list = not any(summary.headers for summary in reader.summaries)
    known = records["title"].dropna().drop_duplicates()[:_TITLE_SAMPLE_SIZE].map(is_title)
    if not (reader.has_profile_table or (is_list and 2 * known.sum() >= len(known) > 0)):
        return None
    lines = []
    for summary in reader.summaries:
        encoding = f", encoding {summary.encoding}" if summary.encoding else ""
        lines += [
            f"{summary.source_name}: a profile, read as {summary.layout.name}{encoding}",
            *(f"  {header!r}: {role}" for role, header in summary.headers.items()),
            *(f"  {header!r}: not used" for header in summary.unused_columns),
        ]
    reasons = records["skip_reason"].mask(records["is_series"], SERIES)
    rows = records.loc[reasons.isna(), _PROFILE_COLUMNS].reset_index(drop=True)
    lines += [
        f"Rows used: {len(rows):,} of {len(records):,}. Ratings are converted to stars.",
        format_text(rows.head(_PREVIEW_ROWS).dropna(axis="columns", how="all")),
        *(f"Skipped as {reason}: {count:,}." for reason, count in reasons.value_counts().items()),
        describe_skipped_cells(reader.summaries, records),
    ]
    return "\n".join(filter(None, lines))


def _describe_baskets(file: str, **options: Any) -> str:
    baskets = mr.read_baskets(file, **options)
    first = baskets.take(slice(_PREVIEW_ROWS))
    rows = zip(first.ids.tolist(), first.to_lists(), strict=True)
    return "\n".join([f"{file}: {baskets.describe()}", *(f"  {i}: {r!r:.200}" for i, r in rows)])


def _preview_rows(file: str, options: dict[str, Any]) -> str:
    """Split the first rows as the readers do, or raise the error of a file that is no table."""
    from movierec.data.tables import Table

    table = Table(
        file, {}, **{k: v for k, v in options.items() if k in ("encoding", "sheet", "sep")}
    )
    rows = [table.header, *table.head][:_PREVIEW_ROWS]
    return "\n".join([f"{table.name} starts with:", *(f"  {row!r:.200}" for row in rows)])


# click would echo an unknown argument, which may be a token.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, metavar="[NAME]")
@click.option("--data", help="For tmdb: the data set, with links.  [default: the sample]")
@click.option("-o", "--output", help="For tmdb.  [default: tmdb.csv in the download directory]")
@click.option("--rate", type=float, help="For tmdb: requests per second.  [default: 30]")
@click.option("--base-url", help="For tmdb: another server with the same API.")
def fetch(words: tuple[str, ...], **arguments: Any) -> None:
    """Download a MovieLens release, or metadata from TMDB.

    NAME is a release such as ml-20m, or tmdb. Without it, the releases are listed. `fetch tmdb`
    collects plots, credits and keywords with your own token, from TMDB_TOKEN or a hidden prompt.
    Repeat the command to resume it.
    """
    from movierec.data.readers.download import RELEASES, fetch_release

    options = {name: value for name, value in arguments.items() if value is not None}
    if len(words) > 1 or any(word.startswith("-") for word in words):
        raise InputError(
            "fetch takes one name, and for tmdb --data, --output, --rate and --base-url. "
            "A token goes in TMDB_TOKEN, never on the command line."
        )
    if words and words[0].lower() == "tmdb":
        _fetch_tmdb(**options)
    elif options:
        raise InputError("These options are for `fetch tmdb`. MOVIEREC_DATA moves the downloads.")
    else:
        releases = [f"{name:<16} {release.description}" for name, release in RELEASES.items()]
        for line in [fetch_release(words[0])] if words else releases:
            print_line(str(line))


def _fetch_tmdb(data: str | None = None, output: str | None = None, **options: Any) -> None:
    from movierec.data.metadata.tmdb import TERMS, TOKEN_VARIABLE, Token, fetch_tmdb
    from movierec.io.paths import get_download_directory

    print_line(TERMS)
    token = Token()
    if sys.stdin.isatty():  # The prompt also lets the user decline the terms.
        token = Token(
            getpass(f"Paste your token (hidden), or press Enter to use {TOKEN_VARIABLE}: ")
        )
    dataset = mr.load(data)
    if (ids := dataset.links["tmdb_id"].dropna()).empty:
        raise InputError(
            f"{dataset.name} has no TMDB ids. Give --data a directory with a links file, such as "
            "ml-20m."
        )
    result = fetch_tmdb(
        ids, output or get_download_directory() / "tmdb.csv", token=token, **options
    )
    print_line(f"Movies fetched: {result.movie_count:,}; unknown ids: {len(result.unknown_ids):,}.")
    print_line(f"Use them with --metadata {command(result.path)}")
    if result.failed_ids:
        raise MovierecError(f"Failed: {len(result.failed_ids):,}. Run this again to retry them.")
