"""Running on a Dask cluster, through joblib's backend."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config
from joblib.parallel import get_active_backend

import sksubrec
from sksubrec._core.decoding import PathLike


@contextmanager
def dask_cluster(
    address: str, *, shared: Iterable[PathLike] = (), timeout: float = 30
) -> Iterator[Any]:
    """Send the work for processes in this block to a Dask cluster, unless `n_jobs` is 1.

    This is ``joblib.parallel_config(backend="dask")``, after a check that the workers can do the
    work. Dask's workers run any code that a client sends, so keep the cluster on a trusted network.

    Parameters
    ----------
    address : str
        The scheduler's, such as "tcp://scheduler:8786".
    shared : iterable of path, default=()
        Files and folders that every worker must see at the same absolute paths.
    timeout : float, default=30
        Seconds to wait for the scheduler, and for its first worker.

    Yields
    ------
    distributed.Client
        It is closed at the end of the block.

    Examples
    --------
    >>> from sksubrec import workflow
    >>> model = workflow.load_model("model.joblib")  # doctest: +SKIP
    >>> with workflow.dask_cluster("tcp://scheduler:8786", shared=["/data"]):  # doctest: +SKIP
    ...     workflow.predict(model, "/data/photos", "/data/out", n_jobs=-1)
    """
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(
            'Dask is not installed. Run pip install "dask[distributed]".', name="distributed"
        ) from error
    try:
        client = Client(address, timeout=timeout)
    except (OSError, ValueError) as error:
        raise OSError(
            f"No Dask scheduler answers at {address} ({error}). Check the address."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout)
        except TimeoutError as error:
            raise OSError(f"The Dask scheduler at {address} has no worker. Start one.") from error
        _check_workers(client, [os.path.abspath(path) for path in shared if os.path.exists(path)])
        with parallel_config(backend="dask", client=client):
            _propagate_task_errors(get_active_backend()[0])
            yield client


def _propagate_task_errors(backend: Any) -> None:
    """Make a scikit-learn search on `backend` raise if the scheduler marks a task as failed.

    joblib's Dask backend sets that error on the task's future, but never calls the completion
    callback for which `Parallel` waits.
    """
    submit = backend.submit

    def submit_with_error_callback(func: Any, callback: Callable[[Any], object]) -> Future[Any]:
        def report_error(future: Future[Any]) -> None:
            if error := future.exception():
                callback(OSError(f"A Dask task failed: {error}"))

        future: Future[Any] = submit(func, callback)
        future.add_done_callback(report_error)
        return future

    backend.submit = submit_with_error_callback


def _check_workers(client: Any, paths: list[str]) -> None:
    # Defined here, so that it is sent as code to a worker that may lack this package.
    def survey() -> tuple[str | None, list[str]]:
        missing = [path for path in paths if not os.path.exists(path)]
        try:
            import sksubrec as installed
        except ImportError:
            return None, missing
        return installed.__version__, missing

    for worker, (version, missing) in client.run(survey).items():
        if version != sksubrec.__version__:
            has = f"sksubrec {version}" if version else "no sksubrec"
            raise ValueError(
                f"The worker {worker} has {has}. Install {sksubrec.__version__} there."
            )
        if missing:
            raise ValueError(
                f"The worker {worker} cannot see {missing[0]}. Use a disk that every machine "
                "mounts at the same path."
            )
