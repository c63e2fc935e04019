"""Recognizing annotation formats that have no reader, so that an error can name them."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from io import StringIO
from pathlib import Path

from sksubrec.datasets._files import TABLE, get_suffix, is_image

EXPORT_ADVICE = "Export or convert the dataset as COCO."

_HEAD_LENGTH = 2**16
_YOLO_ROW = re.compile(r"\s*\d+(?:[ \t]+-?[\d.]+(?:e-?\d+)?){4,}[ \t]*(?:\r|\n|$)")
_CVAT_LABEL_ROW = re.compile(r":\d+,\d+,\d+:")
_FORMATS_BY_NAME = {
    "_classes.csv": "a Roboflow export with a class table",
    "roiset.zip": "ImageJ ROIs",
}
_FORMATS_BY_SUFFIX = {".geojson": "GeoJSON (QuPath)", ".roi": "ImageJ ROIs"}
_JSON_SIGNATURES = {
    "VIA (VGG Image Annotator)": r'"_via_|"(?:shape|file)_attributes"|"filename"[^{}]*"regions"',
    "Label Studio JSON": r'"from_name"|"annotation_id"|"(?:polygon|rectangle|brush)labels"',
    "GeoJSON (QuPath)": r'"type"\s*:\s*"Feature',
    "Supervisely JSON": r'"classTitle"',
    "an unknown JSON format": (
        r'"(?:annotations?|objects)"\s*:[\s\[]*\{'
        r'|"(?:polygons?|segmentation|bbox|boxes|vertices)"\s*:\s*[\[{]'
    ),
}
_SIGNATURES = {
    ".json": _JSON_SIGNATURES,
    ".jsonl": _JSON_SIGNATURES,
    ".ndjson": _JSON_SIGNATURES,
    ".xml": {
        "CVAT XML": r"<annotations[\s>]",
        "PASCAL VOC XML": r"<annotation[\s>]",
        "an unknown XML format": r"(?i)<(?:annotations?|polygon|bndbox|vertices)[\s>]",
    },
    ".csv": {"VIA (VGG Image Annotator)": r"region_shape_attributes"},
}
_LABEL_COLUMN = re.compile(
    r"(?:label|class|category)(?:e?s|[ _]?(?:name|id|label))?|target|choice|diagnosis|dx", re.I
)


def find_unsupported_format(
    files: Sequence[Path], *, has_classes: bool
) -> tuple[str, list[Path]] | None:
    """Return the message about the first format among `files` that has no reader, and its files.

    `has_classes` says whether directories give every image a class. A table of images is then
    metadata, unless its labels contradict the directories.
    """
    images_by_stem = defaultdict(list)
    for path in filter(is_image, files):
        images_by_stem[path.stem].append(path)
        # Spreadsheets drop the leading zeros of a numeric stem.
        if path.stem.isdigit() and path.stem.startswith("0"):
            images_by_stem[path.stem.lstrip("0")].append(path)
    by_format = defaultdict(list)
    for path in files:
        if not is_image(path) and (name := _identify_file(path, images_by_stem, has_classes)):
            by_format[name].append(path)
    for name, paths in (by_format or _identify_directories(files)).items():
        message = f"{paths[0]} belongs to annotations that are not read: {name}. {EXPORT_ADVICE}"
        if has_classes:
            message += " To use the directory names as classes, move those annotations out."
        return message, paths
    return None


def _identify_file(path: Path, images: dict[str, list[Path]], has_classes: bool) -> str | None:
    suffix = get_suffix(path)
    if name := _FORMATS_BY_NAME.get(path.name.lower()) or _FORMATS_BY_SUFFIX.get(suffix):
        return name
    if path.name.endswith("_seg.npy"):
        stem = path.name.removesuffix("_seg.npy")
        has_mask = f"{stem}_masks" in images or f"{stem}_cp_masks" in images
        return None if has_mask else "Cellpose _seg.npy (its masks saved as PNG are read)"
    if path.name.lower() == "labelmap.txt" and _CVAT_LABEL_ROW.search(_read_head(path)):
        return "CVAT segmentation masks"
    if suffix == ".txt":
        return "YOLO" if path.stem in images and _YOLO_ROW.match(_read_head(path)) else None
    if suffix not in (*_SIGNATURES, ".tsv"):
        return None
    text = _read_head(path)
    for name, signature in _SIGNATURES.get(suffix, {}).items():
        if re.search(signature, text):
            return name
    is_table = suffix in (".csv", ".tsv") and path.name != TABLE
    return "CSV labels" if is_table and _is_label_table(text, images, has_classes) else None


def _identify_directories(files: Sequence[Path]) -> dict[str, list[Path]]:
    directories = {path.parts[:-1]: path for path in files}
    parents = {parts[:-2] for parts in directories if parts[-2:] == ("train", "good")}
    for parts, path in directories.items():
        if parts[-2:-1] == ("ground_truth",) and parts[:-2] in parents:
            return {"MVTec AD": [path]}
        if parts[-1] == "SegmentationClass":
            return {"PASCAL VOC segmentation without ImageSets/Main": [path]}
    return {}


def _is_label_table(text: str, images: dict[str, list[Path]], has_classes: bool) -> bool:
    delimiter = max(",;\t", key=text.count)
    try:
        rows = list(csv.reader(StringIO(text, newline=""), delimiter=delimiter))
    except csv.Error:
        return False
    # The head may end within a row.
    header, *rows = rows[: -1 if len(text) == _HEAD_LENGTH else None] or [[]]
    matches = [(row, paths) for row in rows if (paths := _find_row_images(row, images))]
    if not has_classes:
        return bool(matches)
    for column in (
        index for index, name in enumerate(header) if _LABEL_COLUMN.fullmatch(name.strip())
    ):
        labels = defaultdict(set)
        for row, paths in matches:
            is_unique = len({path.parent for path in paths}) == 1
            if is_unique and column < len(row) and row[column] not in paths[0].parts:
                labels[paths[0].parent].add(row[column])
        if any(len(names) > 1 for names in labels.values()):
            return True
    return False


def _find_row_images(row: list[str], images: dict[str, list[Path]]) -> list[Path]:
    """Return the images that a row names: by file name, or else by the stem in its first cell."""
    for cell in filter(is_image, row):
        path = Path(cell.strip().replace("\\", "/"))
        paths = images.get(path.stem, [])
        return [each for each in paths if each.parent.name == path.parent.name] or paths
    return images.get(row[0].strip(), []) if row else []


def _read_head(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_HEAD_LENGTH)
