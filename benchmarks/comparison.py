"""Comparing libraries on one case: their order, their timeouts, and their agreement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from benchmarks.measure import Measurement, Prepare

MOVIEREC = "movierec"
COMPILED = ("rusket", "pyfim")
PURE_PYTHON = ("mlxtend", "efficient-apriori")
LIBRARIES = (MOVIEREC, *COMPILED, *PURE_PYTHON)

MIN_TIMEOUT_SECONDS = 2.0  # a shorter timeout would save little and lose a figure
# An algorithm has lost only when it is clearly slower than a finished one of its library.
NOISE_FACTOR, NOISE_SECONDS = 1.1, 0.05


@dataclass(frozen=True)
class Implementation:
    library: str
    algorithm: str
    prepare: Prepare


@dataclass(frozen=True)
class Target:
    """movierec should be `ratio` times as fast as the fastest of `peers`."""

    label: str
    peers: tuple[str, ...]
    ratio: float
    stop_at: float = 300  # times movierec's: a peer that takes longer has proved the target
    mean_ratio: float | None = None  # the target for the geometric mean over a suite
    output: str | None = None  # which of movierec's results is timed; by default the fastest


@dataclass(frozen=True)
class Case:
    name: str
    job: Any
    warm_up: Any  # a tiny job of the same kind
    implementations: Sequence[Implementation]
    targets: Sequence[Target] = ()
    series: str | None = None  # cases of one series come in order of growing difficulty


@dataclass
class CaseResult:
    case: Case
    runs: dict[str, dict[str, Measurement]] = field(default_factory=dict)  # library, algorithm

    def get_fastest_run(self, library: str) -> tuple[str, Measurement]:
        """Return the library's fastest algorithm or, if none finished, its weakest lower bound."""
        order = ["finished", "stopped", "out of memory", "failed"]
        return min(
            self.runs[library].items(),
            key=lambda run: (order.index(run[1].status), run[1].seconds),
        )

    def compute_ratio(
        self, peers: Sequence[str], output: str | None = None
    ) -> tuple[float, bool] | None:
        """Return the fastest peer's time over movierec's, and whether it is only a lower bound."""
        if MOVIEREC not in self.runs:
            return None
        if not (
            movierec_run := self.runs[MOVIEREC][output]
            if output
            else self.get_fastest_run(MOVIEREC)[1]
        ).finished:
            return None
        bests = [self.get_fastest_run(peer)[1] for peer in peers if peer in self.runs]
        timed = [best for best in bests if best.status in ("finished", "stopped")]
        if not timed:
            return None
        fastest = min(timed, key=lambda best: best.seconds)
        return fastest.seconds / movierec_run.seconds, not fastest.finished

    def list_errors(self) -> list[str]:
        """List what invalidates the comparison: an error, our timeout, or unequal results."""
        runs = {
            f"{library} {algorithm}".strip(): (library, run)
            for library, algorithms in self.runs.items()
            for algorithm, run in algorithms.items()
        }
        errors = [
            f"{self.case.name}: {name} did not finish ({run.status}). {run.note}".strip()
            for name, (library, run) in runs.items()
            if run.status == "failed" or (library == MOVIEREC and not run.finished)
        ]
        checksums = {name: run.checksum for name, (_, run) in runs.items() if run.finished}
        if len(set(checksums.values())) > 1:
            errors.append(f"{self.case.name}: the results differ: {checksums}")
        return errors


@dataclass
class CaseRunner:
    """Runs cases, and skips runs whose result follows from earlier ones."""

    measure: Callable[[Implementation, Case, float], Measurement]
    timeout: float
    full: bool = False  # stop at the timeout only
    _latest: dict[tuple[str, str, str], Measurement] = field(default_factory=dict)

    def run(self, case: Case) -> CaseResult:
        case_result = CaseResult(case)
        for implementation in sorted(case.implementations, key=partial(self._get_priority, case)):
            timeout = self._get_timeout(case_result, implementation.library)
            run = self._reuse_easier_run(case, implementation, timeout) or self.measure(
                implementation, case, timeout
            )
            if run.compiled:  # the tiny warm-up missed a kernel, which is now in the cache
                run = self.measure(implementation, case, timeout)
            case_result.runs.setdefault(implementation.library, {})[implementation.algorithm] = run
            self._latest[_get_key(case, implementation)] = run
        return case_result

    def _get_priority(self, case: Case, implementation: Implementation) -> tuple[bool, bool, float]:
        """Order movierec first, then the likely fastest, whose times bound the others."""
        easier = self._latest.get(_get_key(case, implementation), Measurement("stopped"))
        return (
            implementation.library != MOVIEREC,
            not easier.finished,
            easier.seconds * easier.finished,
        )

    def _get_timeout(self, case_result: CaseResult, library: str) -> float:
        if self.full or library == MOVIEREC:
            return self.timeout
        timeout = self.timeout
        multiples = [
            target.stop_at for target in case_result.case.targets if library in target.peers
        ]
        if (
            multiples
            and MOVIEREC in case_result.runs
            and (movierec_run := case_result.get_fastest_run(MOVIEREC)[1]).finished
        ):
            sufficient = max(max(multiples) * movierec_run.seconds, MIN_TIMEOUT_SECONDS)
            # Close to the timeout, go all the way: that bound serves every harder case too.
            if sufficient < self.timeout / 2:
                timeout = sufficient
        if (
            library in case_result.runs
            and (best := case_result.get_fastest_run(library)[1]).finished
        ):
            timeout = min(timeout, best.first_seconds * NOISE_FACTOR + NOISE_SECONDS)
        return timeout

    def _reuse_easier_run(
        self, case: Case, implementation: Implementation, timeout: float
    ) -> Measurement | None:
        """Return the bound from an easier case, if it makes this run unnecessary."""
        easier = self._latest.get(_get_key(case, implementation))
        if easier is None or implementation.library == MOVIEREC:
            return None
        note = "carried from an easier threshold"
        if easier.status == "out of memory":
            return Measurement("out of memory", note=note)
        if easier.seconds >= timeout:
            return Measurement("stopped", easier.seconds, note=note)
        return None


def _get_key(case: Case, implementation: Implementation) -> tuple[str, str, str]:
    return case.series or case.name, implementation.library, implementation.algorithm
