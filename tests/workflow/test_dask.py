"""A real cluster of two worker processes, on loopback."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import psutil
import pytest
from distributed import Client, LocalCluster
from joblib import Parallel, delayed, parallel_config
from numpy.testing import assert_allclose, assert_equal

import sksubrec
from sksubrec import recognize, workflow
from sksubrec._core import workers
from sksubrec._core.parallel import TASK_SIZE, map_photos
from sksubrec.cli import main

LOCAL = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    # With the default of 3, a crashing task restarts twice as many workers.
    "scheduler_kwargs": {
        "dashboard": False,
        "dashboard_address": "127.0.0.1:0",
        "allowed_failures": 1,
    },
}


@pytest.fixture(scope="module")
def cluster():
    # By default, LocalCluster closes a worker that is still restarting 15 seconds after a crash.
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **LOCAL) as cluster,
    ):
        yield cluster


@pytest.fixture
def watcher(cluster):
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        yield client


def n_tasks(watcher):
    return sum(watcher.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_fit_and_recognize_give_what_they_give_here(cluster, watcher, make_model, fitted, scenes):
    def summary(model):
        return [
            (found.label, found.scores, found.mask) for found in recognize(model, scenes.X_test)
        ]

    counts = [n_tasks(watcher)]
    with workflow.dask_cluster(cluster.scheduler_address):
        model = make_model(propose__memory=None).fit(scenes.X, scenes.y)
        counts.append(n_tasks(watcher))
        found = summary(model)
        counts.append(n_tasks(watcher))
    assert counts[0] < counts[1] < counts[2]
    assert_equal(found, summary(fitted))


def test_evaluation_gives_what_it_gives_here(cluster, model, testing):
    with workflow.dask_cluster(cluster.scheduler_address):
        there = workflow.evaluate(model, testing.dataset)
    here = workflow.evaluate(model, testing.dataset)
    assert_allclose(there.answers.scores, here.answers.scores, rtol=0)
    assert str(there) == str(here)


def test_killing_the_worker_that_holds_the_model_changes_nothing(
    cluster, watcher, model, model_file, testing, tmp_path, snapshot
):
    for copy in range(4):
        shutil.copytree(testing.photos, tmp_path / "photos" / str(copy))
    workflow.predict(model, tmp_path / "photos", tmp_path / "here")
    line = ["predict", model_file, tmp_path / "photos", "-o", tmp_path / "there", "--dask"]
    pids = watcher.run(os.getpid)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(main, [*map(str, line), cluster.scheduler_address])
        while not any(tmp_path.glob("there/.sksubrec/staging-*/*")):
            assert not running.done(), running.result()
            time.sleep(0.005)
        (holders,) = (w for key, w in watcher.who_has().items() if str(key).startswith("lambda"))
        psutil.Process(pids[holders[0]]).kill()
        assert not (tmp_path / "there" / "predictions.csv").exists()
        running.result()
    assert snapshot(tmp_path / "there") == snapshot(tmp_path / "here")


def test_workers_of_another_version_are_refused(cluster, watcher, monkeypatch):
    monkeypatch.setattr(sksubrec, "__version__", "99")
    with (
        pytest.raises(ValueError, match="Install 99"),
        workflow.dask_cluster(cluster.scheduler_address),
    ):
        pass


def test_workers_that_cannot_see_the_photos_are_refused(cluster, watcher, monkeypatch, tmp_path):
    # Only this process takes the folder to exist, as one on another machine would.
    monkeypatch.setattr(os.path, "exists", lambda path: True)
    opened = workflow.dask_cluster(cluster.scheduler_address, shared=[tmp_path / "photos"])
    with pytest.raises(ValueError, match=r"cannot see .*photos"), opened:
        pass


def test_a_scheduler_without_workers_or_gone_is_named():
    with LocalCluster(n_workers=0, **LOCAL) as empty:
        address = empty.scheduler_address
        with (
            pytest.raises(OSError, match="has no worker"),
            workflow.dask_cluster(address, timeout=2),
        ):
            pass
    with (
        pytest.raises(OSError, match="No Dask scheduler"),
        workflow.dask_cluster(address, timeout=0.2),
    ):
        pass


def test_cluster_without_workers_times_out(monkeypatch):
    monkeypatch.setattr(workers, "_POLL_INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr(workers, "_NO_WORKER_TIMEOUT_SECONDS", 0.1)
    with (
        LocalCluster(n_workers=0, **LOCAL) as empty,
        Client(empty),
        parallel_config(backend="dask"),
        pytest.raises(OSError, match="no worker for"),
    ):
        list(workers.DaskPool(len).map_tasks([[1]]))


def test_image_that_crashes_workers_gets_an_error_row(
    cluster, watcher, model, add_crashing_step, photos, read_table
):
    workflow.predict(model, photos, "expected")
    with workflow.dask_cluster(cluster.scheduler_address):
        tally = workflow.predict(add_crashing_step(model, "1.png"), photos, "out", n_jobs=-1)
    rows, expected_rows = read_table("out"), read_table("expected")
    assert tally.n_failed == 1
    assert rows.pop(1)["status"].startswith("error: A worker process crashed repeatedly on new/1")
    assert rows == [expected_rows[index] for index in (0, 2, 3)]


def test_task_that_crashes_workers_raises_in_fit_and_in_a_search(cluster, watcher):
    def exit_on_zero(item):
        return item or os._exit(1)

    options = {"title": "", "n_jobs": -1, "verbose": False}
    with workflow.dask_cluster(cluster.scheduler_address):
        with pytest.raises(workers.WorkerCrashError):
            list(map_photos(exit_on_zero, range(TASK_SIZE + 1), **options))
        watcher.wait_for_workers(2)
        with pytest.raises(OSError, match="workers died"):
            Parallel(-1)([delayed(exit_on_zero)(0)])
