"""The atlas: one HTML file with its style, scripts, partners and recommender rules."""

import gzip
import hashlib
import json
from base64 import b64encode
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

from movierec.recommenders.model import OTHER_GENRE_WEIGHT
from movierec.recommenders.rules.base import DISLIKE_EXPONENT, STRENGTH_BY_STARS
from movierec.recommenders.rules.sparse import MIN_COUNT, SparseRules

if TYPE_CHECKING:
    from movierec.mining.partners import Partners


def render_atlas(partners: Partners, back_link: str | None = None) -> str:
    """Fit `SparseRules` to the data of `partners`, and return the page's HTML.

    `back_link` is the URL of the report that includes the page.
    """
    data, user_count = partners.data, len(partners.baskets)
    model = SparseRules(min_rating=partners.min_rating).fit(data)
    verb = "liked" if data.has_stars and partners.min_rating is not None else "watched"
    content = json.dumps(_build_content(partners, model) | {"verb": verb}, separators=(",", ":"))
    script = "".join(map(_read_asset, ["search.js", "recommend.js", "atlas.js"]))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(_read_asset("atlas.html")).render(
        name=data.name,
        verb=verb,
        user_count=user_count if user_count >= MIN_COUNT else None,
        min_rating=partners.min_rating,
        time_adjusted=partners.time_adjusted,
        rule_count=model.weights.nnz,
        back_link=back_link,
        content=b64encode(gzip.compress(content.encode(), 6)).decode(),
        style=Markup(_read_asset("atlas.css")),
        script=Markup(script),
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _build_content(partners: Partners, model: SparseRules) -> dict[str, Any]:
    """Return the scripts' data. Its lists are indexed by movie, in descending order of likes."""
    # The model zeroes counts below MIN_COUNT. In a log even a title reveals a viewing.
    order = np.argsort(-model.like_counts, kind="stable")
    order = order[model.rating_counts[order] > 0]
    ids = pd.Index(np.asarray(model.movie_index.ids)[order])
    table = partners.to_frame(include_uncertain=True).query(f"count >= {MIN_COUNT}")
    weights = model.weights[order][:, order].tocoo()
    return {
        "ids": [str(movie_id) for movie_id in ids],
        "titles": partners.data.titles(ids.tolist()),
        "fanCounts": model.like_counts[order].tolist(),
        "genres": [np.flatnonzero(row).tolist() for row in model.movie_index.genre_vectors[order]],
        "partners": _group_rows(
            len(ids),
            ids.get_indexer(table["movie_id"]),
            ids.get_indexer(table["partner_id"]),
            table["count"],
            table["lift"].round(1),
            table["shrunk_lift"].round(2),
            table["significant"].astype(int),
        ),
        # By way of text, a float32 keeps its shortest decimal form.
        "rules": _group_rows(
            len(ids), weights.row, weights.col, weights.data.astype(str).astype(float)
        ),
        "dislikeStrength": min(STRENGTH_BY_STARS.values()),
        "dislikeExponent": DISLIKE_EXPONENT,
        "otherGenreWeight": OTHER_GENRE_WEIGHT,
    }


def _group_rows(movie_count: int, movies: Any, *columns: Any) -> list[list[Any]]:
    """Return, for each movie index, the rows of `columns` at which `movies` has that index."""
    groups: list[list[Any]] = [[] for _ in range(movie_count)]
    for movie, *row in zip(*(column.tolist() for column in (movies, *columns)), strict=True):
        groups[movie].append(row)
    return groups


def _read_asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")
