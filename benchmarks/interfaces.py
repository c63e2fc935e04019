"""Time every public function, method and command on an input and on one ten times larger.

The inputs are generated, and the times are of the processor, on one thread. It fails if a public
name has no row, or if a row grows clearly faster than its job needs. It needs all the extras.
"""

import argparse
import inspect
import os
import resource
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import matplotlib
import psutil
from _interface_rows import ROWS, Row
from _protocol import print_table
from _timing import format_time
from threadpoolctl import threadpool_limits

import sksubrec
from sksubrec import datasets, features, metrics, plot, segmentation, submodular, workflow
from sksubrec.cli._arguments import COMMANDS

# Classes that only hold what they are given, and methods that take no input that grows.
EXEMPT_CLASSES = {"FoundObject", "Recognition", "Sample", "Tally"}
EXEMPT_METHODS = {
    *("get_params", "set_params", "set_output", "get_feature_names_out"),
    *("get_metadata_routing", "set_fit_request", "set_score_request"),
    *("take", "with_members"),
}
# A larger input outgrows the processor's caches, so growth up to this factor more is no fault.
SLACK = 2.5
# A call is repeated until it has had this many runs or seconds, by each of the two rules. The first
# touch of fresh memory can take ten times as long as the work.
_ENOUGH = ((20, 0.2), (3, 1.0))
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

Cost = tuple[float, int | None]


def public_names() -> Iterator[str]:
    """Every function, method and command that needs a row."""
    yield from (f"sksubrec {name}" for name in COMMANDS)
    for module in (sksubrec, datasets, features, metrics, plot, segmentation, submodular, workflow):
        for name in module.__all__:
            value = getattr(module, name)
            if not inspect.isclass(value):
                yield from [name] * callable(value)
            elif name not in EXEMPT_CLASSES:
                methods = {m for m, _ in inspect.getmembers(value, callable) if m[0] != "_"}
                # What a public base class defines is timed there.
                for base in value.__mro__[1:]:
                    if base.__name__ in module.__all__:
                        methods -= vars(base).keys() - vars(value).keys()
                yield from (f"{name}.{method}" for method in methods - EXEMPT_METHODS)


def untimed_names(rows: list[Row]) -> list[str]:
    return sorted(set(public_names()) - {name for row in rows for name in row.covered()})


def measure_call(call: Callable[[], Any], with_memory: bool, warm_up: bool) -> Cost:
    """The least time of some runs, and the most bytes that Python and NumPy hold during one."""
    times: list[float] = []
    # Set at each call, since a library that is loaded late brings its own threads.
    with threadpool_limits(1):
        while len(times) <= warm_up or any(len(times) < n and sum(times) < s for n, s in _ENOUGH):
            start = time.process_time()
            call()
            times.append(time.process_time() - start)
        if not with_memory:
            return min(times), None
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return min(times), peak


def measure_command(words: list[Any], with_memory: bool) -> Cost:
    """The time of one run, and the most bytes that its process holds."""
    before, peak = resource.getrusage(resource.RUSAGE_CHILDREN), 0
    command, quiet = list(map(str, words)), subprocess.DEVNULL
    with psutil.Popen(command, stdout=quiet, env=os.environ | _ONE_THREAD) as process:
        # The system's own peak for a child includes that of the process that started it.
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return seconds, peak if with_memory else None


def measure(row: Row) -> list[Cost]:
    costs, with_memory = [], row.memory_power is not None
    for size in [row.size, 10 * row.size] if row.size else [None]:
        with threadpool_limits(1):
            job = row.prepare(size)
        if callable(job):
            costs.append(measure_call(job, with_memory, warm_up=not costs))
        else:
            costs.append(measure_command(job, with_memory))
    return costs


def faults(row: Row, costs: list[Cost]) -> Iterator[str]:
    """What grew faster than the row's job needs."""
    powers = {"time": row.power, "memory": row.memory_power}
    for (kind, power), values in zip(powers.items(), zip(*costs, strict=True), strict=True):
        if power is not None and values[-1] > values[0] * 10**power * SLACK:
            yield f"{row.names}: {kind} grew {values[-1] / values[0]:.0f} times, not {10**power}."


def cells(row: Row, costs: list[Cost]) -> list[str]:
    names, bracket, remark = row.names.partition(" (")
    times, peaks = zip(*costs, strict=True)
    growth = ["", ""]
    if row.size:
        growth = [format_time(times[1]), f"{times[1] / times[0]:.1f}" + " (n²)" * (row.power == 2)]
    return [
        f"`{names}`{bracket}{remark}",
        f"{row.size:,} {row.unit}" if row.size else "",
        format_time(times[0]),
        *growth,
        ", ".join(f"{peak / 1e6:,.{int(peak < 1e7)}f}" for peak in peaks if peak is not None),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="TEXT", help="the rows whose names hold one")
    texts = parser.parse_args().only or [""]
    rows = [row for row in ROWS if any(text in row.names for text in texts)]
    if not rows:
        parser.error(f"no row's name holds {' or '.join(texts)}")
    if missing := untimed_names(ROWS):
        sys.exit(f"No row times {', '.join(missing)}. Add one to _interface_rows.py.")

    matplotlib.use("agg")
    table, found = [], []
    for row in rows:
        costs = measure(row)
        table.append(cells(row, costs))
        found += faults(row, costs)
        print(*table[-1], sep=" | ", file=sys.stderr, flush=True)
    print_table(["call", "input", "time", "at 10 times", "ratio", "peak MB"], table)
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
