"""Photos with masks drawn on them, for the pages and the displays."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sksubrec._core.segments import resample

Colour = tuple[int, int, int]

# Blue and yellow, which the common kinds of colour blindness keep apart. The templates name them.
TRUE_COLOUR, FOUND_COLOUR = (0, 170, 255), (255, 220, 0)
_DIMMING = 0.5
_SIDE_IN_OUTLINES = 120


def draw_masks(
    photo: NDArray[np.uint8], masks: Sequence[tuple[NDArray[np.bool_], Colour]]
) -> NDArray[np.uint8]:
    """A copy of an RGB photo, dimmed outside all the masks, and with each outlined in its colour.

    The masks are stretched over the photo.
    """
    shape = len(photo), photo.shape[1]
    stretched = [(resample(mask, shape), colour) for mask, colour in masks]
    lit = np.any([mask for mask, _ in stretched], axis=0)[..., None] if masks else True
    drawn = np.where(lit, photo, (photo * _DIMMING).astype(np.uint8))
    width = ceil(max(shape) / _SIDE_IN_OUTLINES)
    for mask, colour in stretched:
        drawn[mask & ~ndimage.binary_erosion(mask, iterations=width)] = colour
    return drawn
