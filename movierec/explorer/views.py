"""Render results as HTML, with all text from the data escaped."""

from base64 import b64encode
from html import escape
from typing import Any

import pandas as pd

from movierec.core.tables import disable_mathjax, format_html
from movierec.explorer.queries import PAPER, SIGNIFICANT, QueryResult
from movierec.explorer.state import Recommendations
from movierec.plots.rules import network

_LIFT_LEGENDS = {
    SIGNIFICANT: "Lift 2 means that these fans are twice as likely as all users to like the movie. "
    "The order also discounts luck, heavy raters and when people rated.",
    PAPER: "Lift is measured among this movie's fans. They all like it, so a rule that contains "
    "it has lift 1 and says nothing.",
}


def render_note(text: str, warning: bool = False) -> str:
    classes = "mr-note mr-warning" if warning else "mr-note"
    return disable_mathjax(f'<div class="{classes}" role="status">{escape(text)}</div>')


def render_hint(text: str) -> str:
    return disable_mathjax(f'<div class="mr-hint">{escape(text)}</div>')


def render_table(result: QueryResult, movie_id: Any, method: str) -> str:
    if not (rules := result.rules):
        return ""
    lefts, rights, users, supports, confidences, lifts = zip(*rules, strict=True)
    # The message names the selected movie, so a column that only repeats it is omitted.
    sides = {"Who liked": lefts, "also liked": rights}
    if {movie.id for movie in lefts} == {movie_id}:
        sides = {"Its fans also liked": rights}
    elif {movie.id for movie in rights} == {movie_id}:
        sides = {"Who liked this also liked your pick": lefts}
    columns = {
        name: ["your pick" if movie.id == movie_id else movie.title for movie in movies]
        for name, movies in sides.items()
    }
    measures = {
        "Users": users,
        "Support %": [100 * support for support in supports],
        "Confidence %": [100 * confidence for confidence in confidences],
        "Lift": lifts,
    }
    table = format_html(pd.DataFrame(columns | measures), digits=1)
    return table + render_hint(_LIFT_LEGENDS[method])


def render_network(result: QueryResult) -> str:
    if not result.selection:
        return ""
    svg = network(result.selection, title="The table as a network", columns=4).to_svg()
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    return f'<img src="{source}" alt="The rules of the table, as arrows between movies">'


def render_recommendations(recommendations: Recommendations) -> str:
    if recommendations.message:
        return render_note(recommendations.message, recommendations.warning)
    items = "".join(
        f'<li><span>{escape(title)}</span><div class="mr-hint">{escape(because)}</div></li>'
        for title, because in recommendations.items
    )
    return disable_mathjax(f"<ol>{items}</ol>")
