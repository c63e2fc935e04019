"""The image and category ids of COCO exports: derived from paths, or read from a reference file."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from sksubrec._core.decoding import PathLike
from sksubrec._core.images import photo_shape
from sksubrec._core.raster import Shape
from sksubrec.datasets._annotations import as_relative, read_json, read_label, read_shape
from sksubrec.datasets._files import composed

# Some tools write strings.
type CocoId = int | str

# Collisions are rare among millions of images, and JavaScript's numbers represent every id exactly.
_IMAGE_ID_BYTES = 6


def assign_image_ids(keys: Iterable[str], existing_ids: Mapping[str, CocoId]) -> dict[str, CocoId]:
    """Return a distinct id for each relative path in `keys`: its existing one, or else its hash."""
    image_ids, used_ids = {}, set(existing_ids.values())
    for key in dict.fromkeys(keys):
        if key in existing_ids:
            image_ids[key] = existing_ids[key]
            continue
        digest = hashlib.sha256(composed(key).encode(errors="surrogatepass")).digest()
        image_id = int.from_bytes(digest[:_IMAGE_ID_BYTES])
        while image_id in used_ids:
            image_id += 1
        used_ids.add(image_id)
        image_ids[key] = image_id
    return image_ids


def assign_category_ids(names: Iterable[str]) -> dict[str, CocoId]:
    """Return consecutive ids from 1."""
    return {name: category_id for category_id, name in enumerate(names, 1)}


@dataclass(frozen=True)
class _ReferenceImage:
    image_id: CocoId
    file_name: str
    # The components of `file_name`, without leading ".." and "/".
    parts: tuple[str, ...]
    shape: Shape | None


class CocoReference:
    """The images and categories of a COCO file, to which an export must refer by the same ids."""

    def __init__(self, path: PathLike) -> None:
        self._path = Path(path).expanduser()
        self._images_by_path: dict[str, list[_ReferenceImage]] = defaultdict(list)
        self._images_by_suffix: dict[tuple[str, ...], list[_ReferenceImage]] = defaultdict(list)
        self._category_ids: dict[str, set[CocoId]] = defaultdict(set)
        content = read_json(self._path)
        try:
            for entry in content["images"]:
                shape = read_shape(entry.get("height"), entry.get("width"))
                self._add_image(_check_id(entry["id"]), entry["file_name"], shape)
            for entry in content["categories"]:
                self._category_ids[read_label(entry["name"])].add(_check_id(entry["id"]))
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise ValueError(
                f'The COCO reference {path} must list "images" with "id" and "file_name", and '
                f'"categories" with "id" and "name"; got {error!r}.'
            ) from error

    def _add_image(self, image_id: CocoId, file_name: str, shape: Shape | None) -> None:
        relative_path = as_relative(file_name)
        parts = split_path(str(relative_path))
        image = _ReferenceImage(image_id, file_name, parts, shape)
        absolute_path = os.path.abspath(self._path.parent / relative_path)
        self._images_by_path[composed(absolute_path)].append(image)
        for start in range(len(parts)):
            self._images_by_suffix[parts[start:]].append(image)

    def match_categories(self, names: Iterable[str]) -> dict[str, CocoId]:
        """Return the id of each class name. Raise ValueError unless it has exactly one."""
        names_by_id: dict[CocoId, str] = {}
        for name in names:
            ids = self._category_ids.get(read_label(name), set())
            if len(ids) != 1:
                raise ValueError(
                    f"The COCO reference {self._path} has {len(ids)} categories named {name!r}; "
                    f"expected 1. Its categories are {sorted(self._category_ids)}."
                )
            (category_id,) = ids
            if (other_name := names_by_id.setdefault(category_id, name)) != name:
                raise ValueError(
                    f"The classes {other_name!r} and {name!r} both have id {category_id!r} in the "
                    f"COCO reference {self._path}. Give each its own category."
                )
        return {name: category_id for category_id, name in names_by_id.items()}

    def match_images(self, root: str, keys: Iterable[str]) -> dict[str, CocoId]:
        """Return the id of each path relative to `root`. Raise ValueError unless it is unique."""
        keys_by_id: dict[CocoId, str] = {}
        for key in keys:
            path = os.path.normpath(os.path.join(root, key))
            image = self._match_image(path, key)
            if (other_key := keys_by_id.setdefault(image.image_id, key)) != key:
                raise ValueError(
                    f"{other_key} and {key} in {root} both match id {image.image_id!r} in the COCO "
                    f"reference {self._path}. Give each its own id and a file_name with its "
                    "directory."
                )
            self._check_shape(path, image)
        return {key: image_id for image_id, key in keys_by_id.items()}

    def _match_image(self, path: str, key: str) -> _ReferenceImage:
        matches = self._images_by_path.get(composed(path)) or self._match_suffix(path, key)
        if not matches:
            raise ValueError(
                f"{path} matches no file_name in the COCO reference {self._path}. Pass only the "
                "images that it lists."
            )
        if len({image.image_id for image in matches}) > 1:
            raise ValueError(
                f"{path} is ambiguous in the COCO reference {self._path}: it matches "
                f"{[image.file_name for image in matches[:3]]}. Give each image a distinct "
                "file_name, relative to that file."
            )
        return matches[0]

    def _match_suffix(self, path: str, key: str) -> list[_ReferenceImage]:
        """Return the longest matches in which `path` ends in file_name, or file_name in `key`."""
        parts, key_length = split_path(path), len(split_path(key))
        for length in range(len(parts), 0, -1):
            images = self._images_by_suffix.get(parts[-length:], [])
            if complete_matches := [image for image in images if len(image.parts) == length]:
                return complete_matches
            if images and length >= key_length:
                return images
        return []

    def _check_shape(self, path: str, image: _ReferenceImage) -> None:
        """COCOeval silently gives no match to a mask whose size is not the ground truth's."""
        try:
            height, width = photo_shape(path)
        except OSError, ValueError:
            return  # An unreadable image is reported when it is decoded.
        if image.shape not in (None, (height, width)):
            raise ValueError(
                f"{path} has the EXIF-oriented shape {(height, width)}, but {image.file_name} has "
                f"{image.shape} in the COCO reference {self._path}. Pass the annotated images."
            )


def split_path(path: str) -> tuple[str, ...]:
    """Return the Unicode-normalized components of `path`, without leading ".." and "/"."""
    parts = composed(os.path.normpath(path)).split(os.sep)
    return tuple(part for part in parts if part not in ("", ".", ".."))


def _check_id(value: object) -> CocoId:
    if not isinstance(value, int | str):
        raise TypeError(f"id={value!r} is neither an integer nor a string")
    return value
