"""Crash recovery of `stream`, with a simulated executor in place of slow process restarts."""

from concurrent.futures import BrokenExecutor

import pytest

from sksubrec._core.stream import stream
from sksubrec._core.workers import DaskPool, LocalPool, WorkerCrashError


def simulate_crashes(monkeypatch, is_fatal):
    """Like loky, lose the task before a crashing one too."""

    def run_tasks(pool, tasks):
        for index, task in enumerate(tasks):
            if any(map(is_fatal, tasks[index : index + 2])):
                raise BrokenExecutor
            yield pool._func(task)

    monkeypatch.setattr(LocalPool, "_run_tasks", run_tasks)


@pytest.mark.parametrize("fatal_items", [{"0"}, {"29"}, {"7", "8", "20"}])
def test_only_items_that_crash_a_worker_yield_errors(monkeypatch, fatal_items):
    simulate_crashes(monkeypatch, fatal_items.intersection)
    items = list(map(str, range(30)))
    for item, result in zip(items, stream(int, items, 2), strict=True):
        if item in fatal_items:
            assert isinstance(result, WorkerCrashError)
            assert f"on {item}." in str(result)
        else:
            assert result == int(item)


def test_workers_that_always_crash_raise_instead_of_blaming_items(monkeypatch):
    simulate_crashes(monkeypatch, lambda _: True)
    with pytest.raises(BrokenExecutor):
        next(stream(abs, range(30), 2, promptly=True))


@pytest.mark.parametrize(
    ("fatal_items", "expected_retries"), [("a", "bc"), ("b", "bca"), ("ac", "bca")]
)
def test_dask_retries_clear_the_tasks_that_shared_a_dead_worker(fatal_items, expected_retries):
    class SimulatedPool(DaskPool):
        def __init__(self):
            self.retries = ""

        def _submit_task(self, task):
            self.retries += "".join(task)

        def _get_result(self, future, task):
            return WorkerCrashError() if set(task) & set(fatal_items) else task

    pool = SimulatedPool()
    results = pool._retry_crashed_tasks(["a", "b", "c"], [WorkerCrashError()] * 3)
    assert pool.retries == expected_retries
    for item, result in zip("abc", results, strict=True):
        assert isinstance(result, WorkerCrashError) if item in fatal_items else result == item
