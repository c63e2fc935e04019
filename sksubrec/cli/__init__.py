"""The ``sksubrec`` command."""

import signal
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from io import TextIOWrapper

from sksubrec.cli._arguments import make_parser
from sksubrec.cli._signals import TerminationInterrupt, interrupt_on_termination


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. A user's mistake ends in a message, not in a traceback."""
    parser = make_parser()
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, TextIOWrapper):
        # A name that the terminal cannot show is no reason to stop.
        sys.stdout.reconfigure(errors="backslashreplace")
    resume = " Run the same command again to resume." if options.command == "predict" else ""
    try:
        with interrupt_on_termination():
            # This takes a second, which --help need not wait for and Ctrl-C may fall into.
            from sksubrec.cli import _commands

            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                status = getattr(_commands, options.command)(options)
    except (ImportError, OSError, ValueError) as error:
        parser.exit(1, f"sksubrec: {error}\n")
    except BrokenExecutor, MemoryError:
        message = "memory ran out, or a worker was killed. Try fewer --jobs."
        parser.exit(1, f"sksubrec: {message}{resume}\n")
    except TerminationInterrupt as interrupt:
        name = signal.Signals(interrupt.signal_number).name
        parser.exit(128 + interrupt.signal_number, f"sksubrec: terminated by {name}.{resume}\n")
    except KeyboardInterrupt:
        parser.exit(128 + signal.SIGINT, f"sksubrec: interrupted.{resume}\n")
    if status:
        parser.exit(status)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"sksubrec: warning: {message}", file=sys.stderr)
