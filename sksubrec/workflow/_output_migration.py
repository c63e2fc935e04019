"""The upgrade of a format-1 output directory, whose state has no image index.

Its row order, given paths and errors exist only in the table, and its ids only in the COCO file.
Both list only the last run's images, while the journal has every image that was ever finished.
"""

import csv
import json
import os
import warnings
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from sksubrec._core.color_profiles import get_srgb_transform
from sksubrec._core.decoding import decode, open_header
from sksubrec._core.raster import parse_orientation
from sksubrec.datasets._coco_ids import CocoId
from sksubrec.datasets._export import coco_annotation
from sksubrec.datasets._files import COCO_FILE, CUTOUTS, LABELME, TABLE
from sksubrec.datasets._labelme_image import is_labelme_compatible
from sksubrec.workflow._image_index import ImageIndex
from sksubrec.workflow._journal import Journal
from sksubrec.workflow._render import COCO, Entry, annotation_of

# It equals no image's digest, so the image is predicted again.
_OUTDATED_DIGEST = "outdated"
_ERROR_PREFIX = "error: "


def migrate_output_directory(journal: Journal) -> ImageIndex:
    """Upgrade the journal's entries, and return the index. It can be interrupted and repeated."""
    resolver = _KeyResolver(journal)
    for key in list(journal.stems):
        if (entry := journal.get(key)) and "is_outlier" not in entry:
            journal.append(_upgrade_entry(entry, journal))
    rows = _import_table(journal, resolver)
    listed_keys = {key for key, _ in rows}
    # The given paths of dropped rows are lost.
    rows += [(k, os.path.join(journal.root, k)) for k in journal.stems if k not in listed_keys]
    index = ImageIndex(rows)
    index.set_image_ids(_read_image_ids(journal.folder / COCO_FILE, resolver))
    return index


def _upgrade_entry(entry: Entry, journal: Journal) -> Entry:
    path, outputs = os.path.join(journal.root, entry["photo"]), set(entry["outputs"])
    masks = [fields["mask"] for fields in entry["objects"]]
    if COCO not in outputs and all(journal.is_unedited(name, entry) for name in masks):
        for fields in entry["objects"]:
            with Image.open(journal.folder / fields["mask"]) as mask:
                fields[COCO] = coco_annotation(np.asarray(mask))
        outputs.add(COCO)
    # An image that is unreadable now gets its error when it is next given.
    with suppress(OSError, ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        if _was_misread(path, entry):
            entry["digest"] = _OUTDATED_DIGEST
        else:
            outputs -= _find_outdated_outputs(path, entry, journal)
    return entry | {"outputs": sorted(outputs), "is_outlier": False}


def _was_misread(path: str, entry: Entry) -> bool:
    """Return whether format 1 decoded other pixels from the file than this version does."""
    with open_header(path, path) as header:
        if list(header.orient_shape(header.shape)) != entry["shape"]:
            return True
    if header.is_high_bit_depth:
        raster = decode(path, path)
        if raster.premultiplied or raster.min_is_white:
            return True
    with Image.open(path) as image:
        # Format 1 applied an orientation in XMP, and missed one that follows a PNG's pixels.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return parse_orientation(orientation) != header.orientation


def _find_outdated_outputs(path: str, entry: Entry, journal: Journal) -> set[str]:
    """Return the outputs that format 1 wrote incorrectly, unless the user has edited them."""
    outdated = set()
    cutouts = [name for name in entry["files"] if name.startswith(CUTOUTS)]
    if LABELME in entry["outputs"] and not is_labelme_compatible(path, path):
        name = annotation_of(entry)
        # An unknown image has no annotation until the user draws one.
        is_absent = name not in entry["files"] and not (journal.folder / name).exists()
        if is_absent or journal.is_unedited(name, entry):
            outdated.add(LABELME)
    if cutouts and all(journal.is_unedited(name, entry) for name in cutouts):
        with Image.open(path) as image:
            mode = image.mode if image.mode in ("L", "CMYK") else "RGB"
            if get_srgb_transform(image.info.get("icc_profile"), mode):
                outdated.add(CUTOUTS)
    return outdated


class _KeyResolver:
    """Finds the key for a path that was written relative to a directory that may have moved."""

    def __init__(self, journal: Journal) -> None:
        self._root, self._keys = Path(journal.root), set(journal.stems)
        self._keys_by_name = defaultdict(list)
        for key in journal.stems:
            self._keys_by_name[os.path.basename(key)].append(key)

    def resolve_key(self, path: str, base_directory: Path) -> str:
        """Return the key of `path`, which is probably relative to `base_directory`."""
        absolute_path = Path(os.path.abspath(base_directory / path))
        is_below_root = absolute_path.is_relative_to(self._root)
        exact = [absolute_path.relative_to(self._root).as_posix()] if is_below_root else []
        parts = [part for part in Path(os.path.normpath(path)).parts if part not in ("..", os.sep)]
        suffixes = ["/".join(parts[start:]) for start in range(len(parts))]
        after_root = [suffixes[i + 1] for i, p in enumerate(parts[:-1]) if p == self._root.name]
        for key in (*exact, *after_root, *suffixes):
            if key in self._keys or (self._root / key).is_file():
                return key
        # The path was relative to a subdirectory of the root, or names a missing file.
        longer_keys = [k for k in self._keys_by_name[parts[-1]] if k.endswith(f"/{suffixes[0]}")]
        return longer_keys[0] if len(longer_keys) == 1 else (*exact, *after_root, parts[-1])[0]


def _import_table(journal: Journal, resolver: _KeyResolver) -> list[tuple[str, str]]:
    """Return each image's key and given path in table order, and add its error to the journal."""
    entries = filter(None, map(journal.get, journal.stems))
    keys_by_mask = {each["mask"]: entry["photo"] for entry in entries for each in entry["objects"]}
    rows: list[tuple[str, str]] = []
    # A table that is missing or was edited beyond parsing leaves only the journal's images.
    with (
        suppress(FileNotFoundError, IndexError, KeyError, ValueError, csv.Error),
        open(journal.folder / TABLE, encoding="utf-8-sig", newline="") as file,
    ):
        for row in csv.DictReader(file, restval=""):
            key = keys_by_mask.get(row["mask"]) or resolver.resolve_key(row["path"], Path.cwd())
            if row["status"].startswith(_ERROR_PREFIX):
                journal.add_error(key, row["status"].removeprefix(_ERROR_PREFIX))
            # An image has one row per object.
            if rows[-1:] != [(key, row["path"])]:
                rows.append((key, row["path"]))
    return rows


def _read_image_ids(path: Path, resolver: _KeyResolver) -> dict[str, CocoId]:
    with suppress(FileNotFoundError, IndexError, KeyError, TypeError, ValueError):
        images = json.loads(path.read_bytes())["images"]
        file_names = {image["id"]: image["file_name"] for image in images}
        return {resolver.resolve_key(name, path.parent): id_ for id_, name in file_names.items()}
    return {}
