import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import movierec as mr
from movierec.core import jit, subtree_search
from movierec.core.counting import counters

# Which code a test runs must not depend on the tests before it.
jit.forced_choice = True

# No deadline: the first example may have to compile a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Return the directory of public data sets that may not be redistributed."""
    directory = os.environ.get("MOVIEREC_TEST_DATA")
    if not directory:
        pytest.skip("MOVIEREC_TEST_DATA does not name the directory of public test data")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def sample():
    return mr.load()


@pytest.fixture(params=["numpy", "bitsets", "rows"], scope="module")
def each_counter(request):
    """Force one counter, with blocks so small that every boundary is exercised."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jit, "forced_choice", request.param != "numpy")
        patch.setattr(counters, "MAX_CELLS_PER_ITEM", 10**9 if request.param == "bitsets" else 0)
        patch.setattr(counters.Counter, "block_cycles", 20_000)
        patch.setattr(subtree_search, "MAX_CALL_WORK", 20_000)
        patch.setattr(subtree_search, "CALL_RECORDS", 1000)
        yield


@pytest.fixture(params=["uncompiled", "compiled"])
def each_path(request, monkeypatch):
    """Run a test with the numpy or interpreted code, and again with the kernels."""
    monkeypatch.setattr(jit, "forced_choice", request.param == "compiled")
