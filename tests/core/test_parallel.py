import gc
import itertools
import threading
import weakref
from types import SimpleNamespace

import pytest

from movierec.core import parallel


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(parallel, "get_thread_count", lambda: 2)


def test_nested_maps_keep_their_order_without_deadlock():
    def multiply_range(n):
        return parallel.map_in_threads(lambda k: n * k, range(n))

    expected = [[n * k for k in range(n)] for n in range(40)]
    assert parallel.map_in_threads(multiply_range, range(40)) == expected


def test_tasks_run_concurrently():
    barrier = threading.Barrier(2)
    assert sorted(parallel.map_in_threads(lambda _: barrier.wait(30), range(2))) == [0, 1]


def test_first_error_in_task_order_is_raised():
    second_failed = threading.Event()

    def fail(task):
        second_failed.set() if task else second_failed.wait(30)
        raise ValueError(task)

    with pytest.raises(ValueError, match="0"):
        parallel.map_in_threads(fail, range(2))


def test_stream_reads_a_bounded_number_of_tasks_ahead():
    tasks = itertools.count()
    results = parallel.stream_in_threads(str, tasks, buffer_size=3)
    assert list(itertools.islice(results, 5)) == list("01234")
    assert next(tasks) <= 5 + 3


def test_an_error_cancels_the_tasks_that_have_not_started():
    started = []

    def fail(task):
        started.append(task)
        raise ValueError(task)

    with pytest.raises(ValueError, match="0"):
        parallel.map_in_threads(fail, range(100))
    assert len(started) <= 2


def test_ctrl_c_while_threads_start_cancels_the_tasks(monkeypatch):
    workers, started = [], []

    def submit_and_interrupt(worker):
        workers.append(worker)
        raise KeyboardInterrupt

    pool = SimpleNamespace(submit=submit_and_interrupt)
    monkeypatch.setattr(parallel, "_get_thread_pool", lambda *_: pool)
    with pytest.raises(KeyboardInterrupt):
        parallel.map_in_threads(started.append, range(100))
    workers[0]()
    assert started == []


def test_an_error_frees_the_results_without_garbage_collection(monkeypatch):
    monkeypatch.setattr(parallel, "get_thread_count", lambda: 1)
    live_results = weakref.WeakSet()

    def fail_second_task(task):
        if task:
            raise ValueError(task)
        live_results.add(result := threading.Event())
        return result

    gc.disable()
    try:
        with pytest.raises(ValueError, match="1"):
            parallel.map_in_threads(fail_second_task, range(2))
        assert not live_results
    finally:
        gc.enable()
