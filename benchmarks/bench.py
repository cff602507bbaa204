"""The context of a suite: the inputs, the options, and a record that is saved as it grows."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from benchmarks.comparison import Case, CaseResult, CaseRunner, Implementation
from benchmarks.datasets import Datasets
from benchmarks.measure import Measurement, measure_call
from benchmarks.tables import format_cost


def log_progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass
class Bench:
    data: Datasets
    excluded_libraries: set[str]
    timeout: float
    memory_cap: int
    full: bool = False
    only: str = ""
    supports: Sequence[float] = ()
    out: Path | None = None
    setting: str = ""
    quick: bool = False  # omit the pure Python miners and the largest cases
    results: list[dict[str, Any]] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def is_selected(self, name: str) -> bool:
        """Return whether `--only` selects a case. Call this before creating its input."""
        return bool(re.search(self.only, name, re.IGNORECASE))

    def has_public_data(self, needed_for: str) -> bool:
        if not self.data.public:
            self.skipped.append(f"{needed_for} (MOVIEREC_TEST_DATA is not set)")
        return bool(self.data.public)

    def compare_cases(self, cases: Iterable[Case]) -> list[CaseResult]:
        runner = CaseRunner(self._measure, self.timeout, self.full)
        case_results = []
        for case in cases:
            selected = [
                item for item in case.implementations if item.library not in self.excluded_libraries
            ]
            if not selected:
                continue
            log_progress(case.name)
            case_result = runner.run(replace(case, implementations=selected))
            case_results.append(case_result)
            for error in case_result.list_errors():
                log_progress(f"  ERROR {error}")
                self.errors.append(error)
            for library, runs in case_result.runs.items():
                for algorithm, run in runs.items():
                    self.record_result(
                        case.name, library=library, algorithm=algorithm, **asdict(run)
                    )
        return case_results

    def record_result(self, case: str, **figures: Any) -> None:
        self.results.append({"case": case, **figures})
        if self.out:
            saved = {"setting": self.setting, "errors": self.errors, "results": self.results}
            self.out.write_text(json.dumps(saved, indent=1), encoding="utf-8")

    def _measure(self, implementation: Implementation, case: Case, timeout: float) -> Measurement:
        run = measure_call(implementation.prepare, case.job, case.warm_up, timeout, self.memory_cap)
        log_progress(
            f"  {implementation.library + ' ' + implementation.algorithm:30}{format_cost(run)}"
        )
        return run
