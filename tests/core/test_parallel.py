import os
import threading

import pytest
from joblib import Parallel, delayed
from threadpoolctl import threadpool_info, threadpool_limits

from sksubrec._core.parallel import TASK_SIZE, map_photos


def run(work, n_items, n_jobs=None, prefer="threads", verbose=False):
    options = {"n_jobs": n_jobs, "prefer": prefer, "verbose": verbose}
    return list(map_photos(work, range(n_items), title="Working", **options))


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("n_jobs", [None, 2, -1])
@pytest.mark.parametrize("n_items", [0, 1, TASK_SIZE, 3 * TASK_SIZE + 1])
def test_every_item_gives_one_result_in_order(n_items, n_jobs):
    assert run(lambda item: -item, n_items, n_jobs) == [-item for item in range(n_items)]


def test_order_holds_when_a_later_task_finishes_first():
    last_is_done, n_items = threading.Event(), 2 * TASK_SIZE

    def work(item):
        if item == n_items - 1:
            last_is_done.set()
        assert item > 0 or last_is_done.wait(60)
        return item

    assert run(work, n_items, n_jobs=2) == list(range(n_items))


def test_only_jobs_of_several_tasks_go_to_worker_processes():
    assert set(run(lambda _: os.getpid(), TASK_SIZE, 2, "processes")) == {os.getpid()}
    assert os.getpid() not in run(lambda _: os.getpid(), 2 * TASK_SIZE, 2, "processes")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_work_gets_one_blas_thread_and_the_caller_keeps_its_own(n_jobs):
    with threadpool_limits(2):
        before = blas_threads()
        assert all(threads <= {1} for threads in run(blas_threads, TASK_SIZE + 1, n_jobs))
        assert blas_threads() == before
        with pytest.raises(ZeroDivisionError):
            run(lambda item: 1 / item, TASK_SIZE + 1, n_jobs)
        assert blas_threads() == before


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_a_worker_of_a_search_starts_no_workers_of_its_own(backend):
    def runs_in_one_thread():
        options = {"title": "", "n_jobs": 2, "prefer": "threads", "verbose": False}
        threads = map_photos(lambda _: threading.get_ident(), range(4 * TASK_SIZE), **options)
        return set(threads) == {threading.get_ident()}

    assert not runs_in_one_thread()
    assert all(Parallel(2, backend=backend)(delayed(runs_in_one_thread)() for _ in range(2)))


def test_bar_counts_photos_under_its_title(capsys):
    run(str, 19, verbose=True)
    last = capsys.readouterr().err.splitlines()[-1]
    assert "Working" in last
    assert "19/19" in last
