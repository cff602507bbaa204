"""The panel: it binds widgets to a `State` and displays the results."""

from collections.abc import Iterable
from functools import partial
from importlib.resources import files
from threading import Lock
from typing import Any

import ipywidgets as widgets
import traitlets

from movierec.core.errors import MovierecError
from movierec.data.dataset import Dataset
from movierec.data.loading import load
from movierec.explorer import views
from movierec.explorer.queries import PAPER, SIGNIFICANT, QueryResult, list_like_thresholds
from movierec.explorer.state import ModelSource, State

# Percentages, finer at the low end, where the number of rules changes fastest.
_SUPPORTS = 0, 0.1, 0.2, 0.5, 1, 2, 3, 5, 7.5, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90, 100
_METHODS = {"Significant rules": SIGNIFICANT, "The paper's rules": PAPER}
_DESCRIPTIONS = {
    SIGNIFICANT: "Keeps the partners that beat chance. Support is the share of all users who like "
    "both movies; confidence is the share of the first movie's fans who like the second.",
    PAPER: "A published study's method: it mines this movie's fans alone. Support is the share of "
    "them who like both movies; confidence is how often the rule holds.",
}
# Jupyter treats a key pressed outside a text box as a command, so "x" in a list would cut the
# cell. And the second click of a double click would remove the movie that moved under the pointer.
_EVENT_HANDLERS = """const panel = this.closest('.mr-explorer');
panel.onkeydown = (event) => {
  const runs = event.key == 'Enter' ? event.shiftKey : false;
  if (!(runs || event.key == 'Escape' || event.ctrlKey || event.metaKey)) event.stopPropagation();
};
panel.addEventListener('click', (event) => {
  if (event.detail > 1 ? event.target.closest('.mr-list') : false) event.stopPropagation();
}, true);"""


def explore(
    data: Any = "sample",
    movie: Any = None,
    *,
    liked: Any = None,
    min_rating: float | None = 4,
    model: ModelSource = None,
    n: int = 10,
) -> Explorer:
    """Create a JupyterLab panel with a movie's rules and recommendations for a list.

    Parameters
    ----------
    data
        A `Dataset`, or any source that `load` accepts.
    movie
        The title or id to open with; None selects the most liked movie.
    liked
        The titles or ids to start the list with.
    min_rating
        The initial like threshold; None counts every rating.
    model
        A fitted recommender or the path of a saved one; None fits `favoured_model()`.
    n
        The number of recommendations.

    Examples
    --------
    >>> panel = explore("sample", "Toy Story", liked=["Alien"])
    >>> panel.state.answer().rules[0].right.title
    'Toy Story 2 (1999)'
    """
    return Explorer(State(load(data), movie, liked, min_rating, model, n))


class Explorer:
    """Displays itself as a cell's last value. `state` holds the user's selections."""

    def __init__(self, state: State) -> None:
        self.state = state
        movie_ids = list(dict.fromkeys([state.movie, *state.data.catalogue.search("")]))
        self.picker = MoviePicker(state.data, "Search for a title", movie_ids)
        self.picker.status.value = views.render_hint(state.match_summary)
        self.favourite = MoviePicker(state.data, "Search for a favourite", movie_ids)
        self.method = widgets.ToggleButtons(options=list(_METHODS.items()))
        self.support = Percentage("Support", _SUPPORTS)
        self.confidence = Percentage("Confidence", range(0, 101, 5))
        self._like_thresholds = list_like_thresholds(state.data, state.min_rating)
        labels = ["any rating" if n is None else f"{n:g} or more" for n in self._like_thresholds]
        self.like = widgets.Dropdown(
            description="A like is",
            options=labels,
            index=self._like_thresholds.index(state.min_rating),
            layout={"display": None if state.data.has_stars else "none"},
        )
        self.add = widgets.Button(icon="plus", button_style="primary")
        self.liked = widgets.HBox().add_class("mr-list")
        self.description = widgets.HTML()
        self.message, self.table, self.network, self.recommendations = (
            widgets.HTML().add_class(f"mr-{name}")
            for name in ("message", "table", "network", "recommendations")
        )
        self.widget = self._build_layout()

        self._switching_method = False
        self._recommendation_lock = Lock()  # a background fit reports from its own thread
        self._on_method()
        self._show_liked()
        self.method.observe(self._on_method, "value")
        self.picker.observe(self._on_settings, "movie")
        for control in self.support.box, self.confidence.box, self.like:
            control.observe(self._on_settings, "value")
        self.favourite.observe(self._update_add_button, "movie")
        self.add.on_click(self._add_favourite)
        state.on_fitted = self._show_recommendations

    def __repr__(self) -> str:
        return "<Explorer: run this cell in JupyterLab to see the panel>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.widget.model_id}
        return {"application/vnd.jupyter.widget-view+json": view, "text/plain": repr(self)}

    def _build_layout(self) -> widgets.Widget:
        def build_row(*children: widgets.Widget) -> widgets.HBox:
            return widgets.HBox(children).add_class("mr-row")

        def build_section(heading: str, *children: widgets.Widget) -> widgets.VBox:
            return widgets.VBox([widgets.HTML(heading).add_class("mr-heading"), *children])

        controls = self.method, self.support, self.confidence, self.like, self.description
        settings = build_row(
            build_section("1. Pick a movie", self.picker),
            build_section("2. Choose how to find its rules", *controls),
        )
        favourites = build_row(
            build_section("3. List what you like", self.favourite, self.add),
            build_section("Your list", self.liked),
        )
        cards = (
            [settings],
            [self.message, build_row(self.table, self.network)],
            [favourites, self.recommendations],
        )
        css = files(__package__).joinpath("panel.css").read_text("utf-8")
        style = widgets.HTML(f'<style onload="{_EVENT_HANDLERS}">{css}</style>')
        boxes = [widgets.VBox(card).add_class("mr-card") for card in cards]
        return widgets.VBox([style.add_class("mr-style"), *boxes]).add_class("mr-explorer")

    def _on_method(self, _change: object = None) -> None:
        self.state.method = self.method.value
        self.description.value = views.render_hint(_DESCRIPTIONS[self.state.method])
        self._switching_method = True
        self.support.value, self.confidence.value = self.state.thresholds[self.state.method]
        self._switching_method = False
        self._on_settings()

    def _on_settings(self, _change: object = None) -> None:
        if self._switching_method:
            return
        state = self.state
        state.movie, state.min_rating = self.picker.movie, self._like_thresholds[self.like.index]
        state.thresholds[state.method] = (self.support.value, self.confidence.value)
        try:
            result = state.answer()
        except (MovierecError, MemoryError) as error:
            result = QueryResult(str(error) or "Out of memory.", warning=True)
        self.message.value = views.render_note(result.message, result.warning)
        self.table.value = views.render_table(result, state.movie, state.method)
        self.network.value = views.render_network(result)

    def _add_favourite(self, _button: object) -> None:
        self.state.liked = list(dict.fromkeys([*self.state.liked, self.favourite.movie]))
        self._show_liked()

    def _remove_favourite(self, movie_id: Any, _button: object) -> None:
        self.state.liked = [other for other in self.state.liked if other != movie_id]
        self._show_liked()

    def _update_add_button(self, _change: object = None) -> None:
        movie_id = self.favourite.movie
        self.add.description = f"Add {self.favourite.matches.label or ''}"
        self.add.disabled = movie_id is None or movie_id in self.state.liked

    def _show_liked(self) -> None:
        previous, buttons = self.liked.children, []
        for movie_id, title in zip(
            self.state.liked, self.state.data.titles(self.state.liked), strict=True
        ):
            buttons.append(
                widgets.Button(description=title, icon="times", tooltip=f"Remove {title}")
            )
            buttons[-1].on_click(partial(self._remove_favourite, movie_id))
        self.liked.children = buttons
        for button in previous:
            for widget in button.layout, button.style, button:
                widget.close()
        self._update_add_button()
        self._show_recommendations()

    def _show_recommendations(self) -> None:
        with self._recommendation_lock:
            self.recommendations.value = views.render_recommendations(self.state.advice())


class Percentage(widgets.HBox):
    """A slider over uneven steps, beside a box that takes any value. `value` is from 0 to 1.

    The box replaces the slider's readout, which is editable but ignores the input.
    """

    def __init__(self, name: str, steps: Iterable[float]) -> None:
        self.steps = list(steps)
        self.slider = widgets.SelectionSlider(
            description=name, options=self.steps, readout=False, continuous_update=False
        )
        self.box = widgets.BoundedFloatText(min=0, max=100, step=None)
        super().__init__([self.slider, self.box, widgets.Label("%")])
        self.add_class("mr-percentage")
        self.slider.observe(self._on_slider, "value")
        self.box.observe(self._on_box, "value")

    @property
    def value(self) -> float:
        return round(self.box.value / 100, 12)

    @value.setter
    def value(self, fraction: float) -> None:
        self.box.value = round(100 * fraction, 10)

    def _find_nearest_step(self) -> float:
        return min(self.steps, key=lambda step: abs(step - self.box.value))

    def _on_slider(self, _change: object) -> None:
        if self.slider.value != self._find_nearest_step():
            self.box.value = self.slider.value

    def _on_box(self, _change: object) -> None:
        self.slider.value = self._find_nearest_step()


class MoviePicker(widgets.VBox):
    """A search box above its matches. `movie` is the selected id, or None."""

    movie = traitlets.Any()

    def __init__(self, data: Dataset, placeholder: str, movie_ids: list[Any]) -> None:
        self._data = data
        self.search = widgets.Text(placeholder=placeholder)
        self.matches, self.status = widgets.Select(), widgets.HTML()
        super().__init__([self.search, self.matches, self.status])
        self._set_options(movie_ids)
        self.search.observe(self._on_search, "value")
        self.matches.observe(self._on_select, "value")

    def _on_search(self, _change: object) -> None:
        catalogue, text = self._data.catalogue, self.search.value
        matches = catalogue.search(text, fuzzy=False)
        movie_ids = matches or catalogue.search(text)
        hint = "Pick a similar one above." if movie_ids else "Check the spelling."
        note = views.render_note(f"That title is not in the catalogue. {hint}", warning=True)
        self.status.value = "" if matches else note
        self._set_options(movie_ids, select_first=bool(matches))

    def _set_options(self, movie_ids: list[Any], select_first: bool = True) -> None:
        # Replacing the options passes through other selections, which must not be observed.
        with self.hold_trait_notifications(), self.matches.hold_sync():
            self.matches.options = list(zip(self._data.titles(movie_ids), movie_ids, strict=True))
            self.matches.index = 0 if select_first else None
            self._on_select(None)

    def _on_select(self, _change: object) -> None:
        self.movie = self.matches.value
