"""Make SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that cleanup code runs."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TERMINATION_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class TerminationInterrupt(KeyboardInterrupt):
    """A termination signal arrived. Libraries clean up after it as after Ctrl-C."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


@contextmanager
def interrupt_on_termination() -> Iterator[None]:
    """Raise TerminationInterrupt on the first signal, and let no later one abort the cleanup.

    A signal that is ignored, as under nohup, or that the caller handles keeps its disposition. Only
    the main thread can install handlers, so this does nothing on any other.
    """
    is_interrupted = False

    def raise_interrupt(signal_number: int, _: object) -> None:
        nonlocal is_interrupted
        if not is_interrupted:
            is_interrupted = True
            raise TerminationInterrupt(signal_number)

    is_main_thread = threading.current_thread() is threading.main_thread()
    handled_signals = [
        number
        for number in _TERMINATION_SIGNALS
        if is_main_thread and signal.getsignal(number) is signal.SIG_DFL
    ]
    try:
        for number in handled_signals:
            signal.signal(number, raise_interrupt)
        yield
    finally:
        for number in handled_signals:
            signal.signal(number, signal.SIG_DFL)
