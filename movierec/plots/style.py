"""The shared figure style, text labels, common marks, and rendering for notebooks and pages."""

import base64
import io
import os
import re
import textwrap
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import StepPatch
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter
from PIL import Image
from rich.cells import cell_len

from movierec.io.figure_formats import FIGURES_VARIABLE, FOR_PAGES, SVG

BLUE, ORANGE, GREY, TEXT_COLOR = "#2a6f97", "#d9772b", "#a9b3bb", "#22303a"
COLORMAP = "crest"
# DejaVu Sans ships with matplotlib. A browser that lacks it takes Verdana, which is as wide.
_FONTS = ["DejaVu Sans", "Verdana", "sans-serif"]
# matplotlib's warnings for text that its font cannot draw.
_MISSING_GLYPH = r"Glyph \d+ .*missing from|Matplotlib currently does not support"
_MAX_VECTOR_SHAPES = 500  # per artist; more are rasterized to keep the SVG small
_DISPLAY_DPI = 144  # sharp on high-density screens, at 1.5 times the CSS resolution


def setup() -> None:
    """Apply the project's style to every later figure. Notebooks call this once."""
    # seaborn measures a heatmap's text at once. The browser will draw what the font lacks.
    warnings.filterwarnings("ignore", _MISSING_GLYPH, module=r"seaborn\.utils")
    sns.set_theme(
        style="whitegrid",
        palette=[BLUE, ORANGE, *sns.color_palette("colorblind")[2:]],
        font_scale=0.85,
        rc={
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlelocation": "left",
            "axes.titleweight": "bold",
            "figure.titlesize": 11,
            "figure.titleweight": "bold",
            "font.sans-serif": _FONTS,
            "grid.color": "#e8ebee",
            "text.color": TEXT_COLOR,
        },
    )


class Chart(Figure):
    """A figure that pyplot does not track, so a notebook shows it once and then frees it.

    >>> figure, ax = create_axes("千と千尋の神隠し")
    >>> "千と千尋の神隠し</text>" in figure.to_svg()
    True
    """

    def to_svg(self) -> str:
        """Render as SVG. The browser draws its text, so any script is supported."""
        for artist in self.findobj(lambda artist: _count_shapes(artist) > _MAX_VECTOR_SHAPES):
            artist.set_rasterized(True)
        text = io.StringIO()
        settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "", "font.sans-serif": _FONTS}
        with warnings.catch_warnings(), mpl.rc_context(settings):
            warnings.filterwarnings("ignore", _MISSING_GLYPH)
            self.savefig(text, format="svg", dpi=130, metadata={"Date": None})
        return text.getvalue()

    def to_png(self, dpi: int = 100) -> bytes:
        """Render as a 256-color PNG, a third of the size of a true-color one."""
        original, quantized = io.BytesIO(), io.BytesIO()
        self.savefig(original, format="png", dpi=dpi)
        image = Image.open(original).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
        image.save(quantized, format="png", optimize=True)
        return quantized.getvalue()

    def _ipython_display_(self) -> None:
        from IPython.display import display

        titles = [self.get_suptitle(), *(ax.get_title("left") for ax in self.axes)]
        metadata = {
            "alt": "; ".join(filter(None, titles)),
            "width": round(96 * self.get_figwidth()),
        }
        mime_type, content = self._render_image()
        bundle = {mime_type: content, "text/plain": "<Figure>"}
        display(bundle, metadata={mime_type: metadata}, raw=True)

    def _render_image(self) -> tuple[str, str]:
        # PNG is the default: nbval skips it, and JupyterLab shows it in an untrusted notebook.
        if os.environ.get(FIGURES_VARIABLE) != FOR_PAGES:
            # Only a browser can draw text in a script that matplotlib's font lacks.
            with warnings.catch_warnings(), suppress(UserWarning):
                warnings.filterwarnings("error", _MISSING_GLYPH)
                return "image/png", base64.b64encode(self.to_png(_DISPLAY_DPI)).decode()
        return SVG, self.to_svg()


def _count_shapes(artist: Artist) -> int:
    """Estimate the number of SVG points or paths of `artist`."""
    if isinstance(artist, Collection):
        return max(len(np.asarray(artist.get_offsets())), 2 * len(artist.get_paths()))
    if isinstance(artist, Line2D):
        return len(np.asarray(artist.get_xdata()))
    return len(artist.get_data()[0]) if isinstance(artist, StepPatch) else 0


def create_figure(title: str, width: float = 8, height: float = 4) -> Chart:
    """Create a titled figure without axes; `width` and `height` are in inches."""
    figure = Chart(figsize=(width, height), layout="constrained")
    figure.suptitle(format_label(title), x=0.01, ha="left")
    return figure


def create_axes(
    title: str, width: float = 8, height: float = 4, **properties: Any
) -> tuple[Chart, Axes]:
    """Create a titled figure with one axes, which has `properties` such as `xlabel`."""
    figure = create_figure(title, width, height)
    return figure, figure.add_subplot(**properties)


def create_heatmap(
    title: str, table: pd.DataFrame, size: tuple[float, float], rotation: int = 0, **options: Any
) -> Chart:
    """Draw `table` with seaborn's `options`. `rotation` is the angle of the column labels."""
    figure, ax = create_axes(title, *size)
    options = {"cmap": COLORMAP, "linewidths": 1, **options}
    sns.heatmap(table, xticklabels=False, yticklabels=False, ax=ax, **options)
    ax.set_yticks(np.arange(len(table)) + 0.5, table.index)
    ax.set_xticks(
        np.arange(table.shape[1]) + 0.5,
        table.columns,
        rotation=rotation,
        rotation_mode="anchor",
        ha="right" if rotation else "center",
    )
    ax.grid(False)
    return figure


def draw_bars(
    ax: Axes,
    values: pd.DataFrame | pd.Series,
    colors: Sequence[Any] = (BLUE, ORANGE, GREY),
    value_format: str = "",
    label_width: int = 54,
) -> None:
    """Draw a group of horizontal bars per row of `values`. A missing value has no bar.

    `colors` has an entry per column: one colour, or one for each row.
    """
    table = pd.DataFrame(values).astype(float)
    height = 0.8 / table.shape[1]
    for index, ((name, column), color) in enumerate(zip(table.items(), colors, strict=False)):
        rows = np.arange(len(table)) - 0.4 + height * (index + 0.5)
        bars = ax.barh(
            rows, column.fillna(0), height, color=color, label=format_label(name, 40), linewidth=0
        )
        if value_format:
            texts = column.map(value_format.format).where(column.notna(), "")
            ax.bar_label(bars, texts, padding=3)
            ax.margins(x=0.15)
    label_rows(ax, table.index, label_width)


def draw_dumbbells(ax: Axes, table: pd.DataFrame) -> None:
    """Draw each row of `table` as a line from its first column, the reference, to its second."""
    rows = range(len(table))
    ax.hlines(rows, table.iloc[:, 0], table.iloc[:, 1], color=GREY)
    for name, color in zip(table.columns, (BLUE, ORANGE), strict=True):
        ax.scatter(table[name], rows, color=color, label=name, zorder=3)
    label_rows(ax, table.index)
    add_legend(ax)


def add_legend(ax: Axes) -> None:
    """Add the legend of `ax` below its figure."""
    handles, labels = ax.get_legend_handles_labels()
    ax.figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)


def highlight_row(row_count: int, index: int = 0) -> list[str]:
    """Return a colour per row, with a distinct one at `index`."""
    return [ORANGE if row == index else BLUE for row in range(row_count)]


def create_placeholder(text: str) -> Chart:
    """Create a figure that only shows `text`, for an empty result."""
    figure = Chart(figsize=(8, 0.4))
    figure.suptitle(format_label(text), x=0.01, y=0.5, ha="left", va="center", weight="normal")
    return figure


def format_label(text: object, width: int | None = None, lines: int = 1) -> str:
    """Escape `$`, which matplotlib parses as mathtext.

    With `width`, also shorten `text` to `lines` lines of `width` characters.
    """
    label = str(text) if width is None else shorten_label(str(text), width, lines)
    return label.replace("$", r"\$")


def label_rows(ax: Axes, names: Iterable[object], width: int = 54) -> None:
    """Label rows 0, 1, ... from the top, by index, so that equal names stay distinct."""
    labels = [format_label(name, width) for name in names]
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.grid(False, axis="y")


def format_percent_axes(*axes: Axis) -> None:
    """Format fractions as percentages, and end each axis at 100%. Call it after plotting."""
    for axis in axes:
        axis.set_major_formatter(lambda x, _: f"{round(100 * x, 6):g}%" if x < 1 + 1e-9 else "")
        low, high = axis.axes.get_xlim() if axis is axis.axes.xaxis else axis.axes.get_ylim()
        axis.set_view_interval(low, min(high, 1 + 0.03 * (1 - low)), ignore=True)


def format_integer_axes(*axes: Axis) -> None:
    """Use ticks such as 20,000 on linear or logarithmic `axes`."""
    for axis in axes:
        if axis.get_scale() == "linear":
            axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axis.set_minor_formatter(NullFormatter())


def shorten_label(text: str, width: int, lines: int) -> str:
    """Wrap `text` to at most `lines` lines of `width` characters.

    Alternative titles in parentheses are removed first, then words from the middle, since the end
    distinguishes sequels. A CJK character has width 2.
    """
    width = max(3, width * len(text) // max(len(text), cell_len(text), 1))
    if len(textwrap.wrap(text, width)) > lines:
        text = re.sub(r" \((?!\d{4}\))[^()]*\)(?=.*\(\d{4}\)$)", "", text)
    words = text.split()
    candidates = (
        " ".join([*words[:2], "…", *words[start:]])
        for start in range(max(3, len(words) - width * lines), len(words) - 1)
    )
    for label in chain([text], candidates):
        if len(wrapped := textwrap.wrap(label, width)) <= lines:
            return "\n".join(wrapped)
    text = " ".join(words)
    return f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"
