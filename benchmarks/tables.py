"""Formatting of measurements as Markdown."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from benchmarks.comparison import MOVIEREC, CaseResult, Target
from benchmarks.measure import Measurement

ABSENT = "–"


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def format_number(value: float) -> str:
    """Format with about three significant digits, without an exponent."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def format_duration(seconds: float) -> str:
    return f"{format_number(seconds * 1000)} ms" if seconds < 1 else f"{format_number(seconds)} s"


def format_size(memory: int | None) -> str:
    if memory is None:
        return ABSENT
    return "< 1 MB" if memory < 1e6 else f"{memory / 1e6:,.0f} MB"


def format_cost(run: Measurement) -> str:
    if run.finished:
        return f"{format_duration(run.seconds)}, {format_size(run.memory)}"
    return f"> {format_duration(run.seconds)}" if run.status == "stopped" else run.status


def format_ratio(ratio: float, bound: bool) -> str:
    return f"{'> ' if bound else ''}{format_number(ratio)}×"


def format_verdict(ratio: float, is_bound: bool, target: float | None) -> str:
    """Format `ratio`, and whether it meets `target` if there is one."""
    if target is None:
        return format_ratio(ratio, is_bound)
    word = "met" if ratio >= target else "not shown" if is_bound else "**missed**"
    return f"{format_ratio(ratio, is_bound)}, {word}"


def format_comparison(case_results: Sequence[CaseResult], count_label: str) -> str:
    """Format every library's cost, then the ratios against the targets."""
    if not case_results:
        return ""
    libraries = list(
        dict.fromkeys(name for case_result in case_results for name in case_result.runs)
    )
    costs = format_table(
        ["Case", count_label, *libraries],
        (
            [
                case_result.case.name,
                _format_count(case_result),
                *(_format_cell(case_result, name) for name in libraries),
            ]
            for case_result in case_results
        ),
    )
    targets = [
        target
        for target in dict.fromkeys(
            item for case_result in case_results for item in case_result.case.targets
        )
        if any(
            case_result.compute_ratio(target.peers, target.output) for case_result in case_results
        )
    ]
    return f"{costs}\n\n{_format_ratios(case_results, targets)}" if targets else costs


def _format_count(case_result: CaseResult) -> str:
    checksums = (case_result.get_fastest_run(library)[1].checksum for library in case_result.runs)
    return next((f"{checksum[0]:,}" for checksum in checksums if checksum), ABSENT)


def _format_cell(case_result: CaseResult, library: str) -> str:
    if library not in case_result.runs:
        return ABSENT
    algorithm, run = case_result.get_fastest_run(library)
    if library == MOVIEREC and len(runs := case_result.runs[MOVIEREC]) > 1:
        return "; ".join(f"{output} {format_cost(run)}" for output, run in runs.items())
    ratio = case_result.compute_ratio([library]) if library != MOVIEREC else None
    details = [format_ratio(*ratio) if ratio else "", algorithm if run.finished else ""]
    return (
        f"{format_cost(run)} ({'; '.join(filter(None, details))})"
        if any(details)
        else format_cost(run)
    )


def _format_ratios(case_results: Sequence[CaseResult], targets: Sequence[Target]) -> str:
    rows = [
        [
            case_result.case.name,
            *(_format_ratio(case_result, target) for target in targets),
            _find_minimum_memory(case_result),
        ]
        for case_result in case_results
    ]
    if len(case_results) > 1 and all(
        set(targets) <= set(item.case.targets) for item in case_results
    ):
        rows.append(
            ["Geometric mean", *(_format_mean(case_results, target) for target in targets), ""]
        )
    headers = [
        f"{f'{target.output} against' if target.output else 'Against'} {target.label} "
        f"(target {target.ratio:g}×)"
        for target in targets
    ]
    return format_table(["Case", *headers, "Lowest memory of those that finished"], rows)


def _format_ratio(case_result: CaseResult, target: Target) -> str:
    if not (ratio := case_result.compute_ratio(target.peers, target.output)):
        return ABSENT
    measured = {implementation.library for implementation in case_result.case.implementations}
    missing = [peer for peer in target.peers if peer not in measured]
    if missing:  # the absent peer might have been the fastest
        return f"{format_ratio(*ratio)}, without {', '.join(missing)}"
    return format_verdict(*ratio, target.ratio)


def _format_mean(case_results: Sequence[CaseResult], target: Target) -> str:
    ratios = [
        ratio
        for case_result in case_results
        if (ratio := case_result.compute_ratio(target.peers, target.output))
    ]
    mean = geometric_mean(value for value, _ in ratios), any(bound for _, bound in ratios)
    complete = all(set(target.peers) <= set(case_result.runs) for case_result in case_results)
    if target.mean_ratio and complete:
        return f"{format_verdict(*mean, target.mean_ratio)} (target {target.mean_ratio:g}×)"
    return format_ratio(*mean)


def _find_minimum_memory(case_result: CaseResult) -> str:
    """Search all finished runs, since a library's fastest algorithm may use more memory."""
    peaks = [
        (run.memory, library)
        for library, runs in case_result.runs.items()
        for run in runs.values()
        if run.memory is not None
    ]
    return min(peaks)[1] if peaks else ABSENT
