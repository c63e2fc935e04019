"""Clocks, and the rows of the speed table."""

import resource
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np

Call = Callable[[], Any]


def seconds(call: Call) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def race(pairs: Iterable[tuple[Call, Call]], repeats: int) -> tuple[float, float]:
    """The mean time of each side over `pairs`. They take turns, and each call's median counts."""
    times = [
        np.median([(seconds(ours), seconds(theirs)) for _ in range(repeats)], axis=0)
        for ours, theirs in pairs
    ]
    ours, theirs = np.mean(times, axis=0)
    return ours, theirs


def peak_gigabytes() -> float:
    """The most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def format_time(duration: float) -> str:
    """Seconds as text, to three significant digits."""
    value, unit = (duration, "s") if duration >= 1 else (1000 * duration, "ms")
    return f"{float(f'{value:.3g}'):,g} {unit}"


@dataclass(frozen=True)
class Row:
    """Our time and the other side's, with a least speed-up or a most slow-down to meet.

    `checks` maps each further finding to whether it is as required.
    """

    work: str
    against: str
    times: tuple[float, float]
    faster: float | None = None
    at_most: float | None = None
    checks: dict[str, bool] = field(default_factory=dict)

    @property
    def is_met(self) -> bool:
        ours, theirs = self.times
        return ours <= theirs * (self.at_most or 1 / self.faster) and all(self.checks.values())

    def cells(self) -> list[str]:
        ours, theirs = self.times
        if self.faster:
            result, target = f"{theirs / ours:.2f}x faster", f"{self.faster}x faster"
        else:
            result, target = f"{ours / theirs:.2f}x its time", f"at most {self.at_most}x"
        times = map(format_time, self.times)
        found = "; ".join([result, *self.checks])
        return [self.work, self.against, *times, found, target, "yes" if self.is_met else "NO"]


HEADER = ["work", "against", "ours", "other", "result", "target", "met"]
