"""Move a coarse outline onto the object's edge, at the photo's own resolution.

The mask is carried up a pyramid of halvings as a field, from 0 (background) to 255 (object).
At each level, blurring the field gives a prior that has forgotten the outline's steps, and marks
the band where the outline may move: wherever the prior is neither 0 nor 255. There,

    field = sharpen(smooth(clip(prior + weight * log(p(colour | object) / p(colour | background)))))

with both densities estimated from nearby pixels. Where the two sides differ in colour, the outline
jumps to the edge between them. Where they do not, it follows the smooth prior. A level only has to
mend the pixel or two by which the one before it is off, so the band stays a few pixels wide.
"""

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.segments import nearest_indices, resample
from sksubrec.segmentation._refine_kernel import blur, colour_odds, enlarge, find_band, halve

# The coarsest level is about as large as the working size, unless that would flatten a strip.
_MAX_LONG_SIDE = 400
_MIN_SHORT_SIDE = 32
# The band's radius on the coarsest level, as a share of the long side: about half a superpixel.
_REACH = 0.02
_FINE_RADIUS = 5
_SMOOTHING_RADIUS = 2
_COLOUR_WEIGHT = 30
# Sharpening leaves a ramp about a pixel wide, which tells the next level where in it the edge lies.
_SHARPENING = 4


def refine_mask(coarse: NDArray[np.bool_], pixels: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Cut the object out of a full-size photo, given a coarse mask of it.

    Parameters
    ----------
    coarse : ndarray of shape (rows, columns), dtype bool
        A mask that covers the whole photo, at any size.
    pixels : ndarray of shape (height, width, 3), dtype uint8
        The photo.

    Returns
    -------
    mask : ndarray of shape (height, width), dtype bool
        The object. It is empty only if `coarse` is: one that refinement would
        erase is returned as it came, at the photo's size.

    Notes
    -----
    The outline moves by a few percent of the long side at most, so a missing part stays missing.
    Specks and hairs much thinner than that are smoothed away unless their colour stands out.

    Takes a few vectorised passes over the photo, and colour comparisons in proportion to the
    outline's length. Needs about 5 bytes a pixel.
    """
    if coarse.ndim != 2 or coarse.size == 0:
        raise ValueError(f"coarse must have shape (rows, columns); got {coarse.shape}.")
    if pixels.shape[2:] != (3,) or pixels.size == 0 or pixels.dtype != np.uint8:
        raise ValueError(
            "pixels must be uint8 of shape (height, width, 3); "
            f"got {pixels.dtype} of shape {pixels.shape}."
        )
    if coarse.all() or not coarse.any():
        return np.full(pixels.shape[:2], coarse.any())

    coarsest, *finer = _pyramid(pixels)
    field = resample(coarse, coarsest.shape[:2]).astype(np.uint8, order="C") * np.uint8(255)
    # A band as wide as the object would blur it away.
    object_side = np.count_nonzero(field) ** 0.5
    radius = min(_REACH * min(max(field.shape), _MAX_LONG_SIDE), object_side / 4)
    field = _snap(field, coarsest, max(1, round(radius)))
    for level in finer:
        field = _snap(enlarge(field, *level.shape[:2]), level, _FINE_RADIUS)
    mask = field > 127
    return mask if mask.any() else _unrefined(coarse, mask.shape)


def _pyramid(pixels: NDArray[np.uint8]) -> list[NDArray[np.uint8]]:
    """The photo and its halvings, smallest first."""
    levels = [np.ascontiguousarray(pixels)]
    while max(shape := levels[0].shape[:2]) > _MAX_LONG_SIDE and min(shape) >= 2 * _MIN_SHORT_SIDE:
        levels.insert(0, halve(levels[0]))
    return levels


def _snap(field: NDArray[np.uint8], pixels: NDArray[np.uint8], radius: int) -> NDArray[np.uint8]:
    """Redraw the outline within `radius` pixels of where it is."""
    prior = blur(field, _tent(radius))
    band = rows, columns = find_band(prior)
    # The samples then span about twice the band, so that both sides have some beyond doubt.
    odds = colour_odds(pixels, field, prior, rows, columns, spacing=(radius + 1) // 2)
    prior[band] = np.clip(prior[band] + _COLOUR_WEIGHT * odds + 0.5, 0, 255)
    smooth = blur(prior, _tent(min(radius, _SMOOTHING_RADIUS)))[band]
    prior[band] = np.clip(_SHARPENING * (smooth - np.float32(127.5)) + 128, 0, 255)
    return prior


def _tent(radius: int) -> NDArray[np.uint8]:
    """The taps of a triangular filter, rounded so that they sum to 256."""
    heights = radius + 1 - np.abs(np.arange(-radius, radius + 1))
    return np.diff(np.rint(256 * heights.cumsum() / heights.sum()), prepend=0).astype(np.uint8)


def _unrefined(coarse: NDArray[np.bool_], shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The coarse mask at `shape`. Its first pixel is kept even if shrinking would skip it."""
    mask = resample(coarse, shape).copy()
    row, column = np.unravel_index(coarse.argmax(), coarse.shape)
    rows, columns = map(nearest_indices, shape, coarse.shape, strict=True)
    mask[rows[row], columns[column]] = True
    return mask
