"""The files that list all images of an output directory: the CSV table and the COCO files."""

import csv
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sksubrec._core.files import atomic_text
from sksubrec.datasets._export import CocoImage
from sksubrec.workflow._image_index import ImageIndex
from sksubrec.workflow._journal import Journal
from sksubrec.workflow._render import COCO, Entry

_COLUMNS = ("path", "label", "score", "area", "box", "status", "mask")
# What a spreadsheet would run. A plain number is harmless.
_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r\n])")


def get_status(entry: Entry) -> str:
    """Return "ok", "unknown" or "error"."""
    if "error" in entry:
        return "error"
    return "ok" if entry["objects"] or "absence" in entry else "unknown"


def write_table(path: Path, index: ImageIndex, journal: Journal) -> dict[str, str]:
    """Write a row per object, or per image without objects. Return the status of each key."""
    statuses = {}
    with atomic_text(path) as file:
        table = csv.DictWriter(file, _COLUMNS)
        table.writeheader()
        for key, given_path in index.rows:
            # An interrupted run leaves images without an entry.
            if entry := journal.get(key):
                statuses[key] = get_status(entry)
                # With this prefix, the path still names the same file.
                escaped_path = escape_formula(given_path, "./")
                table.writerows({"path": escaped_path, **row} for row in _format_rows(entry))
    return statuses


def _format_rows(entry: Entry) -> list[dict[str, Any]]:
    if (status := get_status(entry)) == "error":
        return [{"status": f"error: {entry['error']}"}]
    objects = entry["objects"] or [{"label": entry.get("absence", status), "score": entry["score"]}]
    return [_format_object(fields) | {"status": status} for fields in objects]


def _format_object(fields: Mapping[str, Any]) -> dict[str, Any]:
    row = {"label": escape_formula(fields["label"], "'"), "score": f"{fields['score']:.6f}"}
    if "mask" not in fields:
        return row
    box = " ".join(map(str, fields["box"]))
    return row | {"area": fields["area"], "box": box, "mask": fields["mask"]}


def escape_formula(value: str, prefix: str) -> str:
    """Prepend `prefix` if a spreadsheet would evaluate `value`."""
    return prefix + value if _FORMULA.match(value) else value


def iter_coco_images(index: ImageIndex, journal: Journal, min_score: float) -> Iterator[CocoImage]:
    """Yield each image that has a result, in the order of the table."""
    for key, image_id in index.image_ids.items():
        entry = journal.get(key)
        if entry is None or "error" in entry:
            continue
        if COCO not in entry["outputs"]:
            warnings.warn(
                f"{key} is omitted from the COCO outputs: its format-1 mask was edited or deleted. "
                "Run predict on that image again.",
                stacklevel=2,
            )
            continue
        # An image without annotations asserts that it has no object, which a rejection does not.
        if get_status(entry) == "unknown" and (min_score or entry.get("is_outlier")):
            continue
        annotations = {
            fields["label"]: {**fields[COCO], "score": fields["score"]}
            for fields in entry["objects"]
            if "mask" in fields
        }
        yield CocoImage(image_id, os.path.join(journal.root, key), entry["shape"], annotations)
