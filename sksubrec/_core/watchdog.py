"""Stop a worker process whose parent was killed."""

import multiprocessing
import os
import threading
import time

_POLL_INTERVAL_SECONDS = 0.5


def start_parent_watchdog() -> None:
    """In a loky worker, exit once the parent process has died. In any other process, do nothing.

    An orphaned worker otherwise keeps its memory for minutes, or forever if it is blocked on
    sending a result. joblib's resource tracker deletes the memmaps when the last worker exits.
    """
    parent = multiprocessing.parent_process()
    is_loky_worker = type(multiprocessing.current_process()).__name__ == "LokyProcess"
    # Only POSIX changes the parent id of an orphan.
    if parent is not None and is_loky_worker and os.name == "posix":
        threading.Thread(
            target=_exit_when_orphaned, args=(parent.pid,), name="parent-watchdog", daemon=True
        ).start()


def _exit_when_orphaned(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(_POLL_INTERVAL_SECONDS)
    os._exit(1)
