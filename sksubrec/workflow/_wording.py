"""Counts, lists and file names as messages and pages give them."""

import os
from collections.abc import Callable, Iterable, Sequence

_N_LISTED = 8


def count(number: int, noun: str) -> str:
    """Such as "1 photo" or "2,000 classes"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    rest = f" and {len(names) - _N_LISTED:,} more" if len(names) > _N_LISTED else ""
    return ", ".join(names[:_N_LISTED]) + rest


def shortener(names: Iterable[str]) -> Callable[[str], str]:
    """A function that gives one of these paths without the folders that all of them share."""
    folders = {os.path.dirname(name) for name in names if os.path.isabs(name)}
    if len({os.path.splitdrive(folder)[0] for folder in folders}) != 1:
        return str
    root = os.path.commonpath(list(folders))
    return lambda name: os.path.relpath(name, root) if os.path.isabs(name) else name
