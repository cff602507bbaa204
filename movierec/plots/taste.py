"""Figures of the tables of `profiles.taste`, and a list of recommendations with links."""

from html import escape

import pandas as pd

from movierec.core.tables import disable_mathjax
from movierec.plots.style import (
    GREY,
    ORANGE,
    Chart,
    add_legend,
    create_axes,
    create_figure,
    create_placeholder,
    draw_bars,
    draw_dumbbells,
    format_percent_axes,
)


def likes(genres: pd.DataFrame, decades: pd.DataFrame, n: int = 12) -> Chart:
    """Draw a viewer's fractions of likes beside those of all users.

    Parameters
    ----------
    genres, decades
        The tables of `taste.shares` by genre and by decade.
    n
        The maximum number of rows of each table.

    Examples
    --------
    >>> genres = pd.DataFrame({"genre": ["Horror"], "you": [0.5], "everyone": [0.1]})
    >>> likes(genres, decades=genres[:0]).axes[0].get_xlabel()
    'Share of likes, by genre'
    """
    tables = [table for table in (genres.head(n), decades.tail(n)) if len(table)]
    if not tables:
        return create_placeholder("There are no liked movies with a genre or a year to draw.")
    figure = create_figure(
        "What you like, beside everyone", height=1.3 + 0.28 * max(map(len, tables))
    )
    for ax, table in zip(figure.subplots(1, len(tables), squeeze=False)[0], tables, strict=True):
        draw_bars(
            ax,
            table.set_index(table.columns[0])[["you", "everyone"]],
            [ORANGE, GREY],
            label_width=24,
        )
        ax.set_xlabel(f"Share of likes, by {table.columns[0]}")
        format_percent_axes(ax.xaxis)
    add_legend(ax)
    return figure


def disagreements(table: pd.DataFrame, n: int = 10) -> Chart:
    """Draw a viewer's ratings against the mean ratings.

    Parameters
    ----------
    table
        The result of `taste.disagreements`.
    n
        The number of leading rows to draw.

    Examples
    --------
    >>> table = pd.DataFrame([{"title": "Jaws", "you": 1, "everyone": 4, "gap": -3}])
    >>> disagreements(table).axes[0].get_yticklabels()[0].get_text()
    'Jaws'
    """
    if table.empty:
        return create_placeholder("There are no ratings to compare with everyone's.")
    table = table.head(n).sort_values("gap", ascending=False)
    figure, ax = create_axes(
        "Where you part from everyone", height=1.4 + 0.26 * len(table), xlabel="Stars"
    )
    ratings = table.set_index("title")[["everyone", "you"]]
    draw_dumbbells(ax, ratings.rename(columns={"everyone": "everyone's mean"}))
    return figure


class LinkedList:
    """A list of recommendations that displays explanations and links.

    Parameters
    ----------
    recommended
        The result of `recommend`.
    links
        The result of `watchlist.site_links` for the same movies.

    Examples
    --------
    >>> recommended = pd.DataFrame({"title": ["Aliens"], "because": ["you liked Alien"]})
    >>> LinkedList(recommended, pd.DataFrame({"IMDb": [None]}))
    1. Aliens: you liked Alien
    """

    def __init__(self, recommended: pd.DataFrame, links: pd.DataFrame) -> None:
        self._rows = list(
            zip(recommended["title"], recommended["because"], links.to_dict("records"), strict=True)
        )

    def __repr__(self) -> str:
        lines = (
            f"{n}. {title}: {explanation}"
            for n, (title, explanation, _) in enumerate(self._rows, 1)
        )
        return "\n".join(lines) or "(no recommendations)"

    def _repr_html_(self) -> str:
        items = []
        for title, because, links in self._rows:
            anchors = " · ".join(
                f'<a href="{escape(url)}" rel="noreferrer" target="_blank">{escape(site)}</a>'
                for site, url in links.items()
                if pd.notna(url)
            )
            items.append(f"<li><b>{escape(title)}</b> {anchors}<br>{escape(because)}</li>")
        return disable_mathjax(f"<ol>{''.join(items)}</ol>")
