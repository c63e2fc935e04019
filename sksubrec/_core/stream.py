"""One function over any number of photos, in order and in flat memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

from sksubrec._core.parallel import TASK_SIZE, count_workers, one_blas_thread
from sksubrec._core.workers import DaskPool, LocalPool, uses_dask

# Workers wait for each other at the end of a batch, so a batch gives each of them many photos.
_PHOTOS_A_WORKER = 128
_BYTES_A_BATCH = 2**28


def stream[T, R](
    work: Callable[[T], R],
    items: Iterable[T],
    n_jobs: int | None,
    detach: Callable[[T], tuple[T, int]] = lambda item: (item, 0),
    *,
    promptly: bool = False,
    always_use_workers: bool = False,
) -> Iterator[R | Exception]:
    """Yield `work(item)` for each item, or the OSError or ValueError that it raised.

    An item that repeatedly crashes its worker process yields a `WorkerCrashError`.

    `detach` makes an item safe to keep while later ones are read, and returns its size in bytes.

    With `promptly`, results come task by task while the workers go on, which suits a caller that
    takes them all. Otherwise the workers rest while it takes a batch, so it may stop at any point.

    A few items run in the calling process, which saves starting local workers, unless
    `always_use_workers` is True.
    """
    func, worker_count = partial(_each, work), count_workers(n_jobs)
    batches = filter(None, _batches(map(detach, items), _PHOTOS_A_WORKER * worker_count))
    if uses_dask(n_jobs):
        dask_pool = DaskPool(func)
        for batch in batches:
            outputs = dask_pool.map_tasks([[item] for item in batch])
            results = (each if isinstance(each, Exception) else each[0] for each in outputs)
            yield from results if promptly else list(results)
    elif worker_count == 1:
        for item in items:
            yield from func([item])
    else:
        with closing(LocalPool(func, n_jobs, worker_count)) as pool:
            for batch in batches:
                always_use_workers |= len(batch) > TASK_SIZE
                local_results = pool.map_items(batch) if always_use_workers else func(batch)
                yield from local_results if promptly else list(local_results)


def _batches[T](items: Iterator[tuple[T, int]], size: int) -> Iterator[list[T]]:
    """Read ahead. An error on the way is raised after the batch of the photos before it."""
    batch: list[T] = []
    n_bytes = 0
    try:
        for item, held in items:
            batch.append(item)
            n_bytes += held
            if len(batch) == size or n_bytes > _BYTES_A_BATCH:
                yield batch
                batch, n_bytes = [], 0
    except Exception:
        yield batch
        raise
    yield batch


def _each[T, R](work: Callable[[T], R], items: Sequence[T]) -> list[R | Exception]:
    """One at a time, so that a result never depends on its batch nor is lost with a bad photo."""
    results: list[R | Exception] = []
    with one_blas_thread():
        for item in items:
            try:
                results.append(work(item))
            except (OSError, ValueError) as error:
                results.append(error)
    return results
