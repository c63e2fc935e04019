"""The `groups` argument: one name per image, from a sequence, a CSV file or a pattern."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from sksubrec._core.decoding import PathLike, is_path
from sksubrec._core.sample import Sample, photo_name
from sksubrec.workflow._wording import count, listed, shortener

type Groups = PathLike | Iterable[Any]
type _Parts = tuple[str, ...]

_DELIMITERS = ",;\t|"
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


def resolve_group_names(samples: Sequence[Sample], groups: Groups | None) -> list[str] | None:
    """Return each sample's group name. Raise `ValueError` if a sample has none."""
    if groups is None:
        return None
    if is_path(groups):
        if not all(is_path(sample.image) for sample in samples):
            raise ValueError(f"groups={groups!r} needs image paths. Pass one group per image.")
        paths, source = [os.path.abspath(str(sample.image)) for sample in samples], str(groups)
        if isinstance(groups, str) and not _is_table_path(groups):
            names, hint = _match_pattern(paths, groups), f"the pattern '{source}' does not match"
        else:
            names, hint = _read_table(paths, Path(source).expanduser()), f"{source} gives none for"
    elif isinstance(groups, Mapping) or not isinstance(groups, Iterable):
        raise TypeError(f"groups is a {type(groups).__name__}. Pass one group per image.")
    else:
        names, hint = [_format_name(group) for group in groups], "groups gives none for"
        if len(names) != len(samples):
            raise ValueError(
                f"groups has {len(names)} items; expected {len(samples)}, one per image."
            )
    if missing := [photo_name(samples[i], i) for i, name in enumerate(names) if not name]:
        raise ValueError(
            f"Every image needs a group, but {hint} {count(len(missing), 'image')}: "
            f"{listed(missing)}."
        )
    return names


def _format_name(group: Any) -> str:
    """Return "" for None, NaN and pandas' NA."""
    is_missing = group is None or (not isinstance(group, str) and str(group) in ("nan", "<NA>"))
    return "" if is_missing else str(group)


def _is_table_path(text: str) -> bool:
    return os.path.isfile(os.path.expanduser(text)) or text.lower().endswith(_TABLE_SUFFIXES)


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _normalize_name(name: str) -> str:
    """Remove differences of case and spacing, which would split a group."""
    return " ".join(name.casefold().split())


def _split_path(text: str) -> _Parts:
    return PurePosixPath(_normalize_text(text).replace("\\", "/")).parts


def _match_pattern(paths: list[str], pattern: str) -> list[str]:
    try:
        expression = re.compile(unicodedata.normalize("NFC", pattern))
    except re.PatternError as error:
        raise ValueError(
            f"groups='{pattern}' is neither a file nor a regular expression: {error}."
        ) from error
    # The directories above the dataset would otherwise give every image the same match.
    for candidates in (map(shortener(paths), paths), paths):
        matches = [expression.search(_normalize_text(Path(path).as_posix())) for path in candidates]
        if any(matches):
            break
    return [
        _normalize_name("/".join(filter(None, match.groups() or [match.group()]))) if match else ""
        for match in matches
    ]


class _PathIndex:
    """Finds the images to which a path in a table refers."""

    def __init__(self, paths: list[str]) -> None:
        self._by_suffix: defaultdict[_Parts, list[int]] = defaultdict(list)
        shorten = shortener(paths)
        self._by_relative_path = {_split_path(shorten(path)): i for i, path in enumerate(paths)}
        for index, parts in enumerate(map(_split_path, paths)):
            for start in range(len(parts)):
                self._by_suffix[parts[start:]].append(index)

    def find_images(self, text: str) -> list[int]:
        """Return the images whose path ends in `text`, or else the one with which `text` ends."""
        parts = _split_path(text)
        suffixes = (parts[start:] for start in range(len(parts)))
        moved = [
            self._by_relative_path[each] for each in suffixes if each in self._by_relative_path
        ]
        return self._by_suffix.get(parts) or moved[:1]

    def find_column(self, rows: list[list[str]]) -> tuple[int, int]:
        """Return the greatest number of images that one column names, and that column."""
        counts = Counter(
            column for row in rows for column, cell in enumerate(row) if self.find_images(cell)
        )
        return max(((number, column) for column, number in counts.items()), default=(0, 0))


def _read_table(paths: list[str], table_path: Path) -> list[str]:
    """Return each image's group, or "". Rows that name no image, such as titles, are ignored."""
    path_index = _PathIndex(paths)
    (match_count, path_column), rows = max(
        ((path_index.find_column(rows), rows) for rows in _parse_table(table_path)),
        # Unsplit, a row of "group,directory/image" also ends with the path of an image.
        key=lambda candidate: (candidate[0][0], max(map(len, candidate[1]), default=0)),
    )
    if not match_count:
        raise ValueError(f"{table_path} has no column of image paths, such as {paths[0]}.")
    width = max(map(len, rows))
    rows = [[*map(_normalize_text, row), *[""] * (width - len(row))] for row in rows]
    matches = [path_index.find_images(row[path_column]) for row in rows]
    group_column = _find_group_column(rows, matches, path_column, table_path)
    names = [""] * len(paths)
    for number, (row, indices) in enumerate(zip(rows, matches, strict=True), 1):
        if len(indices) > 1:
            raise ValueError(
                f"Row {number} of {table_path} names {row[path_column]}, which may be "
                f"{listed([paths[index] for index in indices])}. Add its directory."
            )
        if indices and (name := _normalize_name(row[group_column])):
            if (previous := names[indices[0]]) and previous != name:
                raise ValueError(
                    f"{table_path} puts {paths[indices[0]]} in the groups {previous!r} and, in row "
                    f"{number}, {name!r}. Keep one."
                )
            names[indices[0]] = name
    return names


def _parse_table(table_path: Path) -> Iterator[list[list[str]]]:
    """Yield the rows under each delimiter."""
    try:
        text = table_path.read_text(encoding="utf-8-sig")
        for delimiter in _DELIMITERS:
            yield list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
    except FileNotFoundError as error:
        raise FileNotFoundError(f"The groups file {table_path} does not exist.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"{table_path} is not a UTF-8 CSV file. Save it as CSV UTF-8.") from error


def _find_group_column(
    rows: list[list[str]], matches: list[list[int]], path_column: int, table_path: Path
) -> int:
    """Return the column with the header "group", or else the only one beside the paths."""
    first_row = next(index for index, indices in enumerate(matches) if indices)
    columns = {
        column
        for row, indices in zip(rows, matches, strict=True)
        for column, cell in enumerate(row)
        if indices and cell and column != path_column
    }
    if len(columns) > 1:
        columns = {c for c in columns for row in rows[:first_row] if row[c].casefold() == "group"}
    if len(columns) != 1:
        raise ValueError(
            f"{table_path} must have one column beside the image paths, or a column with the "
            "header 'group'."
        )
    return columns.pop()
