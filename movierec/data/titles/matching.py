"""Match a title and a year to catalogue rows, by a cascade of comparisons from strict to loose.

A looser comparison requires a closer year, which separates a remake from its original. Numbers in
a title must be equal, which separates a sequel from it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from movierec.data.titles.normalization import (
    YEAR,
    canonicalize_tokens,
    find_similar,
    list_names,
    list_translations,
    make_title_key,
    split_subtitles,
    split_year,
    tokenize_title,
)

MAX_TITLE_LENGTH = 1000  # Several times the longest real title. It bounds the time of the regexes.
_TRAILING_YEAR = re.compile(rf"(.+?),? ({YEAR})")
_SEQUEL_SUBTITLE = re.compile(
    r"(?i)(?:part|pt|vol|volume|chapter)\b(?!\.? ?(?:1|i|one)\b)|(?:[2-9]|i[ivx]+|vi*)(?:$|[: ])"
)
_NUMBER = re.compile(r"\d+")
_LETTERS_PER_EDIT = 12  # "Dark House" is not a misspelling of "Dark Horse".
_MIN_DISTINCTIVE_TOKENS = 3  # A shorter subtitle, such as "Resurrection", fits many movies.
_COMMON_TOKEN_FRACTION = 1 / 2000  # A token in this fraction of the titles identifies no movie.
_ARTICLES = {"the", "a", "an", "le", "la", "les", "el", "il", "der", "das"}

type Index = dict[str, list[int]]


class Matcher:
    """A matcher over parallel lists of titles and years. The year 0 is unknown."""

    def __init__(self, titles: list[str], years: list[int]) -> None:
        self._titles, self._years = titles, years
        self._literal_index: Index = defaultdict(list)
        self._canonical_index: Index = defaultdict(list)
        self._keys_by_year: dict[int, list[str]] = defaultdict(list)
        self._rows_by_token: dict[str, set[int]] = defaultdict(set)
        for row, title in enumerate(titles):
            for name in list_names(title) if title else ():
                canonical = canonicalize_tokens(tokens := tokenize_title(name))
                self._literal_index["".join(tokens)].append(row)
                self._canonical_index["".join(canonical)].append(row)
                self._keys_by_year[years[row]].append("".join(canonical))
                for token in canonical:
                    self._rows_by_token[token].add(row)

    def match_rows(self, title: str, year: int = 0) -> list[int]:
        """Return the rows of the first comparison that has any."""
        if not title.strip() or len(title) > MAX_TITLE_LENGTH:
            return []
        title, title_year = split_year(title)
        queries = [(title, year or title_year or 0)]
        if not queries[0][1] and (suffixed := _TRAILING_YEAR.fullmatch(title)):
            queries.append((suffixed[1], int(suffixed[2])))
        matches = (rows for query in queries for rows in self._run_comparisons(*query) if rows)
        return sorted(set(next(matches, [])))

    def _run_comparisons(self, title: str, year: int) -> Iterator[list[int]]:
        """Yield the rows that each comparison matches, from the strictest to the loosest."""
        names = list_names(title, secondary=False)
        tokens = tokenize_title(title)
        canonical = canonicalize_tokens(tokens)
        keys = [make_title_key(name) for name in names]
        literal = [self._literal_index.get("".join(tokenize_title(name)), []) for name in names]
        loose = [self._canonical_index.get(key, []) for key in keys]
        equal = [rows for pair in zip(literal, loose, strict=True) for rows in pair]
        if not year:
            yield from equal
            if len(tokens) >= _MIN_DISTINCTIVE_TOKENS:
                yield self._part_indexes["subtitle"].get(keys[0], [])
            return

        def filter_years(rows: list[int], *years: int) -> list[int]:
            return [row for row in rows if self._years[row] in years]

        # A common title is one word that is in many titles or names several movies.
        is_common = len(canonical) == 1 and (
            len(self._rows_by_token.get(canonical[0], ()))
            > max(2, _COMMON_TOKEN_FRACTION * len(self._titles))
            or len(set(loose[0])) > 1
        )
        # Users omit an article but do not add one, so "The War" is not "War".
        adds_article = is_common and len(tokens) > 1
        for rows in literal if adds_article else equal:
            yield filter_years(rows, year)
        # Brackets may contain a remark, not a title, so a secondary name requires the exact year.
        for name in list_translations(title):
            yield filter_years(self._canonical_index.get(make_title_key(name), []), year)
        # Sources often differ by one year, but so do distinct movies named by a common word.
        if not is_common:
            for literal_rows, loose_rows in zip(literal, loose, strict=True):
                yield filter_years(literal_rows, year - 1, year + 1)
                yield [
                    row
                    for row in filter_years(loose_rows, year - 1, year + 1)
                    # "Silent House" and "The Silent House" of different years are two movies.
                    if len(canonical) >= _MIN_DISTINCTIVE_TOKENS
                    or (tokenize_title(self._titles[row])[0] in _ARTICLES)
                    == (tokens[0] in _ARTICLES)
                ]
        for rows in equal:
            yield filter_years(rows, 0)
        indexes, parts = self._part_indexes, _make_part_keys(names)
        yield filter_years(_look_up(keys, indexes["head"]), year)
        yield filter_years([] if adds_article else _look_up(keys, indexes["subtitle"]), year)
        yield filter_years(_look_up(parts["full"], indexes["full"]), year)
        yield filter_years(_look_up(parts["subtitle"], self._canonical_index), year)
        # "Thor: Tales of Asgard" is not "Thor", so only a numbered title may omit its subtitle.
        numbered = [head for head in parts["head"] if head[-1].isdigit() and not head.isdigit()]
        sequels = _look_up(numbered, self._canonical_index) + _look_up(numbered, indexes["head"])
        yield filter_years(sequels, year)
        yield filter_years(sequels, year - 1, year + 1)
        if len(canonical) > 1:
            similar = find_similar(keys[0], self._keys_by_year.get(year, []), _LETTERS_PER_EDIT)
            similar = [key for key in similar if _NUMBER.findall(key) == _NUMBER.findall(keys[0])]
            yield filter_years(_look_up(similar, self._canonical_index), year)

    @cached_property
    def _part_indexes(self) -> dict[str, Index]:
        indexes: dict[str, Index] = defaultdict(dict)
        for row, title in enumerate(self._titles):
            for part, keys in _make_part_keys(list_names(title)).items():
                for key in keys:
                    indexes[part].setdefault(key, []).append(row)
        return indexes


def _make_part_keys(names: list[str]) -> dict[str, list[str]]:
    """Return the keys of names with subtitles: the "head", the "subtitle" and both ("full")."""
    keys: dict[str, list[str]] = defaultdict(list)
    for head, subtitle in (pair for name in names for pair in split_subtitles(name)):
        if _SEQUEL_SUBTITLE.match(subtitle):
            continue
        head_tokens, subtitle_key = (
            canonicalize_tokens(tokenize_title(head)),
            make_title_key(subtitle),
        )
        is_phrase = len(canonicalize_tokens(tokenize_title(subtitle))) > 1
        if not subtitle_key.isdigit() and (is_phrase or not head):
            keys["subtitle"].append(subtitle_key)
        if head.strip():
            keys["head"].append("".join(head_tokens))
            keys["full"].append("".join(head_tokens) + subtitle_key)
            if head_tokens[-1].isdigit():
                keys["full"].append("".join(head_tokens[:-1]) + subtitle_key)
    return keys


def _look_up(keys: Iterable[str], index: Index) -> list[int]:
    return [row for key in keys for row in index.get(key, [])]
