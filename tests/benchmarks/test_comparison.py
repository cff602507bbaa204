import pytest

from benchmarks.comparison import MOVIEREC, Case, CaseRunner, Implementation, Target
from benchmarks.measure import Measurement
from benchmarks.tables import format_comparison

TARGET = Target("peers", ("a", "b"), 10, stop_at=20, mean_ratio=20)


class FakeMeasurer:
    """Stands in for measuring: a case's job says how long item implementation would take."""

    def __init__(self):
        self.limits = {}

    def __call__(self, implementation, case, limit):
        key = implementation.library, implementation.algorithm
        self.limits[case.name, *key] = limit
        seconds, checksum = case.job[key], case.job.get("checksums", {}).get(key, (5, 9))
        if seconds > limit:
            return Measurement("stopped", limit)
        return Measurement("finished", seconds, seconds, 2_000_000, checksum)


def create_case(name, own_seconds, a1, a2, b, series="s", **more):
    job = {(MOVIEREC, ""): own_seconds, ("a", "1"): a1, ("a", "2"): a2, ("b", ""): b}
    implementations = [Implementation(*key, prepare=None) for key in job]
    return Case(name, job | more, None, implementations, [TARGET], series)


def test_the_fastest_algorithm_of_the_fastest_peer_counts():
    case_result = CaseRunner(FakeMeasurer(), 60).run(create_case("x", 1, 8, 4, 6))
    assert case_result.get_fastest_run("a")[0] == "2"
    assert case_result.compute_ratio(TARGET.peers) == (4, False)
    assert "4.00×, **missed**" in format_comparison([case_result], "Itemsets")


def test_a_stopped_peer_gives_a_lower_bound():
    case_result = CaseRunner(FakeMeasurer(), 60).run(create_case("x", 1, 99, 99, 99))
    assert case_result.compute_ratio(TARGET.peers) == (20, True)
    assert "> 20.0×, met" in format_comparison([case_result], "Itemsets")


def test_a_bound_under_the_target_is_neither_met_nor_missed():
    case_result = CaseRunner(FakeMeasurer(), 60).run(create_case("x", 10, 99, 99, 99))
    assert "> 6.00×, not shown" in format_comparison([case_result], "Itemsets")


def test_no_verdict_when_a_peer_did_not_run():
    complete = create_case("x", 1, 12, 12, 2)
    partial = Case("x", complete.job, None, complete.implementations[:-1], [TARGET])
    assert "12.0×, without b" in format_comparison(
        [CaseRunner(FakeMeasurer(), 60).run(partial)], "Itemsets"
    )


def test_the_geometric_mean_has_its_own_target():
    runner = CaseRunner(FakeMeasurer(), 60, full=True)
    case_results = [
        runner.run(create_case(name, 1, t, t, t)) for name, t in [("x", 10), ("y", 22.5)]
    ]
    assert "| Geometric mean | 15.0×, **missed** (target 20×) |" in format_comparison(
        case_results, ""
    )


@pytest.mark.parametrize(("full", "limit"), [(False, 4.45), (True, 60)])
def test_an_algorithm_stops_once_its_library_has_done_better(full, limit):
    clock = FakeMeasurer()
    CaseRunner(clock, 60, full).run(create_case("x", 1, 4, 50, 6))
    assert clock.limits["x", "a", "2"] == pytest.approx(limit)


def test_a_bound_is_carried_only_within_a_series_and_while_it_suffices():
    clock = FakeMeasurer()
    runner = CaseRunner(clock, 60)
    for name, own_seconds, series in [("1", 0.5, "s"), ("2", 2, "s"), ("3", 5, "s"), ("4", 5, "t")]:
        case_result = runner.run(create_case(name, own_seconds, 99, 99, 99, series))
    limits = {key[0]: limit for key, limit in clock.limits.items() if key[1] == "b"}
    assert limits == {"1": 10, "2": 60, "4": 60}
    assert case_result.compute_ratio(["b"]) == (12, True)


def test_unequal_results_and_a_timeout_of_movierec_are_errors():
    assert CaseRunner(FakeMeasurer(), 60).run(create_case("x", 1, 2, 2, 2)).list_errors() == []
    (error,) = (
        CaseRunner(FakeMeasurer(), 60)
        .run(create_case("x", 1, 2, 2, 2, checksums={("b", ""): (5, 8)}))
        .list_errors()
    )
    assert "results differ" in error
    (error,) = CaseRunner(FakeMeasurer(), 60).run(create_case("x", 99, 2, 2, 2)).list_errors()
    assert "movierec did not finish" in error


def test_a_target_times_the_output_that_it_names():
    job = {(MOVIEREC, "tree"): 1, (MOVIEREC, "tuples"): 4, ("a", ""): 8}
    implementations = [Implementation(*key, prepare=None) for key in job]
    target = Target("a", ("a",), 3, output="tuples")
    result = CaseRunner(FakeMeasurer(), 60).run(Case("x", job, None, implementations, [target]))
    assert "2.00×, **missed**" in format_comparison([result], "Itemsets")
