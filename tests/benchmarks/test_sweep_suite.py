import numpy as np
import pandas as pd
import pytest

from benchmarks.suites import sweep


def test_a_small_sample_estimates_the_total_time_of_skewed_runs():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"work": rng.lognormal(10, 2, 2400).clip(max=1e7)})
    runs["seconds"] = runs["work"] ** 0.8 * rng.uniform(0.7, 1.3, len(runs))
    timed = sweep.sample_runs(runs, sweep.SAMPLED_WORK)
    assert timed["work"].sum() < 0.06 * runs["work"].sum()
    assert sweep.estimate_total_seconds(timed, runs["work"].sum()) == pytest.approx(
        runs["seconds"].sum(), 0.2
    )
