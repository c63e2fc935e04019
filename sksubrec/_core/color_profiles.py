"""Conversion from embedded ICC profiles to sRGB."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

_COLOR_SPACE_FIELD = slice(16, 20)
_COLOR_SPACES = {"L": b"GRAY", "RGB": b"RGB ", "CMYK": b"CMYK"}
# The many variants of the sRGB profile differ by their rounding.
_SRGB_TOLERANCE = 1


@lru_cache(maxsize=16)
def get_srgb_transform(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the transform of Pillow `mode` pixels from `profile` to sRGB.

    Return None if `profile` is missing, invalid, for another color space, or equivalent to sRGB.
    """
    if profile is None or profile[_COLOR_SPACE_FIELD] != _COLOR_SPACES.get(mode):
        return None
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except OSError, ImageCms.PyCMSError:
        return None
    return None if mode != "CMYK" and _is_identity(transform, mode) else transform


def _is_identity(transform: ImageCms.ImageCmsTransform, mode: str) -> bool:
    lattice = np.indices((16, 16, 16), np.uint8).reshape(3, 1, -1).T * np.uint8(17)
    probe = Image.fromarray(lattice).convert(mode)
    difference = np.asarray(transform.apply(probe), np.int16) - np.asarray(probe.convert("RGB"))
    return bool(np.abs(difference).max() <= _SRGB_TOLERANCE)


def convert_to_srgb(pixels: NDArray[np.uint8], profile: bytes | None) -> NDArray[np.uint8]:
    """Convert pixels of shape (rows, columns, 1 or 3) to sRGB, without modifying them."""
    is_gray = pixels.shape[2] == 1
    transform = get_srgb_transform(profile, "L" if is_gray else "RGB")
    if transform is None:
        return pixels
    return np.asarray(transform.apply(Image.fromarray(pixels[..., 0] if is_gray else pixels)))


def is_rgb_profile(profile: bytes | None) -> bool:
    """Return True if `profile` declares the RGB color space."""
    return profile is not None and profile[_COLOR_SPACE_FIELD] == _COLOR_SPACES["RGB"]
