"""Search titles by partial or misspelt text, ranked by rating count."""

import re
from collections import Counter, defaultdict
from functools import cached_property

from movierec.data.titles.normalization import (
    canonicalize_tokens,
    find_similar,
    list_names,
    make_title_key,
    split_subtitles,
    split_year,
    tokenize_title,
)

# Only popular movies are known by an abbreviated title. This also bounds the size of the index.
_POPULAR_MOVIE_COUNT, _MIN_RATING_COUNT = 2000, 10
# The ratio of rating counts at which a popular movie makes another's exact title ambiguous.
_SAME_NAME_RATIO, _LONGER_NAME_RATIO = 5, 20
_MIN_PREFIX_LENGTH = 3  # A shorter token, such as "la", is a prefix of too many words.
_LETTERS_PER_EDIT = 4  # With more edits, "barbie" would be a misspelling of "Barb Wire".


class TitleSearch:
    """A search over parallel lists of titles, years and rating counts. Results are row indices."""

    def __init__(self, titles: list[str], years: list[int], rating_counts: list[int]) -> None:
        self._titles, self._years, self._rating_counts = titles, years, rating_counts
        self.rows_by_popularity = self.rank_rows(list(range(len(titles))))

    def rank_rows(self, rows: list[int]) -> list[int]:
        """Return the distinct `rows` by descending rating count."""
        return sorted(set(rows), key=lambda row: (-self._rating_counts[row], row))

    def add_popular_alternatives(self, query: str, rows: list[int]) -> list[int]:
        """Rank `rows`, which match `query`, with far more popular movies that it abbreviates."""
        count = max(1, *(self._rating_counts[row] for row in rows))
        alternatives = self._abbreviations.get(make_title_key(query), [])
        return self.rank_rows(
            rows + [row for row, ratio in alternatives if self._rating_counts[row] >= ratio * count]
        )

    def search_rows(self, query: str, fuzzy: bool) -> list[int]:
        """Return the rows of the strictest comparison that has any, the year of `query` first."""
        title, year = split_year(query)
        tokens = tokenize_title(title)
        rows = (
            self._match_phrase(tokens)
            or self._match_phrase(canonicalize_tokens(tokens))
            or self._match_tokens(tokens, fuzzy=False)
        )
        if fuzzy and not rows:
            rows = self._match_tokens(tokens, fuzzy=True)
        if fuzzy and not rows:
            keys = ["".join(title_tokens) for title_tokens in self._tokens]
            similar = set(find_similar("".join(tokens), keys, _LETTERS_PER_EDIT))
            rows = [row for row, key in enumerate(keys) if key in similar]
        return sorted(self.rank_rows(rows), key=lambda row: bool(year) and self._years[row] != year)

    def _match_phrase(self, tokens: list[str]) -> list[int]:
        """Ignore spaces, so that "starwars" and "e.t." match. The last token may be a prefix."""
        end = "" if len(tokens[-1]) >= _MIN_PREFIX_LENGTH else r"(?!\w)"
        phrase = re.compile(" " + " ?".join(map(re.escape, "".join(tokens))) + end)
        return [row for row, text in enumerate(self._phrases) if phrase.search(text)]

    def _match_tokens(self, tokens: list[str], fuzzy: bool) -> list[int]:
        """Return the rows that contain every token, in any order, as often as it is repeated."""
        index, row_sets = self._inverted_index, []
        for token, repeats in Counter(tokens[1:] if tokens[0] == "the" else tokens).items():
            is_prefix = len(token) >= _MIN_PREFIX_LENGTH or token == tokens[-1]
            spellings = {token, *(word for word in index if is_prefix and word.startswith(token))}
            if fuzzy and len(token) > _LETTERS_PER_EDIT:
                spellings.update(find_similar(token, list(index), _LETTERS_PER_EDIT))
            counts = Counter(row for word in spellings for row in index.get(word, ()))
            row_sets.append({row for row, count in counts.items() if count >= repeats})
        return list(set.intersection(*row_sets)) if row_sets else []

    @cached_property
    def _tokens(self) -> list[list[str]]:
        return [tokenize_title(title) if title else [] for title in self._titles]

    @cached_property
    def _phrases(self) -> list[str]:
        return [
            " ".join(["", *tokens, "|", *canonicalize_tokens(tokens)]) for tokens in self._tokens
        ]

    @cached_property
    def _inverted_index(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for row, (tokens, year) in enumerate(zip(self._tokens, self._years, strict=True)):
            extra_tokens = {*canonicalize_tokens(tokens), str(year or "")}.difference(tokens)
            for token in [*tokens, *extra_tokens]:
                index[token].append(row)
        return index

    @cached_property
    def _abbreviations(self) -> dict[str, list[tuple[int, int]]]:
        """Map each abbreviated title of a popular movie to its row and its required ratio."""
        index = defaultdict(list)
        for row in self.rows_by_popularity[:_POPULAR_MOVIE_COUNT]:
            if not self._titles[row] or self._rating_counts[row] < _MIN_RATING_COUNT:
                continue
            for name in list_names(self._titles[row])[:2]:
                tokens = canonicalize_tokens(tokenize_title(name))
                for length in range(1, len(tokens)):
                    index["".join(tokens[:length])].append((row, _LONGER_NAME_RATIO))
                # A one-word subtitle, such as "Resurrection", does not identify its movie.
                parts = [
                    name,
                    *(
                        p
                        for pair in split_subtitles(name)
                        for p in pair
                        if p == pair[0] or len(canonicalize_tokens(tokenize_title(p))) > 1
                    ),
                ]
                for part in filter(None, parts):
                    index[make_title_key(part)].append((row, _SAME_NAME_RATIO))
        return index
