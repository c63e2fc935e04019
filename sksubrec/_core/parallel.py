"""One function over many photos: in order, in parallel, with a progress bar."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Literal

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from sksubrec._core.watchdog import start_parent_watchdog
from sksubrec._core.workers import DaskPool, WorkerCrashError, uses_dask

# A task is a second or so of work: long enough to hide its dispatch. A job of one task runs in
# the calling process, so that a few photos pay no worker start-up.
TASK_SIZE = 8
_LOG_SECONDS = 10

# glibc hands freed blocks back to the system until it has seen a larger one freed. Without this,
# a fresh worker spends a twentieth of its time faulting each photo's temporaries in again.
np.empty(30_000_000, np.uint8)
# On import, so that the workers of a scikit-learn search are covered too.
start_parent_watchdog()


def progress_bar(title: str, total: int | None, verbose: bool | None) -> tqdm:
    """A bar over photos. With `verbose=None` it shows only on a terminal, for long work."""
    if verbose is None:
        return tqdm(desc=title, total=total, unit="photo", disable=None, delay=2, leave=False)
    # A log file keeps every state of the bar. A notebook, which is no terminal either, does not.
    logged = sys.stderr is sys.__stderr__ and sys.stderr is not None and not sys.stderr.isatty()
    interval = _LOG_SECONDS if logged else 0.1
    return tqdm(desc=title, total=total, unit="photo", disable=not verbose, mininterval=interval)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager:
    """A photo's products gain nothing from threads, and must round alike for every n_jobs."""
    return _thread_pools().limit(limits=1, user_api="blas")


def count_workers(n_jobs: int | None) -> int:
    """As joblib counts them, but 1 inside a worker of a search, which has the cores already."""
    backend, _ = get_active_backend()
    return 1 if backend.nesting_level else effective_n_jobs(n_jobs)


def map_batches[T, R](
    work: Callable[[Sequence[T]], R],
    items: Sequence[T],
    size: int,
    *,
    title: str,
    n_jobs: int | None,
    verbose: bool | None,
    prefer: Literal["processes", "threads"],
) -> Iterator[R]:
    """Yield `work(batch)` for each run of `size` items, in order. Consume it to its end."""
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning. Use 1 for no workers, or -1 for one a core.")
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    results: Iterable[R | WorkerCrashError] = map(work, batches)
    # Threads share this process's limit, so it is set once round all of them.
    with one_blas_thread(), progress_bar(title, len(items), verbose) as bar:
        # Work for threads reads much of this process's memory, so it stays off a cluster.
        if len(batches) > 1 and prefer == "processes" and uses_dask(n_jobs):
            results = DaskPool(partial(_run_task, work)).map_tasks(batches)
        elif len(batches) > 1 and count_workers(n_jobs) > 1:
            require = "sharedmem" if prefer == "threads" else None
            parallel = Parallel(n_jobs, return_as="generator", prefer=prefer, require=require)
            results = parallel(delayed(_run_task)(work, batch) for batch in batches)
        for batch, result in zip(batches, results, strict=True):
            if isinstance(result, WorkerCrashError):
                raise result
            bar.update(len(batch))
            yield result


def map_photos[T, R](
    work: Callable[[T], R],
    items: Sequence[T],
    *,
    title: str,
    n_jobs: int | None,
    verbose: bool | None,
    prefer: Literal["processes", "threads"] = "processes",
) -> Iterator[R]:
    """Yield `work(item)` for each item, in order. Consume the iterator to its end."""
    each = partial(apply_each, work)
    for results in map_batches(
        each, items, TASK_SIZE, title=title, n_jobs=n_jobs, verbose=verbose, prefer=prefer
    ):
        yield from results


def apply_each[T, R](work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Turn `work` on one item into work on a batch."""
    return [work(item) for item in items]


def _run_task[T, R](work: Callable[[Sequence[T]], R], batch: Sequence[T]) -> R:
    with one_blas_thread():
        return work(batch)
