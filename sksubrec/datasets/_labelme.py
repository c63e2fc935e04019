"""Reading LabelMe's JSON format, which has one file for each photo."""

import base64
import os
from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from sklearn.utils import Bunch

from sksubrec._core.decoding import PathLike, Shape, is_high_bit_depth
from sksubrec._core.masks import LazyMask, Mask, decode_mask
from sksubrec.datasets._annotations import (
    BACKGROUND,
    IGNORED,
    IGNORED_IMAGES,
    INVALID_IMAGES,
    NO_OBJECTS,
    PREDICTED,
    Canvas,
    as_relative,
    check_pixel_coordinates,
    find_photo,
    read_json,
    read_label,
    read_points,
    read_shape,
    reading,
)
from sksubrec.datasets._classes import Objects
from sksubrec.datasets._files import OnProblem, existing_folder, get_suffix, is_below, refuse
from sksubrec.datasets._inventory import Inventory
from sksubrec.datasets._merge import Annotations, ImageSource, merge_annotations

# How many points each kind of shape may have. X-AnyLabeling gives a rectangle all four corners.
_POINT_COUNTS = {
    "polygon": None,
    "oriented_rectangle": (4,),
    "rotation": (4,),
    "quadrilateral": (4,),
    "rectangle": (2, 4),
    "circle": (2,),
    "mask": (2,),
}
_WITHOUT_AREA = ("line", "linestrip", "point", "points")


@dataclass(frozen=True, eq=False)
class Figure:
    """One of a file's shapes. For the kind "mask", `bitmap` is an image file of its box."""

    label: str
    kind: str
    points: NDArray[np.float64]
    group: Any = None
    bitmap: bytes = b""

    @property
    def has_area(self) -> bool:
        return self.kind in _POINT_COUNTS and (self.kind != "polygon" or len(self.points) >= 3)


@dataclass(frozen=True, eq=False)
class LabelMeMask(LazyMask):
    """What the `figures` of one `label` cover, in the pixels that LabelMe itself would fill."""

    canvas: Canvas
    figures: tuple[Figure, ...]
    label: str

    def draw(self) -> Mask:
        shape = self.canvas.shape()
        inside = self._paint(self.label, shape)
        void = self._paint(IGNORED, shape)
        return Mask(inside & ~void, void if void.any() else None)

    def _paint(self, label: str, shape: Shape) -> NDArray[np.bool_]:
        sheet, groups = Image.new("1", shape[::-1]), set()
        for figure in self.figures:
            if figure.label == label:
                groups.add(figure.group)
                self._fill(sheet, figure, 1)
            elif figure.label == BACKGROUND and groups and figure.group in (None, *groups):
                self._fill(sheet, figure, 0)
        return np.array(sheet)

    def _fill(self, sheet: Image.Image, figure: Figure, ink: int) -> None:
        points, pen = figure.points, ImageDraw.Draw(sheet)
        self.canvas.check_near(points, (sheet.height, sheet.width))
        if figure.kind == "circle":
            radius = np.hypot(*(points[1] - points[0]))
            pen.ellipse([*(points[0] - radius), *(points[0] + radius)], ink)
        elif figure.kind == "rectangle":
            pen.rectangle([*points.min(axis=0), *points.max(axis=0)], ink)
        elif figure.kind == "mask":
            name = f"The mask of {figure.label!r} in {self.canvas.file}"
            patch = decode_mask(Image.open(BytesIO(figure.bitmap)), name=name).object
            pen.bitmap(points.min(axis=0).round().tolist(), Image.fromarray(patch), ink)
        else:
            pen.polygon(points.ravel().tolist(), ink, ink)


def load_labelme(
    annotations: PathLike, photos: PathLike | None = None, *, on_problem: OnProblem = refuse
) -> Bunch:
    """Load photos that are annotated with LabelMe, in one JSON file each.

    A class's mask is the union of its polygons, rectangles, circles and masks. ``__ignore__`` is
    void. ``_background_`` erases what was drawn before it, or with a group, that group's class.
    Lines and points draw nothing. Where a file draws nothing, their labels and its ticked flags
    are the image's classes. An image with the flag ``__ignore__`` is left out.

    If every annotated image is in a directory that is named after its class, those directories
    label their other images, so one annotation per class is enough. They do not beside files that
    ``predict`` wrote: there such images are unknown or rejected.

    Parameters
    ----------
    annotations : path
        A folder with the JSON files in or below it, or one such file.
    photos : path, default=None
        The folder of the photos, if the files' own paths no longer lead to them. A photo that is
        embedded in its file is read from there, as LabelMe does.
    on_problem : callable, default=raise ValueError
        Takes the message about a file that cannot be used. If it returns, the file is left out.

    Returns
    -------
    Bunch
        data : list of Sample
            Sorted by file name. The image of an embedded photo is the path of its JSON file.
        target : ndarray of shape (n_samples,) or (n_samples, n_classes)
            The class of each photo, if each holds exactly one. Otherwise an indicator matrix, whose
            columns key the masks. A lone class and photos without it give "cat" and "no cat".
        target_names : ndarray of shape (n_classes,), dtype str
            The classes, sorted.
        unannotated : list of str
            The photos in the folder that nothing labels. They are not in `data`.
        unused : dict of str to list of str
            The paths of the files that are not read, by reason.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from sksubrec.datasets import load_labelme, make_scenes, save_labelme
    >>> (scene,) = make_scenes(1, random_state=0).data
    >>> with TemporaryDirectory() as folder:
    ...     photo, file = Path(folder, "1.png"), Path(folder, "1.json")
    ...     Image.fromarray(scene.image).save(photo)
    ...     save_labelme(file, photo, {"star": scene.mask})
    ...     dataset = load_labelme(folder)
    >>> dataset.target.tolist()
    ['star']
    """
    inventory, given = Inventory(on_problem), Path(os.path.abspath(Path(annotations).expanduser()))
    root = given.parent if given.is_file() else existing_folder(given)
    image_root = root if photos is None else existing_folder(photos)
    if given.is_file():
        files, source = {given: image_root}, None
    else:
        source = ImageSource(image_root)
        files = list_json_files(root, source, inventory)
    result = read_labelme(files, image_root, inventory)
    check_has_objects(result, given)
    return merge_annotations(result, source, inventory)


def list_json_files(root: Path, source: ImageSource, inventory: Inventory) -> dict[Path, Path]:
    """Return the JSON files in `root` and among the masks, each with its directory of images."""
    inventory.scan(source.root)
    files = {}
    # A directory of masks may be below `root`, or above it.
    for directory in sorted({root, source.mask_root or root}, key=lambda path: len(path.parts)):
        for path in inventory.scan(directory):
            if get_suffix(path) == ".json":
                files[path] = source.root.joinpath(*path.parts[len(directory.parts) : -1])
    return files


def read_labelme(files: Mapping[Path, Path], image_root: Path, inventory: Inventory) -> Annotations:
    """Read the LabelMe files among `files`, which maps each to its directory of images."""
    result, owners = Annotations(), dict[str, Path]()
    for file, image_directory in files.items():
        try:
            content = read_json(file)
        except ValueError as error:
            inventory.report(str(error), file)
            continue
        if not is_labelme(content):
            continue
        result.is_predicted |= PREDICTED in content
        with reading(str(file), inventory, file):
            found = _find_file(file, content, image_directory, image_root)
            # LabelMe embeds only 8 bits of an image.
            embeds = bool(content.get("imageData")) and not _is_high_bit_depth_file(found)
            if not embeds and found is None:
                raise ValueError(
                    f"its photo {content['imagePath']} is missing. If it has moved, give its "
                    "folder as photos= or --photos"
                )
            if found and owners.setdefault(found, file) != file and not embeds:
                raise ValueError(f"{owners[found]} annotates the same photo, {found}")
            image, paths = str(file if embeds else found), [found] if found else []
            # The reason and the count stay only if reading fails below.
            inventory.skip(INVALID_IMAGES, paths)
            result.invalid_count += 1
            shape = read_shape(content.get("imageHeight"), content.get("imageWidth"))
            objects = _read_objects(Canvas(str(file), image, shape), content)
            result.invalid_count -= 1
            if objects is None:
                inventory.skip(IGNORED_IMAGES, paths or [file])
                inventory.use([file] if paths else [])
                continue
            inventory.use([file, *paths])
            result.objects[image] = objects
            if embeds:
                has_file = found and is_below(Path(found), image_root)
                result.image_files[image] = (
                    Path(*paths) if has_file else image_directory / file.name
                )
    return result


def check_has_objects(annotations: Annotations, path: Path) -> None:
    """Raise ValueError if the LabelMe files at `path` annotate nothing, although valid."""
    if not any(annotations.objects.values()) and not annotations.invalid_count:
        raise ValueError(f"{path} holds no LabelMe annotation of an object. Check the path.")


def is_labelme(content: Any) -> bool:
    """Whether the content of a JSON file is LabelMe's."""
    return isinstance(content, dict) and not content.keys().isdisjoint(("shapes", "imagePath"))


def _is_high_bit_depth_file(path: str | None) -> bool:
    try:
        return path is not None and is_high_bit_depth(path, path)
    except OSError, ValueError:
        return False


def _find_file(file: Path, content: dict[str, Any], *folders: Path) -> str | None:
    """The photo's own file: where the annotation says, or beside it if both were renamed."""
    written = as_relative(content.get("imagePath") or file.name)
    beside = [file.stem + written.suffix]
    if content.get("imageData"):
        beside += [file.stem + suffix for suffix in (".jpg", ".jpeg", ".png")]
    named = find_photo(folders[0], written) or find_photo(file.parent, written)
    places = (find_photo(folders[0], as_relative(name)) for name in beside)
    for found in (named, *places, find_photo(folders[1], written)):
        if found and not found.lower().endswith(".json"):
            return found
    return None


def _read_objects(canvas: Canvas, content: dict[str, Any]) -> Objects | None:
    """Return the image's objects, or None if the annotator excluded the image."""
    flags = [read_label(name) for name, ticked in (content.get("flags") or {}).items() if ticked]
    if IGNORED in flags:
        return None
    figures = []
    for number, shape in enumerate(content["shapes"], 1):
        try:
            figures.append(_read_figure(shape))
        except ValueError as error:
            raise ValueError(f"in shape {number}, {error}") from error
    drawn = tuple(figure for figure in figures if figure.has_area)
    # A speck in the first pixel is valid beside a larger shape of its class.
    for label in {figure.label for figure in drawn} - {BACKGROUND}:
        check_pixel_coordinates([figure.points for figure in drawn if figure.label == label])
    if labels := [figure.label for figure in drawn if figure.label not in NO_OBJECTS]:
        return {label: LabelMeMask(canvas, drawn, label) for label in labels}
    labels = [*(figure.label for figure in figures), *flags]
    objects: Objects = {name: None for name in labels if name not in NO_OBJECTS}
    if PREDICTED in content:
        # `predict` flags a class whose training masks were all empty, so this mask is empty too.
        objects |= {name: LabelMeMask(canvas, drawn, name) for name in flags if name in objects}
    # An ignored region may contain an object, so the image is not a negative.
    return None if not objects and IGNORED in labels else objects


def _read_figure(shape: dict[str, Any]) -> Figure:
    # The first versions drew only polygons, and did not say so.
    kind, points = shape.get("shape_type") or "polygon", read_points(shape["points"])
    if kind not in (*_POINT_COUNTS, *_WITHOUT_AREA):
        raise ValueError(f"the type {kind!r} is unknown")
    if (counts := _POINT_COUNTS.get(kind)) and len(points) not in counts:
        raise ValueError(f"the {kind} has {len(points)} points")
    bitmap = b""
    if kind == "mask":
        try:
            Image.open(BytesIO(bitmap := base64.b64decode(shape["mask"])))
        except (OSError, TypeError, ValueError, Image.DecompressionBombError) as error:
            raise ValueError("the mask is no image") from error
    group = None if shape.get("group_id") is None else str(shape["group_id"])
    return Figure(read_label(shape["label"]), kind, points, group, bitmap)
