"""Parse plain-text lists: one title per line, with an optional year and rating."""

import re
from collections.abc import Callable, Iterable

import pandas as pd

from movierec.core.errors import InputError
from movierec.data.site_ids import IMDB_ID
from movierec.data.titles.matching import MAX_TITLE_LENGTH
from movierec.data.titles.normalization import YEAR

type Line = tuple[str, str | None, str | None]  # title, year and rating

_NUMBER = r"\d{1,3}(?:[.,]\d\d?)?"
_STARS = r"[★⭐]+½?☆*|\*{1,5}½?"
_SCALED = rf"{_NUMBER} ?(?:(?:/|out of) ?(?:5|10|100)(?: stars)?|stars?|[★⭐*%])|{_STARS}"
_FLOAT = r"\d+(?:[.,]\d+)?(?:e[+-]?\d\d?)?"
_BULLET = re.compile(r"^(?:[-*•–]|\d{1,4}[.)]) +")
_RATED_LINES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<title>.+?)(?: ?[,;|=] ?|:? (?:[-–—] )?)[(\[]?(?P<rating>{_SCALED})[)\]]?",
        r"(?P<title>.+?) ?(?P<rating>[★⭐]+½?☆*)",
        rf"(?![*\d]+[*%]|\*)(?P<rating>{_SCALED})[ ,;|:–—-]+(?P<title>.+)",
        r"(?P<title>.+?) [(\[](?P<rating>\d(?:[.,]\d\d?)?|10)[)\]]",
        rf"(?P<title>.+?)(?: ?[,;|=] ?|: | [-–—] |(?<=\)) |(?<=[ ,;]{YEAR}) )(?P<rating>{_NUMBER})",
        r"(?P<title>.+?) (?P<rating>\d\.\d)",  # An integer here would be a sequel's number.
    )
]
_TRAILING_YEAR = re.compile(rf"(.+?)(?: ?[,;|] ?| [-–—] | \[)({YEAR})\]?")
_POSSIBLE_SEQUEL = re.compile(r".+(?::| [-–—]) \d+")
# A cell separator, a URL of no movie, a sentence, or a bare number.
_NON_TITLE = re.compile(rf"[;|]|,(?! |\d{{3}}\b)|^(?!.*{IMDB_ID})https?:|(?: \S+){{4}}\.$|^\d+$")
# A leading rank or score, or a basket of numeric ids. No title is looked up for these.
_NUMERIC_ROW = re.compile(rf"{_NUMBER} ?[-–—;|] ?(?<![-–—])\D|\d+(?: \d+){{2,}}$")
_VARIATION_SELECTOR = "\ufe0f"  # Phones append this invisible character to each star.
# In a file of this many lines or more, at least this fraction must be known titles or have a year.
_MIN_CHECKED_LINES, _MIN_TITLE_FRACTION = 20, 0.1


def parse_lines(
    lines: Iterable[str], is_title: Callable[[str], bool], source_name: object
) -> pd.DataFrame:
    """Return title, year and rating as text, for each line that is neither blank nor a comment.

    `is_title` distinguishes "Jackass 2.5" from "Alien 4.5".
    """
    rows: list[Line] = []
    for line_number, raw_line in enumerate(lines, 1):
        if len(raw_line) > MAX_TITLE_LENGTH:
            raise InputError(
                f"{source_name}, line {line_number:,}: a line exceeds the limit of "
                f"{MAX_TITLE_LENGTH:,} characters. Write one movie a line."
            )
        line = raw_line.replace(_VARIATION_SELECTOR, "").strip().replace("\t", ";")
        line = " ".join(line.split()).strip(",;|\ufeff ")
        if line and not line.startswith("# "):
            # A spreadsheet quotes a whole line that was entered in one cell.
            title, year, rating = _parse_line(re.sub(r'^"([^"]+)"$', r"\1", line), is_title)
            rows += [(entry, year, rating) for entry in _split_imdb_ids(title)]
    return pd.DataFrame(rows, columns=["title", "year", "rating"], dtype="string")


def find_non_title(
    table: pd.DataFrame, is_title: Callable[[str], bool], strict: bool
) -> str | None:
    """Return an example of a line that is not a title, if such lines dominate `table`.

    With `strict`, a long list must also have some titles that are known or have a year.
    """
    titles = table["title"][table["year"].isna() | ~table["title"].str.isdecimal()]
    non_titles = [
        title
        for title in titles
        if _NUMERIC_ROW.match(title) or (_NON_TITLE.search(title) and not is_title(title))
    ]
    is_id_list = bool(non_titles) and titles.str.isdecimal().all()
    if len(table) > 1 and (is_id_list or 2 * len(non_titles) > len(table)):
        return min(non_titles)
    if strict and table["rating"].count() and table["title"][0] in non_titles:
        return table["title"][0]  # This is the header of a table, whose numbers may be anything.
    if strict and len(table) >= _MIN_CHECKED_LINES:
        undated = titles[table["year"].isna() & ~titles.str.contains(rf"\({YEAR}\)|{IMDB_ID}")]
        unknown = [title for title in undated if not is_title(title)]
        if len(unknown) > (1 - _MIN_TITLE_FRACTION) * len(table):
            return min(unknown)
    return None


def parse_rating(text: str) -> tuple[float, float | None] | None:
    """Return a rating and the scale that it states, if any. Return None for any other text.

    >>> parse_rating("8/10"), parse_rating("4.5E+00"), parse_rating("★★½"), parse_rating("good")
    ((8.0, 10.0), (4.5, None), (2.5, 5), None)
    """
    text = text.replace(_VARIATION_SELECTOR, "").replace("．", ".").lower()
    if not re.fullmatch(rf"{_FLOAT}|{_SCALED}|½", text):
        return None
    numbers = [float(part.replace(",", ".")) for part in re.findall(_FLOAT, text)]
    if not numbers:
        return len(text.rstrip("½☆")) + text.count("½") / 2, 5
    if len(numbers) == 2:
        return numbers[0], numbers[1]
    return numbers[0], None if text[-1].isdigit() else 100 if text[-1] == "%" else 5


def _parse_line(line: str, is_title: Callable[[str], bool]) -> Line:
    title = _BULLET.sub("", line)
    year = rating = None
    if match := next(filter(None, (pattern.fullmatch(title) for pattern in _RATED_LINES)), None):
        stem = match["title"].rstrip(",;| ")
        if not _is_numbered_title(title, stem, match["rating"], is_title):
            title, rating = stem, match["rating"]
    if match := _TRAILING_YEAR.fullmatch(title):
        title, year = match[1], match[2]
    if match := re.fullmatch(r'["“](.+)["”]', title):
        title = match[1].replace('""', '"')
    return title, year, rating


def _split_imdb_ids(title: str) -> list[str]:
    """Return each id of a `title` that consists of several IMDb ids or URLs, or else `[title]`."""
    ids = list(dict.fromkeys(re.findall(IMDB_ID, title)))
    is_list = len(ids) > 1 and all(re.search(IMDB_ID, word) for word in re.split("[ ,;|]+", title))
    return ids if is_list else [title]


def _is_numbered_title(line: str, stem: str, number: str, is_title: Callable[[str], bool]) -> bool:
    """Return whether `line`, which parses as `stem` and a rating, is a title: "Jackass 2.5"."""
    if not re.fullmatch(_NUMBER, number) or re.search(r"[(\[]", line) or not is_title(line):
        return False
    if _POSSIBLE_SEQUEL.fullmatch(line) and is_title(stem):
        raise InputError(
            f"{line!r} may be a sequel, or {number} stars for {stem}. Write it as "
            f"'{stem} {number}' for the sequel, or as '{stem}, {number}' for the rating."
        )
    return line == f"{stem} {number}" or not is_title(stem)
