"""The small pictures in the pages."""

import base64
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sksubrec._core.drawing import FOUND_COLOUR, TRUE_COLOUR, draw_masks
from sksubrec._core.images import PER_IMAGE_OPTIONS, read_photo, working_shape
from sksubrec._core.masks import read_mask
from sksubrec._core.sample import Sample
from sksubrec._core.segments import resample

_THUMBNAIL_SIDE = 240


def shrink_mask(mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """A mask at the size of a thumbnail, at one bit a pixel."""
    shape = working_shape((len(mask), mask.shape[1]), _THUMBNAIL_SIDE)
    return np.packbits(resample(mask, shape), axis=1)


def thumbnail(sample: Sample, small_mask: NDArray[np.uint8] | None = None) -> str:
    """A small photo as a data URL, with its own mask and a model's from `shrink_mask`."""
    photo, masks = read_photo(sample, _THUMBNAIL_SIDE, options=PER_IMAGE_OPTIONS), []
    if truth := read_mask(sample, photo.shape):
        masks.append((truth.object, TRUE_COLOUR))
    if small_mask is not None:
        found = np.unpackbits(small_mask, axis=1, count=photo.pixels.shape[1]).view(bool)
        masks.append((found, FOUND_COLOUR))
    drawn = Image.fromarray(draw_masks(photo.pixels, masks))
    drawn.save(file := BytesIO(), "JPEG", quality=85, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
