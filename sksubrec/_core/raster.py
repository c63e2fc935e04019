"""The header and the stored values of an image, as the decoders return them."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Shape = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Raster:
    """The values of an image.

    Attributes
    ----------
    values : ndarray of shape (rows, columns, channels)
        Gray or RGB, then alpha if there are 2 or 4 channels. May be the caller's memory.
    shape : tuple of int
        Height and width of the image, even if `values` was decoded at a smaller size.
    palette : ndarray of shape (256, 4) or None
        If given, `values` has one channel of indices into these RGBA colors.
    palette_size : int
        The number of palette entries that the image defines.
    file_format : str or None
        Pillow's name of the format of a palette image, such as "GIF".
    lossy : bool
        Whether the file's compression may have changed the values.
    bilevel : bool
        Whether the file has one bit per pixel. `values` are then 0 and 255.
    min_is_white : bool
        Whether 0 is displayed as white. `values` are as stored.
    writer : str
        The software and description tags of a TIFF.
    fax_compressed : bool
        Whether the file is a CCITT (Group 3 or Group 4) TIFF.
    premultiplied : bool
        Whether the color channels are multiplied by alpha.
    color_profile : bytes or None
        The embedded ICC profile, unless decoding has applied it.
    """

    values: NDArray
    shape: Shape
    palette: NDArray[np.uint8] | None = None
    palette_size: int = 0
    file_format: str | None = None
    lossy: bool = False
    bilevel: bool = False
    min_is_white: bool = False
    writer: str = ""
    fax_compressed: bool = False
    premultiplied: bool = False
    color_profile: bytes | None = None


@dataclass(frozen=True)
class Header:
    """What is known about an image before its pixels are decoded.

    Attributes
    ----------
    shape : tuple of int
        Height and width of the values that `load` returns at full size.
    load : callable
        Takes the minimum required shape, and whether to convert CMYK with its color profile.
    orientation : int
        The EXIF orientation, from 1 to 8.
    is_oriented : bool
        Whether `load` and `shape` have `orientation` applied already.
    is_high_bit_depth : bool
        Whether the values have more than 8 bits.
    """

    shape: Shape
    load: Callable[[Shape, bool], Raster]
    orientation: int = 1
    is_oriented: bool = False
    is_high_bit_depth: bool = False

    @property
    def pending_orientation(self) -> int:
        """The orientation that remains to be applied after `load`."""
        return 1 if self.is_oriented else self.orientation

    def orient_shape(self, shape: Shape) -> Shape:
        """Convert a loaded shape to the EXIF-oriented one, or the reverse."""
        return (shape[1], shape[0]) if self.pending_orientation >= 5 else shape


class UnsupportedImageError(ValueError):
    """A decoding error whose message already names the image, the cause and the remedy."""


def make_raster(values: Any, **attributes: Any) -> Raster:
    """Wrap an array or a PIL image in a `Raster`."""
    values = np.atleast_3d(np.asarray(values))
    return Raster(values, values.shape[:2], **attributes)


def parse_orientation(tag_value: object) -> int:
    """Return the value of an orientation tag, or 1 if it is missing or invalid."""
    return int(tag_value) if isinstance(tag_value, Integral) and 1 <= int(tag_value) <= 8 else 1


def split_alpha(values: NDArray) -> tuple[NDArray, NDArray | None]:
    """Return the color channels of a raster's values, and the alpha channel if there is one."""
    if values.shape[2] in (2, 4):
        return values[..., :-1], values[..., -1:]
    return values, None
