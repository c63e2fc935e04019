"""The images that an output directory lists: their order, their given paths and their COCO ids."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sksubrec._core.files import atomic_text
from sksubrec.datasets._coco_ids import CocoId, assign_image_ids
from sksubrec.datasets._files import RUN_STATE

_INDEX_FILE = "index.json"


@dataclass
class ImageIndex:
    """Saved before a run's work, so that failures and interruptions change no order and no id.

    Attributes
    ----------
    rows : list of tuple
        The key and the given path of each image, in the order of the table. An image that one run
        was given twice occurs twice.
    image_ids : dict
        The COCO id of each key.
    category_ids : dict or None
        The COCO id of each class name, if a reference file has set them.
    """

    rows: list[tuple[str, str]] = field(default_factory=list)
    image_ids: dict[str, CocoId] = field(default_factory=dict)
    category_ids: dict[str, CocoId] | None = None

    def add_rows(self, rows: Iterable[tuple[str, str]]) -> None:
        """Append new images. A listed image keeps its position and id, and gets the new path."""
        paths = dict(_number_occurrences(self.rows)) | dict(_number_occurrences(rows))
        self.rows = [(key, path) for (key, _), path in paths.items()]
        self._assign_missing_ids(self.image_ids)

    def set_image_ids(self, image_ids: Mapping[str, CocoId]) -> None:
        """Use `image_ids`. Every other image keeps its id, unless that is among them."""
        used_ids = set(image_ids.values())
        kept_ids = {key: value for key, value in self.image_ids.items() if value not in used_ids}
        self._assign_missing_ids({**kept_ids, **image_ids})

    def _assign_missing_ids(self, image_ids: Mapping[str, CocoId]) -> None:
        self.image_ids = assign_image_ids((key for key, _ in self.rows), image_ids)


def _number_occurrences(rows: Iterable[tuple[str, str]]) -> Iterator[tuple[tuple[str, int], str]]:
    counts: Counter[str] = Counter()
    for key, path in rows:
        counts[key] += 1
        yield (key, counts[key]), path


def load_index(output_directory: Path) -> ImageIndex | None:
    """Return the saved index, or None for a new directory or one of format 1."""
    path = output_directory / RUN_STATE / _INDEX_FILE
    if not path.exists():
        return None
    try:
        content = json.loads(path.read_bytes())
        rows = [(key, given_path) for key, given_path in content["rows"]]
        return ImageIndex(rows, dict(content["image_ids"]), content["category_ids"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is damaged. Delete it to rebuild it from the outputs, or pass another output "
            "directory."
        ) from error


def save_index(index: ImageIndex, output_directory: Path) -> None:
    """Write `index` atomically."""
    with atomic_text(output_directory / RUN_STATE / _INDEX_FILE) as file:
        json.dump(vars(index), file)
