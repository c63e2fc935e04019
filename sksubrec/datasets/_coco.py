"""Reading COCO's JSON format for object instances."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as run_lengths
from sklearn.utils import Bunch

from sksubrec._core.decoding import PathLike, Shape
from sksubrec._core.masks import LazyMask, Mask
from sksubrec.datasets._annotations import (
    IGNORED,
    IGNORED_IMAGES,
    INVALID_IMAGES,
    NO_OBJECTS,
    Canvas,
    as_relative,
    check_pixel_coordinates,
    read_json,
    read_label,
    read_points,
    read_shape,
    reading,
)
from sksubrec.datasets._classes import Objects
from sksubrec.datasets._coco_images import locate_images
from sksubrec.datasets._files import OnProblem, existing_folder, refuse
from sksubrec.datasets._inventory import Inventory
from sksubrec.datasets._merge import Annotations, merge_annotations
from sksubrec.datasets._unsupported import find_unsupported_format

# Each count is some characters that say "more follows", then one that does not.
_COUNTS = re.compile(r"(?:[P-o]{0,6}[0-O])+")

# A polygon's vertices, or run lengths with their "size" and "counts".
Part = NDArray[np.float64] | dict[str, Any]


@dataclass(frozen=True, eq=False)
class CocoMask(LazyMask):
    """The union of `parts`. What else the `ignored` parts cover is void."""

    canvas: Canvas
    parts: tuple[Part, ...]
    ignored: tuple[Part, ...] = ()

    def draw(self) -> Mask:
        shape = self.canvas.shape()
        inside = self._union(self.parts, shape)
        void = self._union(self.ignored, shape) & ~inside
        return Mask(inside, void if void.any() else None)

    def _union(self, parts: tuple[Part, ...], shape: Shape) -> NDArray[np.bool_]:
        if not parts:
            return np.zeros(shape, dtype=bool)
        merged = run_lengths.merge([self._encode(part, shape) for part in parts])
        return np.ascontiguousarray(run_lengths.decode([merged])[..., 0], dtype=bool)

    def _encode(self, part: Part, shape: Shape) -> dict[str, Any]:
        if not isinstance(part, dict):
            self.canvas.check_near(part, shape)
            return run_lengths.frPyObjects([part.ravel().tolist()], *shape)[0]
        self.canvas.check(part["size"], shape)
        if not isinstance(part["counts"], str):
            return run_lengths.frPyObjects([part], *shape)[0]
        # pycocotools takes counts that stop short of the photo, and leaves the rest to chance.
        try:
            again = run_lengths.encode(run_lengths.decode([part]))[0]
        except ValueError:
            again = None
        if again is None or again["counts"].decode() != part["counts"]:
            raise ValueError(
                f"{self.canvas.file} has run lengths that do not add up to {self.canvas.photo}. "
                "Export it again."
            )
        return again


def load_coco(
    annotations: PathLike, photos: PathLike | None = None, *, on_problem: OnProblem = refuse
) -> Bunch:
    """Load photos that are annotated in one COCO JSON file.

    A class's mask is the union of its objects, crowds included, as polygons or run lengths. A class
    of which an object has only a box is present without a mask. No image is opened.

    Parameters
    ----------
    annotations : path
        The JSON file.
    photos : path, default=None
        The folder of the photos. By default it is looked for where tools put it: beside the file,
        in ``images``, or as ``val2017`` is for ``annotations/instances_val2017.json``.
    on_problem : callable, default=raise ValueError
        Takes the message about an entry that cannot be used. If it returns, the entry is left out,
        and its photo with it.

    Returns
    -------
    Bunch
        data : list of Sample
            In the file's order.
        target : ndarray of shape (n_samples,) or (n_samples, n_classes)
            The class of each photo, if each holds exactly one. Otherwise an indicator matrix, whose
            columns key the masks. A lone class and photos without it give "cat" and "no cat".
        target_names : ndarray of shape (n_classes,), dtype str
            The labels, sorted; or for each column, in the file's order, its category.
        unannotated : list of str
            The images beside the listed ones, or in `photos`, that the file does not list.
        unused : dict of str to list of str
            The paths of the files that are not read, by reason.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from sksubrec.datasets import load_coco, make_scenes, save_coco
    >>> (scene,) = make_scenes(1, random_state=0).data
    >>> with TemporaryDirectory() as folder:
    ...     photo, file = Path(folder, "1.png"), Path(folder, "1.json")
    ...     Image.fromarray(scene.image).save(photo)
    ...     save_coco(file, [photo], [{"star": scene.mask}])
    ...     dataset = load_coco(file)
    >>> dataset.target.tolist()
    ['star']
    """
    file = Path(annotations).expanduser().absolute()
    if file.is_dir():
        raise ValueError(f"{file} is a folder. Pass the COCO JSON file, or use load_dataset.")
    inventory = Inventory(on_problem)
    return merge_annotations(read_coco(file, read_json(file), photos, inventory), None, inventory)


def is_coco(content: Any) -> bool:
    """Whether the content of a JSON file has COCO's three lists."""
    keys = ("images", "annotations", "categories")
    return isinstance(content, dict) and all(isinstance(content.get(key), list) for key in keys)


def read_coco(
    file: Path, content: Any, photos: PathLike | None, inventory: Inventory
) -> Annotations:
    """Read the parsed `content` of a COCO `file`."""
    if not is_coco(content):
        if unsupported := find_unsupported_format([file], has_classes=False):
            raise ValueError(unsupported[0])
        raise ValueError(
            f'{file} is not a COCO file of objects, which lists "images", "annotations" and '
            '"categories". Pass one such as instances_val2017.json.'
        )
    names = _read_categories(file, content["categories"], inventory)
    canvases = _read_images(file, content["images"], photos, inventory)
    _add_neighbors(canvases.values(), photos, inventory)
    drawn: dict[str, dict[str, list[list[Part]]]] = defaultdict(lambda: defaultdict(list))
    n_unread: Counter[str] = Counter()
    for number, entry in enumerate(content["annotations"], 1):
        with reading(f"Annotation {number} in {file}", inventory):
            n_unread[image := str(entry["image_id"])] += 1
            category = str(entry["category_id"])
            if image not in canvases:
                raise ValueError(f'"images" has no id {image}')
            if category not in names:
                raise ValueError(f'"categories" has no id {category}')
            parts = _read_parts(entry.get("segmentation"))
            drawn[image][names[category]].append(parts)
            n_unread[image] -= 1
    # A photo that lacked one of its annotations would teach that the object is not there.
    n_entries = Counter(canvas.photo for canvas in canvases.values())
    objects = {}
    for image, canvas in canvases.items():
        if n_unread[image] or n_entries[canvas.photo] > 1:
            inventory.skip(INVALID_IMAGES, [canvas.photo])
        elif not (each := _objects(canvas, drawn[image])) and IGNORED in drawn[image]:
            inventory.skip(IGNORED_IMAGES, [canvas.photo])
        else:
            objects[canvas.photo] = each
    if not any(objects.values()) and not n_unread.total():
        raise ValueError(f"{file} annotates no object. Export it again, with the annotations.")
    inventory.add([file])
    inventory.use([file, *objects])
    classes = [name for name in dict.fromkeys(names.values()) if name not in NO_OBJECTS]
    return Annotations(objects, classes)


def _add_neighbors(
    canvases: Iterable[Canvas], photos: PathLike | None, inventory: Inventory
) -> None:
    """Account for the images that the file could have listed."""
    if photos is not None:
        inventory.scan(existing_folder(photos))
    listed = [Path(canvas.photo) for canvas in canvases]
    for directory in dict.fromkeys(path.parent for path in listed if path not in inventory):
        inventory.scan_images(directory)


def _read_categories(file: Path, entries: list[Any], inventory: Inventory) -> dict[str, str]:
    names: dict[str, str] = {}
    for number, entry in enumerate(entries, 1):
        with reading(f"Category {number} in {file}", inventory):
            name = read_label(entry["name"])
            if (other := names.setdefault(str(entry["id"]), name)) != name:
                raise ValueError(f"{name!r} has the id of {other!r}")
    return names


def _read_images(
    file: Path, entries: list[Any], photos: PathLike | None, inventory: Inventory
) -> dict[str, Canvas]:
    listed: dict[str, tuple[PurePosixPath, Shape | None]] = {}
    for number, entry in enumerate(entries, 1):
        with reading(f"Image {number} in {file}", inventory):
            path, key = as_relative(entry["file_name"]), str(entry["id"])
            if key in listed:
                raise ValueError(f"{path} has the id of {listed[key][0]}")
            listed[key] = path, read_shape(entry.get("height"), entry.get("width"))
    if not listed:
        raise ValueError(f"{file} lists no photo. Export it again.")
    paths = [path for path, _ in listed.values()]
    canvases: dict[str, Canvas] = {}
    owners: dict[str, str] = {}
    for (key, (path, shape)), photo in zip(
        listed.items(), locate_images(file, paths, photos), strict=True
    ):
        if (owner := owners.setdefault(photo, key)) != key:
            inventory.report(
                f"{file} lists {listed[owner][0]} and {path}, and both lead to {photo}. List each "
                "photo once, in its own folder."
            )
        canvases[key] = Canvas(str(file), photo, shape)
    return canvases


def _read_parts(segmentation: Any) -> list[Part]:
    """What an annotation draws, which is nothing if it has only a box."""
    if not segmentation:
        return []
    if isinstance(segmentation, dict):
        return [_read_run_lengths(segmentation)]
    if not isinstance(segmentation, list):
        raise ValueError("its segmentation is neither polygons nor run lengths")
    # Some tools leave out the list round a single polygon.
    is_single = all(not isinstance(part, list) or len(part) == 2 for part in segmentation)
    polygons = map(read_points, [segmentation] if is_single else segmentation)
    parts = [points for points in polygons if len(points) >= 3]
    check_pixel_coordinates(parts)
    return [*parts]


def _read_run_lengths(segmentation: dict[str, Any]) -> dict[str, Any]:
    height, width = map(int, segmentation["size"])
    counts = segmentation["counts"]
    if isinstance(counts, str):
        is_sound = _COUNTS.fullmatch(counts) is not None
    else:
        counts = [int(count) for count in counts]
        is_sound = sum(counts) == height * width and min(counts) >= 0
    if not is_sound:
        raise ValueError(f"its run lengths do not add up to {width} x {height}")
    return {"size": (height, width), "counts": counts}


def _objects(canvas: Canvas, drawn: dict[str, list[list[Part]]]) -> Objects:
    def flat(instances: list[list[Part]]) -> tuple[Part, ...]:
        return tuple(part for parts in instances for part in parts)

    ignored = flat(drawn.get(IGNORED, []))
    # A mask that lacked one of its class's objects would teach that the object is background.
    return {
        name: CocoMask(canvas, flat(instances), ignored) if all(instances) else None
        for name, instances in drawn.items()
        if name not in NO_OBJECTS
    }
