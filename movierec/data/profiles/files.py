"""Detect the layout of a profile's source, and read it as records."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from movierec.core.errors import InputError, Option
from movierec.core.formatting import format_list
from movierec.core.frames import convert_to_pandas
from movierec.data.profiles import schemas, sources
from movierec.data.profiles.records import CellError, build_records, infer_role
from movierec.data.profiles.schemas import CUSTOM_TABLES, DATE_ROLES, KEY_ROLES, TEXT_LIST, Layout
from movierec.data.profiles.text_lists import find_non_title, parse_lines
from movierec.data.tables import Table, read_table
from movierec.io.columns import (
    Column,
    MissingColumns,
    choose_columns,
    find_missing_columns,
    is_unnamed,
    match_header,
    normalize_header,
)
from movierec.io.delimited import check_text_format
from movierec.io.excel import read_sheets_as_csv
from movierec.io.files import File, Member, detect_format, read_text
from movierec.io.paths import resolve_user_path

MAX_ROWS = 100_000  # More than anyone has watched, so a larger table is a data set.
_HEAD_LINES = 100  # A header is sought in this many lines.
_SEPARATOR = re.compile(r"[,;\t|]")
_DEFAULT_COLUMNS = TEXT_LIST.build_columns({})
# The header row is the one that names a movie's key, in the words of any layout.
_KEY_COLUMN = Column(
    aliases=[h for site in [TEXT_LIST, *schemas.SITES] for role in KEY_ROLES
             for h in site.build_columns({})[role].aliases],
    required=True, own_name=False,
)  # fmt: skip
_SITE_COLUMNS = {
    name: Column(aliases=headers, own_name=False)
    for site in schemas.SITES
    for name, headers in site.headers.items()
}
_RATING_ROLES = {"rating", "rating10", "thumbs"}


@dataclass
class TableSummary:
    """How one table of a profile was read. `headers` maps each role to its header."""

    source_name: Any
    layout: Layout
    headers: dict[str, Any] = field(default_factory=dict)
    unused_columns: list[str] = field(default_factory=list)
    encoding: str | None = None
    date_error: InputError | None = None


@dataclass
class ProfileReader:
    """A reader of one source. It has the options of `read_profile`, and fills in `summaries`."""

    is_title: Callable[[str], bool]
    scale: float | None = None
    encoding: str | None = None
    day_first: bool | None = None
    sheet: str | None = None
    person: object = None
    columns: Mapping[str, Any] | None = None
    as_watchlist: bool = False
    summaries: list[TableSummary] = field(default_factory=list)

    @property
    def has_profile_table(self) -> bool:
        """Whether a table was a site's export, or had titles and no users, unlike a data set."""
        return any(
            "title" in s.headers and "person" not in s.headers if s.layout.is_custom else s.headers
            for s in self.summaries
        )

    def read_records(self, source: Any) -> pd.DataFrame:
        """Return the records of `source`. Those with the higher `priority` take precedence."""
        roles = schemas.DEFAULT_HEADERS
        if not isinstance(self.columns or {}, Mapping) or set(self.columns or {}) - set(roles):
            raise InputError(
                Option("columns"),
                f" must map roles ({', '.join(roles)}) to headers, got {self.columns!r:.100}.",
            )
        source, name = convert_to_pandas(source), "The list"
        if isinstance(source, pd.DataFrame):
            parts = [self._read_table(source, name := "The DataFrame")]
        elif sources.is_path(source):
            patterns = schemas.WATCHLIST_FILES if self.as_watchlist else schemas.PROFILE_FILES
            files = sources.list_export_files(resolve_user_path(source), patterns)
            parts, name = list(map(self._read_file, files)), str(source)
        elif isinstance(source, Mapping):
            table = read_table(sources.tabulate_mapping(source), _DEFAULT_COLUMNS)
            parts = [self._build_records(table, self._add_summary(name, TEXT_LIST))]
        else:
            parts = [self._read_lines(sources.ensure_lines(source), name)]
        parts = [part.assign(priority=-index) for index, part in enumerate(parts)]
        return self._select_person(pd.concat(parts, ignore_index=True), name)

    def _read_file(self, file: File) -> pd.DataFrame:
        file, file_format = detect_format(file)
        text, encoding = "", None
        if file_format == "text":
            content, encoding = read_text(file, self.encoding)
            text = content.decode()
        elif file_format == "xlsx":
            sheets = read_sheets_as_csv(file)
            text = sheets.get(self.sheet or (next(iter(sheets)) if len(sheets) == 1 else ""), "")
        if sources.JSON_START.match(text):
            records = self._read_table(sources.tabulate_json(text, file), file)
        else:
            check_text_format(file, text)
            records = self._read_table_or_lines(file, text.splitlines(), file_format)
        self.summaries[-1].encoding = encoding
        return records

    def _read_table_or_lines(self, file: Any, lines: list[str], file_format: str) -> pd.DataFrame:
        rows = [_SEPARATOR.split(line) for line in lines[:_HEAD_LINES]]
        roles = [set(match_header(row, _DEFAULT_COLUMNS)) for row in rows]
        headers = [
            row for row, r in zip(rows, roles, strict=True) if len(row) > 1 and r & {*KEY_ROLES}
        ]
        if {"title"} in roles and not headers and not self.columns:  # a list under a heading
            del lines[roles.index({"title"})]
            return self._read_lines(lines, file)
        try:
            return self._read_table(file, file, encoding=self.encoding, sheet=self.sheet)
        except MissingColumns:
            if self.columns or (not lines and file_format != "text"):
                raise
        return self._read_lines(lines, file, is_undeclared=True)

    def _read_lines(self, lines: list[str], name: Any, is_undeclared: bool = False) -> pd.DataFrame:
        """Read a plain-text list. `is_undeclared` means that nothing says it is one."""
        summary = self._add_summary(name, TEXT_LIST, len(lines))
        table = parse_lines(lines, self.is_title, name)
        if (example := find_non_title(table, self.is_title, is_undeclared)) is None:
            return self._build_records(table, summary)
        detail = f" It is not a list of titles either: it has lines such as {example!r:.80}."
        raise self._make_no_title_error(name if is_undeclared else None, name, detail)

    def _detect_layout(
        self, source: Any, name: Any, options: dict[str, Any]
    ) -> tuple[Table, Layout, dict[str, Column]]:
        """Open the table, and return it with the first layout that it fits and its columns."""
        overrides = self.columns or {}
        defaults = TEXT_LIST.build_columns(overrides)
        assigned = {role: column for role, column in defaults.items() if column.required}
        # A file whose columns are given by position may have no header to detect others by.
        is_positional = any(column.position is not None for column in assigned.values())
        key = {} if assigned.keys() & KEY_ROLES else {"key": _KEY_COLUMN}
        table = Table(
            source, (assigned if is_positional else _SITE_COLUMNS | defaults) | key, **options
        )
        header = table.header or [""] * table.width
        choose_columns(name, header, assigned, others=False)  # Its error names an absent header.
        # A column that the user assigned is no evidence of a site.
        sites = [site for site in schemas.SITES if overrides.keys().isdisjoint(site.signature)]
        for layout in CUSTOM_TABLES if is_positional else [*sites, *CUSTOM_TABLES]:
            columns = layout.build_columns(overrides)
            named_count = sum(not is_unnamed(cell) for cell in header)
            if not find_missing_columns(match_header(header, columns), columns) and (
                not layout.exact_signature or named_count == len(layout.signature)
            ):
                return table, layout, columns
        raise self._make_no_title_error(source, name)

    def _read_table(self, source: Any, name: Any, **options: Any) -> pd.DataFrame:
        """Read the records of a table."""
        table, layout, columns = self._detect_layout(source, name, options)
        header = table.header or range(table.width)
        indices = choose_columns(name, table.header or [""] * table.width, columns, others=False)
        # The other columns are keyed by index, since a header may equal the name of a role.
        others: dict[Any, int] = {
            i: i for i, cell in enumerate(table.header or ())
            if i not in indices.values() and not is_unnamed(cell)
        }  # fmt: skip
        cells = table.read_frame(indices | others, columns, None)
        unused = cells[list(others)].dropna(axis="columns", how="all")
        summary = self._add_summary(name, layout, len(cells))
        summary.headers = {role: header[indices[role]] for role in schemas.ROLES if role in indices}
        summary.unused_columns = [str(header[index]) for index in unused]
        if layout.is_custom:
            self._check_custom_table(cells, unused, summary)
        records = self._build_records(cells[list(summary.headers)], summary)
        for role in [role for role in DATE_ROLES if role in indices]:
            dates = cells[role].mask(cells[role].isin(["no"]))  # iCheckMovies' missing date
            try:
                dates = table.convert_series(dates, "date", Column("time"), self.day_first)
                records[role] = dates.loc[records.index]
            except InputError as error:  # It is deferred, since few results depend on dates.
                summary.date_error = error
        # A missing cell is harmless at the end of its row. Elsewhere it shifts later cells.
        if (
            layout.is_custom
            and table.first_short_line
            and (
                0 not in map(indices.get, KEY_ROLES)
                or records["unreadable_count"].any()
                or summary.date_error
            )
        ):
            raise InputError(
                f"{name}, line {table.first_short_line:,}: the row has fewer cells than the "
                "header, so its values may be in the wrong columns. Complete such rows."
            )
        return records

    def _check_custom_table(
        self, table: pd.DataFrame, unused: pd.DataFrame, summary: TableSummary
    ) -> None:
        """Raise if the header is a data row, or an unused column may change what rows mean."""
        if normalize_header(summary.headers.get("title")) in ("movie", "film"):
            types = table["title"].str.fullmatch("(?i)movie|film|episode|series|tv|show|audio")
            if 2 * types.sum() >= len(table):
                raise self._make_no_title_error(None, summary.source_name)
        assigned = {*summary.headers, *(self.columns or {})}
        if assigned & _RATING_ROLES or self.as_watchlist:
            assigned |= {"rating", "liked"}
        for index, header in zip(unused, summary.unused_columns, strict=True):
            if (role := infer_role(unused[index])) and role not in assigned:
                # Only the user knows what yes and no refer to.
                roles = ["seen", "liked", "disliked"] if role == "liked" else [role]
                # On the command line, a header of digits would be parsed as a position.
                key = index if header.isdecimal() else header
                hint = [
                    (", or ", self._make_columns_option(r, key)) for r in roles if r not in assigned
                ]
                raise InputError(
                    f"{summary.source_name}: the column {header!r} may contain ",
                    "yes or no" if role == "liked" else f"the {role}",
                    " for each movie. To use it, give ",
                    *[part for pair in hint for part in pair][1:],
                    ". To ignore it, give ",
                    self._make_columns_option(role, ""),
                    ".",
                )

    def _add_summary(self, name: object, layout: Layout, row_count: int = 0) -> TableSummary:
        self.summaries.append(TableSummary(name, layout))
        if row_count > MAX_ROWS:
            raise InputError(
                f"{name} exceeds the limit of {MAX_ROWS:,} rows. A profile is one viewer's movies."
            )
        return self.summaries[-1]

    def _build_records(self, table: pd.DataFrame, summary: TableSummary) -> pd.DataFrame:
        """Build the records of `table`, whose columns are roles."""
        name, layout = summary.source_name, summary.layout
        # Only its name distinguishes Letterboxd's watchlist or likes from its watched movies.
        path = PurePosixPath(name.inner if isinstance(name, Member) else Path(name).as_posix())
        is_deleted = (
            path.parent.name in sources.DELETED_DIRECTORIES and path.name in schemas.PROFILE_FILES
        )
        is_watchlist = layout.is_watchlist or re.match(r"(?i)watchlist(?![a-z])", path.name)
        if is_deleted or (is_watchlist and not self.as_watchlist and "status" not in table):
            raise InputError(
                f"{name} {'has deleted rows' if is_deleted else 'is a watchlist or collection'}, "
                "so it has no viewing history. Give your ratings, or the whole export."
            )
        if layout.scale and self.scale not in (None, layout.scale):
            raise InputError(
                f"{name} is {layout.name}, whose maximum rating is {layout.scale:g}. Omit ",
                Option("scale"),
                ".",
            )
        is_bare_list = layout.is_custom and {*DATE_ROLES, "seen", "status"}.isdisjoint(table)
        if {*_RATING_ROLES, "liked"}.isdisjoint(table) and (is_bare_list or path.stem == "films"):
            summary.layout = layout = replace(layout, unrated_is_like=True)
        if self.as_watchlist and not layout.watched_if:
            table = table.drop(columns=[*_RATING_ROLES, "liked", "disliked"], errors="ignore")
        try:
            records = build_records(table, layout, self.scale, self.is_title)
        except CellError as error:
            role, *cause = error.args
            header = summary.headers.get(role, role)
            if role in summary.headers and role in schemas.DEFAULT_HEADERS:
                cause += [" To ignore the column, give ", self._make_columns_option(role, ""), "."]
            raise InputError(f"{name}: the column {header!r} ", *cause) from None
        no_dates = pd.Series(index=records.index, dtype="datetime64[s]")
        return records.assign(**dict.fromkeys(DATE_ROLES, no_dates))

    def _select_person(self, records: pd.DataFrame, name: str) -> pd.DataFrame:
        people = sorted(records["person"].dropna().unique())
        if self.person is None and len(people) <= 1:
            return records
        if self.person is not None and str(self.person) in people:
            return records[records["person"].isin([str(self.person)])].reset_index(drop=True)
        if not people:
            raise InputError(Option("person"), f" is for a table of several people, not {name}.")
        cause = "has" if self.person is None else f"has no person {self.person!r:.40}, but"
        raise InputError(
            f"{name} {cause} {len(people):,} users: {format_list(people, 10)}. Choose one, as in ",
            Option("person", people[0][:100]),
            ".",
        )

    def _make_columns_option(self, role: str, header: str | int) -> Option:
        return Option("columns", {**(self.columns or {}), role: header})

    def _make_no_title_error(self, source: Any, name: Any, detail: str = "") -> MissingColumns:
        """Suggest the column of `source` that has the most known titles, or else a header."""
        message = f"{name} has no column of titles that is recognised.{detail} "
        with suppress(InputError):  # raised for a `source` that is None or not a table
            table = read_table(source, encoding=self.encoding, sheet=self.sheet)[:_HEAD_LINES]
            has_header = not any(re.search(r"\d", text) or self.is_title(text) for text in table)
            words = table.where(table.apply(lambda cells: cells.str.contains(r"[^\W\d]", na=False)))
            counts = {text: sum(map(self.is_title, words[text].dropna())) for text in table}
            if has_header and len(counts) > 1 and max(counts.values()):
                hint = self._make_columns_option("title", max(counts, key=counts.__getitem__))
                return MissingColumns(message, "Name it, as in ", hint, ".")
        return MissingColumns(
            message,
            "Add a first line that names the columns: 'Title' (or 'movieId', 'imdbID' or 'tmdbID') "
            "and any of 'Year', 'Rating', 'Type' and 'Date'. Or write one 'Title (Year), rating' "
            "per line, under a line 'Title'. Or give the header, or the position from 0, of the "
            "titles, as in ",
            self._make_columns_option("title", "HEADER"),
            ".",
        )
