"""A terminated process leaves no worker and no temporary file."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from sksubrec.cli import _commands, main

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

# A command whose two workers block on a memory-mapped array, beside a temporary directory.
BLOCKING_COMMAND = """
import signal, tempfile, time, numpy
from pathlib import Path
from sksubrec._core.parallel import map_batches
from sksubrec.cli import _commands, main

def block(arrays):
    Path(f"started-{arrays[0][0]}").touch()
    time.sleep(100)

def run_blocking_tasks(options):
    arrays = [numpy.full(10**6, index) for index in range(2)]
    with tempfile.TemporaryDirectory(prefix="sksubrec-"):
        list(map_batches(block, arrays, 1, title="", n_jobs=2, verbose=False, prefer="processes"))

signal.signal(signal.SIGTERM, signal.SIG_DFL)
_commands.demo = run_blocking_tasks
main(["demo"])
"""


def wait_until(condition, timeout):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_signal_leaves_no_worker_or_memmap(tmp_path, name):
    directories = dict.fromkeys(["TMPDIR", "JOBLIB_TEMP_FOLDER"], str(tmp_path))
    command = [sys.executable, "-c", BLOCKING_COMMAND]
    parent = psutil.Popen(
        command, cwd=tmp_path, env=os.environ | directories, stderr=subprocess.DEVNULL
    )
    children = []
    try:
        wait_until(lambda: len(list(tmp_path.glob("started-*"))) == 2, timeout=90)
        children = parent.children(recursive=True)
        assert list(tmp_path.glob("joblib_memmapping*/*"))
        parent.send_signal(signal.Signals[name])
        assert parent.wait(30) == {"SIGTERM": 143, "SIGKILL": -9}[name]
        wait_until(lambda: not any(map(is_alive, children)), timeout=30)
    finally:
        for process in filter(is_alive, [parent, *children]):
            process.kill()
    assert not list(tmp_path.glob("joblib_memmapping*"))
    assert name == "SIGKILL" or not list(tmp_path.glob("sksubrec-*"))


@pytest.fixture(params=["SIGTERM", "SIGHUP"])
def signal_number(request):
    number = signal.Signals[request.param]
    original = signal.signal(number, signal.SIG_DFL)
    yield number
    signal.signal(number, original)


def test_repeated_signal_does_not_abort_cleanup(signal_number, monkeypatch, capsys):
    cleanups = []

    def raise_twice(options):
        assert callable(signal.getsignal(signal_number))
        try:
            signal.raise_signal(signal_number)
        finally:
            signal.raise_signal(signal_number)
            cleanups.append("done")

    monkeypatch.setattr(_commands, "demo", raise_twice)
    with pytest.raises(SystemExit, match=str(128 + signal_number)):
        main(["demo"])
    assert cleanups == ["done"]
    assert capsys.readouterr().err == f"sksubrec: terminated by {signal_number.name}.\n"
    assert signal.getsignal(signal_number) is signal.SIG_DFL


def test_handlers_stay_unchanged_off_the_main_thread_and_under_nohup(signal_number, monkeypatch):
    handlers = []
    monkeypatch.setattr(
        _commands, "demo", lambda _: handlers.append(signal.getsignal(signal_number))
    )
    with ThreadPoolExecutor(1) as executor:
        executor.submit(main, ["demo"]).result()
    signal.signal(signal_number, signal.SIG_IGN)
    main(["demo"])
    assert handlers == [signal.SIG_DFL, signal.SIG_IGN]
    assert signal.getsignal(signal_number) is signal.SIG_IGN
