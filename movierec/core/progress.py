"""A progress bar that appears only when a run is long."""

import os
import threading
from collections.abc import Iterable, Iterator
from typing import Any, Self

# A shorter run ends before a bar could be read.
PROGRESS_DELAY_SECONDS = 2.0
# A stage of fewer steps creates no bar, which takes as long as a small job does.
MIN_STEPS = 3
# The first is tqdm's own. Under pytest, nbval would compare the bar with a stored output.
_SILENCING_VARIABLES = "TQDM_DISABLE", "PYTEST_CURRENT_TEST"


class Progress:
    """A context manager that counts the completed steps of a run, stage by stage.

    The bar is created by a completed step, so its delay excludes that step's compilation.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bar: Any = None
        self.start_stage("", 0)

    def start_stage(self, description: str, total: int) -> None:
        """Begin a stage of `total` steps, labelled with `description`."""
        self._stage: dict[str, Any] = {"desc": description, "total": total}
        if self._bar is not None:  # tqdm's `reset` would display the bar and restart its delay
            vars(self._bar).update(self._stage, n=0, last_print_n=0)

    def advance(self, step_count: int = 1) -> None:
        """Record `step_count` completed steps. Any thread may call this."""
        with self._lock:
            if self._bar is None and max(step_count, MIN_STEPS - 1) < self._stage["total"]:
                from tqdm import tqdm

                tqdm.set_lock(_WRITE_LOCK)
                self._bar = tqdm(
                    **self._stage,
                    delay=PROGRESS_DELAY_SECONDS,
                    miniters=1,
                    leave=False,
                    disable=any(map(os.environ.get, _SILENCING_VARIABLES)),
                    bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
                )
            if self._bar is not None:
                self._bar.update(step_count)

    def advance_to(self, step: int) -> None:
        """Record that `step` steps of this stage are completed, unless more already are."""
        self.advance(max(0, step - getattr(self._bar, "n", 0)))

    def track[Step](self, steps: Iterable[Step], description: str, total: int) -> Iterator[Step]:
        """Yield `steps`, of which there are `total`, as one stage labelled with `description`."""
        self.start_stage(description, total)
        for step in steps:
            yield step
            self.advance()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


# tqdm's default is a multiprocessing lock, which starts a resource tracker process.
_WRITE_LOCK = threading.RLock()
