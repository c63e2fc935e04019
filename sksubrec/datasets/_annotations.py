"""What the COCO and LabelMe formats share: JSON files that name photos and draw on them."""

import json
import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.decoding import PathLike, Shape, open_file
from sksubrec._core.images import photo_shape
from sksubrec.datasets._files import composed
from sksubrec.datasets._inventory import Inventory

# LabelMe's names for what is no object, which its COCO exports keep.
NO_OBJECTS = BACKGROUND, IGNORED = "_background_", "__ignore__"
# The field that marks a LabelMe file from `predict`. LabelMe keeps fields that it does not know.
PREDICTED = "predictedBy"
# Reasons in `unused`.
IGNORED_IMAGES = f"images marked {IGNORED}"
INVALID_IMAGES = "images with an invalid annotation"
# Normalized coordinates overshoot 1 a little where an object touches the border.
_MAX_NORMALIZED_COORDINATE = 1.1


@dataclass(frozen=True)
class Canvas:
    """The photo on which the annotations in `file` were drawn, and the size that they give it."""

    file: str
    photo: str
    stated_shape: Shape | None

    def shape(self) -> Shape:
        """The upright photo's height and width, which must be the stated ones."""
        shape = photo_shape(self.photo)
        self.check(self.stated_shape or shape, shape)
        return shape

    def check(self, drawn: Shape, shape: Shape) -> None:
        """Refuse a drawing of another shape than the photo."""
        if drawn != shape:
            way_out = "the upright photo" if drawn == shape[::-1] else "the photo at this size"
            raise ValueError(
                f"{self.photo} is {shape[1]} x {shape[0]} but {self.file} draws on {drawn[1]} x "
                f"{drawn[0]}. Annotate {way_out}."
            )

    def check_near(self, points: NDArray, shape: Shape) -> None:
        """Refuse (x, y) positions so far outside that they cannot be of this photo."""
        if np.abs(points).max() > 4 * max(shape):
            raise ValueError(
                f"{self.file} has a point at {np.abs(points).max():g}, far outside {self.photo}, "
                f"which is {shape[1]} x {shape[0]}. Give positions in the photo's pixels."
            )


def read_json(path: Path) -> Any:
    """The content of a JSON file."""
    with open_file(path, str(path)) as file:
        try:
            return json.load(file)
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not Unicode text. Save it as UTF-8.") from error
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not valid JSON: {error}. Export it again.") from error


@contextmanager
def reading(what: str, inventory: Inventory, *paths: Path) -> Iterator[None]:
    """Report a part of a file that lacks a field or holds a wrong value, and go on after it."""
    try:
        yield
    except KeyError as error:
        inventory.report(f"{what} has no {error}. Export it again.", *paths)
    except RecursionError:
        inventory.report(f"{what} is nested too deeply. Export it again.", *paths)
    except (AttributeError, IndexError, OverflowError, TypeError, ValueError) as error:
        cause = str(error).rstrip(".")
        inventory.report(f"{what} cannot be read: {cause}. Correct it, or remove it.", *paths)


def read_label(value: Any) -> str:
    """A class name, without the spaces and padding round it that no tool shows."""
    if not isinstance(value, str | int) or not (name := str(value).replace("\0", "").strip()):
        raise ValueError(f"{value!r} is no class name")
    return composed(name)


def read_points(values: Any) -> NDArray[np.float64]:
    """Positions (x, y), from a flat list or a list of pairs."""
    points = np.array(values, np.float64)
    if points.size % 2 or points.shape[1:] not in ((), (2,)) or not np.isfinite(points).all():
        raise ValueError("the points are not pairs of numbers")
    return points.reshape(-1, 2)


def check_pixel_coordinates(shapes: Sequence[NDArray[np.float64]]) -> None:
    """Raise ValueError if the points of `shapes` are all fractions of the image size."""
    points = np.concatenate([np.empty((0, 2)), *shapes])
    # The corners of the first pixel are integers.
    if np.any(points % 1) and np.abs(points).max() <= _MAX_NORMALIZED_COORDINATE:
        raise ValueError(
            "the coordinates are normalized to 0..1, but pixels are expected. Multiply x by the "
            "image's width and y by its height"
        )


def read_shape(height: Any, width: Any) -> Shape | None:
    """The size that a file states. Tools that do not know it write 0 or null."""
    return (int(height), int(width)) if height and width else None


def as_relative(written: str) -> PurePosixPath:
    """A path from an annotation, which may have been written on Windows."""
    if not isinstance(written, str) or not written:
        raise ValueError(f"{written!r} is no file name")
    # Label Studio serves local storage as /data/local-files/?d=PATH, with PATH percent-encoded.
    if "local-files" in written and "?d=" in written:
        written = unquote(written.partition("?d=")[2])
    elif written.startswith(("http://", "https://")):
        written = unquote(written.partition("?")[0])
    return PurePosixPath(written.replace("\\", "/"))


def find_photo(folder: Path, path: PurePosixPath) -> str | None:
    """The file at `path` from `folder`; failing that, at the longest end of `path` that is there.

    Annotations keep the folders of the machine that they were made on.
    """
    for start in range(len(path.parts)):
        rest = os.path.join(*path.parts[start:])
        for spelled in dict.fromkeys([rest, composed(rest), unicodedata.normalize("NFD", rest)]):
            if os.path.isfile(found := os.path.normpath(folder / spelled)):
                return found
        # Its own folder is here, so another folder's photo of the same name is not it.
        place = PurePosixPath(*path.parts[start:-1])
        if (
            place.name
            and not place.is_absolute()
            and ".." not in place.parts
            and (folder / place).is_dir()
        ):
            break
    return None


def link_to(photo: PathLike, file: PathLike) -> str:
    """The path of `photo` as an annotation in `file` gives it."""
    photo, folder = os.path.abspath(photo), os.path.dirname(os.path.abspath(file))
    same_drive = Path(photo).drive == Path(folder).drive
    return Path(os.path.relpath(photo, folder) if same_drive else photo).as_posix()
