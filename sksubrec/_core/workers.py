"""Maps over local or Dask worker processes that survive an input that crashes its worker."""

import os
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from joblib import parallel_config
from joblib.externals.loky.process_executor import ShutdownExecutorError
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

_POLL_INTERVAL_SECONDS = 5.0
# Long enough for a cluster to restart its workers.
_NO_WORKER_TIMEOUT_SECONDS = 120.0


class WorkerCrashError(OSError):
    """An input repeatedly terminated the worker process that ran it."""


def _make_crash_error(items: Sequence[Any]) -> WorkerCrashError:
    return WorkerCrashError(
        f"A worker process crashed repeatedly on {' or '.join(map(_get_item_name, items))}. The "
        "image may be damaged or too large for the available memory. Remove it, or resize it."
    )


def _get_item_name(item: Any) -> str:
    """Return the name of a path or of an object with a `name`, alone or first in a tuple."""
    item = item[0] if isinstance(item, tuple) else item
    if isinstance(item, str | os.PathLike):
        return str(os.fspath(item))
    return str(getattr(item, "name", "an image"))


class LocalPool[T, R]:
    """Runs `func`, which returns one result per item, on the workers of the joblib backend."""

    def __init__(
        self, func: Callable[[list[T]], list[R]], n_jobs: int | None, worker_count: int
    ) -> None:
        self._func, self._n_jobs, self._worker_count = func, n_jobs, worker_count
        self._parallel: Parallel | None = None
        self._stack = ExitStack()

    def close(self) -> None:
        """Release the workers. The next call starts a new `Parallel`."""
        self._parallel = None
        self._stack.close()

    def map_items(self, items: Sequence[T]) -> Iterator[R | WorkerCrashError]:
        """Yield each item's result in order, or an error if it crashes a worker on its own."""
        pending, has_crashed = deque(items), False
        while pending:
            # A crash aborts all running tasks, so only one-item tasks can locate its cause.
            tasks = [[item] for item in pending] if has_crashed else self._split_items([*pending])
            try:
                for results in self._run_tasks(tasks):
                    for result in results:
                        pending.popleft()
                        yield result
            except BrokenExecutor, ShutdownExecutorError:
                # The old Parallel may still have tasks, whose results would mix with the new ones.
                self.close()
                has_crashed = True
                if all(len(task) == 1 for task in tasks):
                    for _ in range(min(len(pending), 2 * self._worker_count)):
                        yield self._run_in_isolation(pending.popleft())

    def _split_items(self, items: list[T]) -> list[list[T]]:
        """Return tasks of decreasing size, so that the workers finish together."""
        tasks = []
        while items:
            size = -(-len(items) // (2 * self._worker_count))
            tasks.append(items[:size])
            items = items[size:]
        return tasks

    def _run_tasks(self, tasks: list[list[T]]) -> Iterator[list[R]]:
        if self._parallel is None:
            # One context for all calls, so that large arrays are memory-mapped only once.
            return_as = "generator" if get_active_backend()[0].supports_return_generator else "list"
            parallel = Parallel(self._n_jobs, batch_size=1, return_as=return_as)
            self._parallel = self._stack.enter_context(parallel)
        return iter(self._parallel(delayed(self._func)(task) for task in tasks))

    def _run_in_isolation(self, item: T) -> R | WorkerCrashError:
        # Workers that crash without any item raise here, so that no item is blamed.
        list(self._run_tasks([[]]))
        try:
            ((result,),) = self._run_tasks([[item]])
        except BrokenExecutor:
            self.close()
            return _make_crash_error([item])
        return result


def uses_dask(n_jobs: int | None) -> bool:
    """Return whether the active joblib backend sends work with `n_jobs` to a Dask cluster."""
    backend, default_n_jobs = get_active_backend()
    is_parallel = (default_n_jobs if n_jobs is None else n_jobs) != 1
    return hasattr(backend, "client") and not backend.nesting_level and is_parallel


class DaskPool[T, R]:
    """Runs `func` on the Dask cluster of the active joblib backend.

    It uses the client directly: joblib's backend waits forever for a task that the scheduler has
    marked as failed, and cannot cancel tasks.
    """

    def __init__(self, func: Callable[[Sequence[T]], R]) -> None:
        self._backend = get_active_backend()[0]
        # The result of a task is sent once and is recomputed if its worker dies, unlike
        # scattered data.
        self._shared_func = self._submit(lambda: func)

    def map_tasks(self, tasks: Sequence[Sequence[T]]) -> Iterator[R | WorkerCrashError]:
        """Yield `func(task)` for each task in order, or an error if it crashes its workers."""
        futures = deque(map(self._submit_task, tasks))
        try:
            for task_index, task in enumerate(tasks):
                result = self._get_result(futures.popleft(), task)
                if isinstance(result, WorkerCrashError):
                    remaining_tasks = tasks[task_index:]
                    results: list[R | WorkerCrashError] = [result]
                    results += [self._get_result(futures.popleft(), t) for t in remaining_tasks[1:]]
                    yield from self._retry_crashed_tasks(remaining_tasks, results)
                    return
                yield result
        finally:
            # Dask cancels a task when its future is released.
            futures.clear()

    def _retry_crashed_tasks(
        self, tasks: Sequence[Sequence[T]], results: list[R | WorkerCrashError]
    ) -> list[R | WorkerCrashError]:
        """Retry the failed tasks one at a time: the scheduler blames all tasks of a dead worker."""
        if isinstance(self._get_result(self._submit_task([]), []), WorkerCrashError):
            raise OSError("The Dask workers crash when they load the model. Check their logs.")

        def retry_task(index: int) -> bool:
            results[index] = self._get_result(self._submit_task(tasks[index]), tasks[index])
            return not isinstance(results[index], WorkerCrashError)

        first, *others = (i for i, each in enumerate(results) if isinstance(each, WorkerCrashError))
        # If all others succeed, the first is the cause, and a retry would only kill more workers.
        if sum(map(retry_task, others)) < len(others):
            retry_task(first)
        return results

    def _submit_task(self, task: Sequence[T]) -> Any:
        # Inside a partial, Dask does not search the items for keys and futures.
        return self._submit(partial(_run_dask_task, task, get_config()), self._shared_func)

    def _submit(self, func: Callable[..., Any], *args: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            options = {**self._backend.submit_kwargs, "pure": False}
            return self._backend.client.submit(func, *args, **options)

    def _get_result(self, future: Any, task: Sequence[T]) -> R | WorkerCrashError:
        from distributed import KilledWorker

        # Inside a worker, this context frees the thread for the awaited tasks.
        with self._backend.retrieval_context():
            self._wait_until_done(future)
        try:
            result: R = future.result()
        except KilledWorker:
            return _make_crash_error(task)
        return result

    def _wait_until_done(self, future: Any) -> None:
        deadline = time.monotonic() + _NO_WORKER_TIMEOUT_SECONDS
        while True:
            with suppress(TimeoutError):
                future.exception(timeout=_POLL_INTERVAL_SECONDS)
                return
            if self._backend.client.nthreads():
                deadline = time.monotonic() + _NO_WORKER_TIMEOUT_SECONDS
            elif time.monotonic() > deadline:
                raise OSError(
                    f"The Dask cluster has had no worker for {_NO_WORKER_TIMEOUT_SECONDS:g} "
                    "seconds. Start one, and run again."
                )


def _run_dask_task[T, R](
    task: Sequence[T], sklearn_config: dict[str, Any], func: Callable[[Sequence[T]], R]
) -> R | None:
    """Return `func(task)`. An empty task only shows that the worker can load `func`."""
    with config_context(**sklearn_config), parallel_config(backend="sequential"):
        return func(task) if len(task) else None
