"""Files, PIL images and arrays as EXIF-oriented arrays of their stored values.

Images and masks are both decoded here; their readers decide what the values mean. Pillow decodes
everything but PNG and TIFF files of more than 8 bits, whose colors it would truncate to 8.
"""

import base64
import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BufferedReader, BytesIO
from typing import BinaryIO, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from sksubrec._core.pillow_decoding import read_file_header, read_image_header
from sksubrec._core.raster import Header, Raster, Shape, UnsupportedImageError, make_raster
from sksubrec._core.tiff_decoding import TIFF_SIGNATURES, read_tiff_header

type PathLike = str | os.PathLike[str]
type Picture = PathLike | NDArray | Image.Image

PICTURE_TYPES = (str, os.PathLike, np.ndarray, Image.Image)
MAX_PIXELS = 178_956_970  # Where Pillow refuses a file.


def is_path(value: object) -> TypeGuard[PathLike]:
    """Whether `value` names a file."""
    return isinstance(value, str | os.PathLike)


def name_of(picture: object, default: str) -> str:
    """The path of a picture that is a file, else `default`."""
    return str(os.fspath(picture)) if is_path(picture) else default


def decode(
    picture: Picture,
    name: str,
    get_min_shape: Callable[[Shape], Shape] | None = None,
    *,
    apply_cmyk_profile: bool = False,
) -> Raster:
    """Read an image's values and apply its EXIF orientation.

    Parameters
    ----------
    picture : path, ndarray or PIL image
        It is left unchanged.
    name : str
        What errors call it.
    get_min_shape : callable, default=None
        Maps the oriented shape to the smallest one that the caller needs. A JPEG file is then
        decoded at a half, a quarter or an eighth of its size if that is still as large.
    apply_cmyk_profile : bool, default=False
        Whether CMYK is converted to RGB with its color profile.
    """
    with open_header(picture, name) as header:
        shape = header.orient_shape(header.shape)
        min_shape = header.orient_shape(get_min_shape(shape) if get_min_shape else shape)
        raster = header.load(min_shape, apply_cmyk_profile)
    values, orientation = raster.values, header.pending_orientation
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return replace(raster, values=values, shape=shape)


@contextmanager
def open_file(path: PathLike, name: str) -> Iterator[BufferedReader]:
    """Open a file that must exist and hold something."""
    if not os.path.exists(path):
        where = "" if os.fspath(path) in name else f" ({os.fspath(path)})"
        raise FileNotFoundError(f"{name}{where} does not exist. Check the path.")
    if not os.path.isfile(path):
        raise ValueError(f"{name} is not a file. For a folder, use sksubrec.datasets.load_folder.")
    if os.path.getsize(path) == 0:
        raise ValueError(f"{name} is an empty file. Copy it again, or leave it out.")
    with open(path, "rb") as file:
        yield file


@contextmanager
def open_header(picture: Picture, name: str) -> Iterator[Header]:
    """Read an image's header, whose `load` is valid inside the context."""
    if isinstance(picture, np.ndarray):
        yield _checked(_array_header(picture, name), name)
    elif isinstance(picture, Image.Image):
        with _explained(name, "Pass its path, or call load() before its file is closed."):
            yield _checked(read_image_header(picture), name)
    elif is_path(picture):
        with open_file(picture, name) as file, _explained(name, "Copy it again, or leave it out."):
            embeds = os.fspath(picture).lower().endswith(".json")
            yield _checked(
                _read_any_file_header(_embedded(file, name) if embeds else file, name), name
            )
    else:
        raise TypeError(
            f"{name} is a {type(picture).__name__}. Pass a path, a NumPy array or a PIL image."
        )


def is_high_bit_depth(picture: Picture, name: str) -> bool:
    """Return whether an image has more than 8 bits per channel, from its header alone."""
    with open_header(picture, name) as header:
        return header.is_high_bit_depth


def _checked(header: Header, name: str) -> Header:
    height, width = header.shape
    if height * width == 0:
        raise UnsupportedImageError(
            f"{name} has no pixels: it is {width} x {height}. Leave it out."
        )
    if height * width > MAX_PIXELS:
        raise _too_large(name)
    return header


def _too_large(name: str) -> UnsupportedImageError:
    return UnsupportedImageError(
        f"{name} has more than {MAX_PIXELS // 10**6} megapixels. Shrink it first."
    )


@contextmanager
def _explained(name: str, way_out: str) -> Iterator[None]:
    """Turn whatever a decoder raises into an error that names the picture."""
    try:
        with warnings.catch_warnings():
            # Pillow warns from half the limit on, which phone cameras reach.
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            warnings.filterwarnings("ignore", "(Possibly c|C)orrupt EXIF", module="PIL")
            yield
    except UnsupportedImageError, MemoryError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(name) from error
    except UnidentifiedImageError as error:
        raise ValueError(
            f"{name} is not an image in a known format, or is damaged. Save it as JPEG, PNG or "
            "TIFF."
        ) from error
    except Exception as error:  # The decoders share no base class.
        raise ValueError(
            f"{name} cannot be decoded; it may be truncated or damaged ({error!r}). {way_out}"
        ) from error


def _array_header(array: NDArray, name: str) -> Header:
    if array.dtype.kind not in "buif":
        raise TypeError(f"{name} is an array of {array.dtype}. Pass an array of real numbers.")
    if array.ndim == 3 and array.shape[0] <= 4 < array.shape[2]:
        raise ValueError(
            f"{name} has shape {array.shape}, with channels first. Put them last with "
            "np.moveaxis(array, 0, -1)."
        )
    if array.ndim != 2 and not (array.ndim == 3 and 1 <= array.shape[2] <= 4):
        raise ValueError(
            f"{name} has shape {array.shape}. Pass an array of shape (height, width) or "
            "(height, width, channels), with 1 to 4 channels."
        )
    return Header(
        (array.shape[0], array.shape[1]),
        lambda *_: make_raster(array),
        is_high_bit_depth=array.dtype not in (np.uint8, np.bool_),
    )


def _embedded(file: BinaryIO, name: str) -> BinaryIO:
    """The photo inside a LabelMe file. Reading it here keeps a set of them out of memory."""
    content = json.load(file)
    if not isinstance(content, dict) or not content.get("imageData"):
        raise UnsupportedImageError(f"{name} is a JSON file with no photo in it. Pass the photo.")
    # Browser tools put "data:image/png;base64," in front.
    return BytesIO(base64.b64decode(content["imageData"].rpartition(",")[2]))


def _read_any_file_header(file: BinaryIO, name: str) -> Header:
    is_tiff = file.read(4) in TIFF_SIGNATURES
    file.seek(0)
    return read_tiff_header(file, name) if is_tiff else read_file_header(file)
