"""Convert movie titles from MovieLens's form to display form and to comparison keys."""

import re
import unicodedata

import pandas as pd

_ARTICLES = "The|A|An|Les|Le|La|Los|Las|El|Il|Lo|Gli|I|Der|Die|Das|Den|Det|De|Un|Une|Una|Ein|Eine"
YEAR = r"(?:18|19|20)[0-9][0-9]"
_YEAR_IN_BRACKETS = rf"\s*\(({YEAR})(?:\s*[-–]\s*(?:{YEAR})?)?\)+\s*$"
_WHITESPACE = r"[\x00-\x20\x7f-\xa0]+"
_TRAILING_ARTICLE = re.compile(rf"(^|\((?:a\.k\.a\. )?)([^()]+), ({_ARTICLES}|L')(?=\s*(?:$|[()]))")
_ENGLISH_ARTICLE_LAST = re.compile(r"^([^:]*), ?(the|an?)(?=$|:)")
_BRACKETS = re.compile(r"\((?:a\.?k\.?a\.? )?([^()]*)\)", re.IGNORECASE)
_SECOND_TITLE = re.compile(r"[,:;]? or[:,] |[,:;] or |,? a\.?k\.?a\.? ", re.IGNORECASE)
_SUBTITLE = re.compile(r": | [-–—] ")
_PRESENTER = re.compile(
    r"(?!The |An? |My )(?:[^\s:]+ \S+|Disney|Marvel)(?:['’]s|(?<=s)['’]| [Pp]resents) "
)
_NON_LATIN_WORD = re.compile(r"[^\s/()]*[^\W\x00-\u024f][^\s/()]*")
_IGNORED_CHARACTERS = re.compile(r"[\u0300-\u036f'’`]")
_WORD = re.compile(r"[^\W_]+")
_UNACCENTED = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ı": "i"})
_NUMERALS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen",
    "i ii iii iv v vi vii viii ix x xi xii xiii",
    "1st 2nd 3rd 4th 5th 6th 7th 8th 9th 10th 11th 12th 13th",
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth",
)
_CANONICAL_TOKENS = {
    **{word: str(n) for row in _NUMERALS for n, word in enumerate(row.split(), 1)},
    **{"twenty": "20", "thirty": "30", "forty": "40", "fifty": "50"},
    **{"versus": "vs", "doctor": "dr", "mister": "mr", "saint": "st", "brothers": "bros"},
}
_INSTALMENT_WORDS = {"part", "pt", "vol", "volume", "chapter"}


def parse_years(cells: pd.Series) -> pd.Series:
    """Return the year in each of `cells`, which may be numbers, text or dates; NA if it has none.

    >>> parse_years(pd.Series([1995.0, "1,995", "(1995)", "15/12/1995", "soon"])).tolist()
    [1995, 1995, 1995, 1995, <NA>]
    """
    text = cells.astype("string").str.normalize("NFKC")
    # A spreadsheet may insert a thousands separator into a year.
    text = text.str.replace(r"^([12])\D(\d{3})\b", r"\1\2", regex=True)
    return pd.to_numeric(text.str.extract(rf"(?<!\d)({YEAR})(?!\d)")[0]).astype("Int64")


def split_titles(raw_titles: pd.Series) -> pd.DataFrame:
    """Return the columns title and year: "Matrix, The (1999)" gives "The Matrix" and 1999."""
    # Line breaks and control characters would corrupt a table or a terminal.
    text = raw_titles.astype("string").str.replace(_WHITESPACE, " ", regex=True)
    text = text.str.strip().str.normalize("NFC")
    year = pd.to_numeric(text.str.extract(f".{_YEAR_IN_BRACKETS}")[0]).astype("Int64")
    title = text.where(year.isna(), text.str.replace(_YEAR_IN_BRACKETS, "", regex=True))
    has_comma = title.str.contains(", ", regex=False).fillna(False)
    title[has_comma] = title[has_comma].map(move_articles_to_front)
    return pd.DataFrame({"title": title, "year": year})


def split_year(text: str) -> tuple[str, int | None]:
    """Split `text` into a title and its trailing year in brackets, or None."""
    match = re.search(_YEAR_IN_BRACKETS, text)
    if not match or match.start() == 0:
        return text.strip(), None
    return text[: match.start()].strip(), int(match[1])


def move_articles_to_front(title: str) -> str:
    """Move each trailing article of `title` to the front, in bracketed titles too."""
    return _TRAILING_ARTICLE.sub(
        lambda match: match[1] + match[3] + ("" if match[3] == "L'" else " ") + match[2], title
    )


def list_names(title: str, secondary: bool = True) -> list[str]:
    """Return `title`, `title` without brackets and, if `secondary`, its alternative titles."""
    main = _BRACKETS.sub(" ", title).strip() if "(" in title else title
    first, *others = _SECOND_TITLE.split(main + " ")
    if main == title and not others:
        return [title]
    names = [title, main, first, *(others + _BRACKETS.findall(title) if secondary else [])]
    return list(dict.fromkeys(filter(None, map(str.strip, names))))


def list_translations(title: str) -> list[str]:
    """Return the parts of a multilingual `title`: in brackets, around a slash, in Latin script.

    >>> list_translations("Le Parrain / The Godfather"), list_translations("异形 Alien")
    (['Le Parrain', 'The Godfather'], ['Alien'])
    """
    parts = [*list_names(title), *title.split("/"), _NON_LATIN_WORD.sub("", title)]
    return [part.strip() for part in parts if part != title and any(map(str.isalpha, part))]


def tokenize_title(name: str) -> list[str]:
    """Return the words of `name` without case, accents and punctuation, its article first."""
    if "," in name:
        name = _ENGLISH_ARTICLE_LAST.sub(r"\2 \1", move_articles_to_front(name).casefold().strip())
    if not name.isascii():
        spaced = re.sub("(?=[¼-¾⅐-⅞²³])", " ", name)
        name = unicodedata.normalize("NFKD", spaced).casefold().translate(_UNACCENTED)
    text = _IGNORED_CHARACTERS.sub("", name.lower().replace("&", " and "))
    return _WORD.findall(text) or [name.strip()]


def canonicalize_tokens(tokens: list[str]) -> list[str]:
    """Remove variation between sources: "the godfather part ii" becomes "godfather 2"."""
    if len(tokens) > 1 and tokens[0] in ("the", "a", "an"):
        tokens = tokens[1:]
    tokens = [_CANONICAL_TOKENS.get(token, token) for token in tokens]
    if _INSTALMENT_WORDS.isdisjoint(tokens):
        return tokens
    pairs = zip(tokens, [*tokens[1:], ""], strict=True)
    return [token for token, after in pairs if not (token in _INSTALMENT_WORDS and after.isdigit())]


def make_title_key(name: str) -> str:
    """Return the key under which equivalent spellings of `name` are equal."""
    return "".join(canonicalize_tokens(tokenize_title(name)))


def split_subtitles(name: str) -> list[tuple[str, str]]:
    """Return each split of `name` into head and subtitle. The head "" replaces a presenter."""
    splits = [(name[: match.start()], name[match.end() :]) for match in _SUBTITLE.finditer(name)]
    if presenter := _PRESENTER.match(name):
        splits.append(("", name[presenter.end() :]))
    return splits


def find_similar(text: str, choices: list[str], letters_per_edit: int) -> list[str]:
    """Return the `choices` within one edit of `text` per `letters_per_edit`, and two at most."""
    from rapidfuzz import distance, process

    max_edits = min(len(text) // letters_per_edit, 2)
    matches = process.extract(
        text, choices, scorer=distance.OSA.distance, score_cutoff=max_edits, limit=None
    )
    return [choice for choice, _, _ in matches]
