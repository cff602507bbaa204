"""Build baskets of likes, and add categories, genres, dislikes, user attributes or labels."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from movierec.core.baskets.baskets import Baskets, BasketTimes
from movierec.core.baskets.csr import check_unique_columns, pack_indices
from movierec.core.baskets.from_rows import pack_long
from movierec.core.baskets.vocabulary import DISLIKED, GENRE, LIKED, Vocabulary, make_item_label
from movierec.core.errors import InputError, Option
from movierec.core.formatting import format_count
from movierec.core.frames import convert_to_pandas
from movierec.core.id_map import IdMap, to_label_array
from movierec.core.jit import Array
from movierec.core.thresholds import relax_threshold
from movierec.core.validation import check_fraction, check_integer, check_number, ensure_list
from movierec.data.baskets.sessions import assign_sessions
from movierec.data.dataset import Dataset
from movierec.data.likes import binarize_ratings
from movierec.data.loading import load

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The age bands of MovieLens 1M, which records only the first age of each.
AGE_EDGES = 18, 25, 35, 45, 50, 56
_AGE_BANDS = "under 18", "18-24", "25-34", "35-44", "45-49", "50-55", "56+"


def build_baskets(
    data: Any,
    min_rating: float | None,
    min_size: int,
    relative: bool,
    dislikes: float | None,
    genres: bool | float,
    users: Any,
    gap: Any,
) -> Baskets:
    """Implement `Baskets.from_ratings`, which documents the parameters."""
    min_size, dataset = check_integer(min_size, "min_size", 0), load(data)
    ratings = dataset.ratings
    liked, keys = binarize_ratings(ratings, min_rating, relative), ratings["user_id"]
    if gap is not None:
        if dislikes is not None or users is not None:
            option = Option("users" if dislikes is None else "dislikes")
            raise InputError(option, " needs one basket per user. Leave out ", Option("gap"), ".")
        keys, session_users = assign_sessions(ratings, gap)
    packed, labels, basket_keys = pack_long(keys, ratings["movie_id"], liked)
    ids = basket_keys if gap is None else session_users
    baskets = Baskets(packed, Vocabulary(labels, dataset.catalogue), ids)
    baskets.times = BasketTimes(keys, ratings["timestamp"], liked, basket_keys)
    baskets.rated = ratings[["user_id", "movie_id"]]

    groups, sizes = [], baskets.sizes
    if genres is not False:
        groups.append(_build_genre_items(baskets, dataset, genres))
    if dislikes is not None:
        groups.append(_build_dislike_items(ids, dataset, dislikes, liked, relative))
        sizes = sizes + np.diff(groups[-1].matrix.indptr)
    if users is not None:
        groups += _build_attribute_items(ids, dataset, users)
    if groups:
        baskets = _append_items(baskets, groups)

    is_large = sizes >= min_size
    if is_large.all():
        return baskets
    noun = "user" if gap is None else "session"
    like = "any rating" if min_rating is None else f"a rating of {min_rating} or more"
    like = "a rating above the user's mean" if relative else like
    if not is_large.any():
        raise InputError(
            f"No {noun} has {format_count(min_size, 'like')}, where a like is {like}; the most is "
            f"{sizes.max():,}. Lower ",
            *(Option("min_size" if sizes.any() else "min_rating"), "."),
        )
    baskets = baskets.take(is_large)
    if 2 * len(baskets) < len(sizes):
        baskets.reading = (
            f"without {len(sizes) - len(baskets):,} of {len(sizes):,} {noun}s, who have fewer "
            f"than min_size={min_size} likes ({like})"
        )
    return baskets


class ItemGroup(NamedTuple):
    """New items of one type: `matrix` is baskets by `values`; `implied_by` is per value."""

    item_type: str
    values: Sequence[Any]
    matrix: csr_array
    implied_by: Sequence[Array] = ()


def _append_items(baskets: Baskets, groups: list[ItemGroup]) -> Baskets:
    """Return `baskets` with the items of `groups` added."""
    from scipy.sparse import hstack

    vocabulary = baskets.vocabulary
    labels, types = vocabulary.labels.tolist(), vocabulary.item_types.tolist()
    implied_by = dict(vocabulary.implied_by)
    for group in groups:
        if group.item_type in types or "=" in group.item_type:
            raise InputError(
                f"An item type cannot be called {group.item_type!r}. Rename that column."
            )
        implied_by.update(enumerate(group.implied_by, len(labels)))
        labels += [make_item_label(group.item_type, value) for value in group.values]
        types += [group.item_type] * len(group.values)
    matrix = hstack([baskets.to_matrix(), *(group.matrix for group in groups)], format="csr")
    return baskets.replace_items(
        pack_indices(matrix.indptr, matrix.indices, len(labels)),
        Vocabulary(
            to_label_array(labels), vocabulary.catalogue, implied_by, np.array(types, object)
        ),
    )


def _build_incidence(rows: Array, values: pd.Series, row_count: int) -> tuple[csr_array, list[Any]]:
    """Return a boolean matrix of `rows` by distinct `values`, and those values.

    A row of -1 and a missing value are skipped.
    """
    from scipy.sparse import csr_array

    is_valid = (rows >= 0) & values.notna().to_numpy()
    columns, distinct = pd.factorize(values[is_valid], sort=True)
    cells = np.ones(len(columns), bool), (rows[is_valid], columns)
    return csr_array(cells, shape=(row_count, len(distinct))), distinct.tolist()


def _build_category_items(
    baskets: Baskets, item_type: str, items: Array, categories: pd.Series, min_fraction: float = 0
) -> ItemGroup:
    """Put each of `categories` in the baskets that contain any of its `items`, by index.

    With `min_fraction`, that fraction of a basket's items must be in the category, and so no single
    item implies it.
    """
    members, names = _build_incidence(items, categories, len(baskets.vocabulary))
    counts = baskets.to_matrix() @ members.astype(np.int32)
    min_counts = relax_threshold(min_fraction) * baskets.sizes
    counts.data = counts.data >= min_counts.repeat(np.diff(counts.indptr))
    counts.eliminate_zeros()
    counts.sort_indices()
    by_category = members.tocsc()
    implied_by = np.split(by_category.indices, by_category.indptr[1:])[: len(names)]
    return ItemGroup(item_type, names, counts, () if min_fraction else implied_by)


def _build_genre_items(baskets: Baskets, data: Dataset, genres: Any) -> ItemGroup:
    """Return the genres of any like if `genres` is True, or else of that fraction of the likes."""
    min_fraction = 0.0 if genres is True else check_fraction(genres, "genres")
    pairs = data.movies[["movie_id", "genres"]].explode("genres").dropna()
    if pairs.empty:
        raise InputError(Option("genres"), " needs movies with genres, and this data has none.")
    items = baskets.vocabulary.get_indices(pairs["movie_id"])
    return _build_category_items(baskets, GENRE, items, pairs["genres"], min_fraction)


def _build_dislike_items(
    user_ids: Array, data: Dataset, max_rating: Any, liked: Array, relative: bool
) -> ItemGroup:
    """Return the movies rated `max_rating` or less, except a harsh rater's `relative` likes."""
    if not data.has_stars:
        raise InputError(Option("dislikes"), " needs ratings, and this data has only views.")
    if max_rating is True:
        raise InputError("Give the highest rating that is a dislike: ", Option("dislikes", 2), ".")
    is_low = data.ratings["rating"].to_numpy() <= check_number(max_rating, "dislikes")
    if not relative and (is_low & liked).any():
        raise InputError(
            "A rating cannot be both a like and a dislike. Put ",
            *(Option("dislikes"), " below ", Option("min_rating"), "."),
        )
    dislikes = data.ratings.loc[is_low & ~liked, ["user_id", "movie_id"]]
    rows = IdMap(user_ids).get_indices(dislikes["user_id"])
    matrix, movies = _build_incidence(rows, dislikes["movie_id"], len(user_ids))
    return ItemGroup(DISLIKED, movies, matrix)


def _build_attribute_items(user_ids: Array, data: Dataset, users: Any) -> list[ItemGroup]:
    """Return a group for each column: of `data.users` by name, or of a frame with `user_id`."""
    users = convert_to_pandas(users)
    is_frame = isinstance(users, pd.DataFrame)
    table = users if is_frame else data.users
    if table.index.name == "user_id" and "user_id" not in table:
        table = table.reset_index()
    if "user_id" not in table or not table["user_id"].is_unique:
        raise InputError(Option("users"), " needs a column user_id, with one row for each user.")
    columns = [name for name in table if name != "user_id" and table[name].notna().any()]
    if not columns:
        raise InputError(
            "This data has no user attributes. Give ",
            *(Option("users"), " a frame with user_id and a column for each attribute."),
        )
    rows = IdMap(user_ids).get_indices(table["user_id"])
    if len(user_ids) and (rows < 0).all():
        raise InputError(
            f"No user of the ratings, such as {user_ids[:1].tolist()[0]!r}, is in the table of "
            f"users, whose ids are such as {table['user_id'].tolist()[0]!r}."
        )
    groups = []
    for name in dict.fromkeys(columns if is_frame or users is True else ensure_list(users)):
        if name not in columns:
            raise InputError(f"Users have no {name!r}. They have {', '.join(map(str, columns))}.")
        if name in (LIKED, DISLIKED, GENRE):
            raise InputError(f"An item type cannot be called {name!r}. Rename that column.")
        column = table[name]
        if str(name).lower() == "age" and pd.api.types.is_numeric_dtype(column):
            edges = [-np.inf, *AGE_EDGES, np.inf]
            column = pd.cut(column.astype(float), edges, right=False, labels=_AGE_BANDS)
        matrix, values = _build_incidence(rows, _convert_to_text(column), len(user_ids))
        groups.append(ItemGroup(str(name), values, matrix))
    return groups


def _convert_to_text(column: pd.Series) -> pd.Series:
    """Convert to stripped strings, with 30.0 as "30" and blank text as missing."""
    text = column.convert_dtypes().astype("string").str.strip()
    return text.mask(text == "")


def add_categories(baskets: Baskets, table: Any) -> Baskets:
    """Implement `Baskets.with_categories`."""
    keys, levels = _split_item_table(table, baskets.vocabulary, "category")
    pairs = {
        str(level): _list_ancestors(keys, column, baskets.vocabulary)
        for level, column in levels.items()
    }

    def add_levels(baskets: Baskets) -> Baskets:
        groups = [_build_category_items(baskets, level, *pair) for level, pair in pairs.items()]
        baskets = _append_items(baskets, groups)
        _link_nested_categories(baskets.vocabulary)
        return baskets

    return _transform_with_population(baskets, add_levels)


def replace_labels(baskets: Baskets, table: Any) -> Baskets:
    """Implement `Baskets.with_labels`."""
    vocabulary = baskets.vocabulary
    if vocabulary.catalogue is not None:
        raise InputError("Movies take their titles from the data. Pass table to load as movies=.")
    keys, columns = _split_item_table(table, vocabulary, "name")
    if columns.shape[1] != 1:
        names = ", ".join(map(repr, [keys.name, *columns]))
        raise InputError(f"table must have two columns, id and name, got {names}. Select two.")
    pairs = pd.DataFrame(
        {"item": vocabulary.get_indices(keys), "name": _convert_to_text(columns.iloc[:, 0])}
    )
    pairs = pairs[pairs["item"] >= 0].dropna().drop_duplicates()
    if len(conflicts := pairs.index[pairs["item"].duplicated()]):
        raise InputError(f"table has several names for the id {keys[conflicts[0]]}. Keep one.")
    ids = pd.Series(vocabulary.labels, dtype=object)
    labels = ids.copy()
    labels[pairs["item"].to_numpy()] = pairs["name"].to_numpy(object)
    is_shared = labels.duplicated(keep=False)
    labels[is_shared] = [
        f"{a} ({b})" for a, b in zip(labels[is_shared], ids[is_shared], strict=True)
    ]
    renamed = Vocabulary(to_label_array(labels), None, vocabulary.implied_by, vocabulary.item_types)
    return _transform_with_population(
        baskets, lambda part: part.replace_items(part.packed, renamed)
    )


def _split_item_table(
    table: Any, vocabulary: Vocabulary, default_name: str
) -> tuple[pd.Series, pd.DataFrame]:
    """Return the column of item labels and the other columns, from a frame, Series or mapping."""
    table = convert_to_pandas(table)
    if isinstance(table, Mapping):
        table = pd.Series(table.values(), pd.Index(list(table), tupleize_cols=False), object)
    if isinstance(table, pd.Series):
        table = table.to_frame(table.name or default_name).rename_axis("").reset_index()
    elif isinstance(table, pd.DataFrame) and table.index.name not in (None, *table.columns):
        table = table.reset_index()
    if not isinstance(table, pd.DataFrame) or table.shape[1] < 2 or table.empty:
        raise InputError(
            "table must be a mapping from items, or a frame with the items in the first of two or "
            f"more columns, got {table!r:.60}. Read a file with pandas.read_csv first."
        )
    check_unique_columns(table := table.reset_index(drop=True))
    keys = table.iloc[:, 0]
    if len(vocabulary) and (vocabulary.get_indices(keys) < 0).all():
        raise InputError(
            f"The first column of table, with {keys.tolist()[0]!r}, has none of the baskets' "
            f"items, such as {vocabulary.labels[:1].tolist()[0]!r}. Put the items first, with the "
            "same type."
        )
    return keys, table.iloc[:, 1:]


def _list_ancestors(
    keys: pd.Series, categories: pd.Series, vocabulary: Vocabulary
) -> tuple[Array, pd.Series]:
    """Return pairs of an item index and a category, following keys that are categories too."""
    edges = pd.DataFrame({"item": vocabulary.get_indices(keys), "key": _convert_to_text(keys)})
    edges = edges.join(_convert_to_text(categories.explode()).rename("category")).dropna()
    parents = edges[edges["item"] < 0].set_index("key")["category"]
    pairs = edges.loc[edges["item"] >= 0, ["item", "category"]].drop_duplicates()
    while True:
        inherited = pairs.join(parents.rename("parent"), on="category", how="inner")
        inherited = inherited[["item", "parent"]].set_axis(pairs.columns, axis="columns")
        extended = pd.concat([pairs, inherited]).drop_duplicates()
        if len(extended) == len(pairs):
            return pairs["item"].to_numpy(), pairs["category"]
        pairs = extended


def _link_nested_categories(vocabulary: Vocabulary) -> None:
    """Extend `implied_by` so that a category implies each one that contains all of its items."""
    direct = vocabulary.build_implication_matrix()
    implied = (direct + direct @ direct).tocsc()  # a category may be a member of a later one
    is_item = ~np.isin(np.arange(len(vocabulary)), list(vocabulary.implied_by))
    members = implied[np.flatnonzero(is_item)].astype(np.int32)
    overlaps = (members.T @ members).tocoo()
    is_subset = (overlaps.data == overlaps.diagonal()[overlaps.row]) & (
        overlaps.row != overlaps.col
    )
    overlaps.data = is_subset
    implied = (implied + overlaps).tocsc()
    for category in vocabulary.implied_by:
        start, stop = implied.indptr[category : category + 2]
        vocabulary.implied_by[category] = implied.indices[start:stop]


def _transform_with_population(baskets: Any, transform: Callable[[Baskets], Baskets]) -> Baskets:
    """Apply `transform` to `baskets` and, for a cohort, to its population and targets too."""
    result = transform(baskets)
    targets = baskets.vocabulary.get_indices(baskets.targets)
    result.targets = tuple(result.vocabulary.labels[targets].tolist())
    if baskets._population is not None:
        result._population = transform(baskets._population)
    return result
