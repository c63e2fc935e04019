"""Binarization of masks with antialiased, feathered or compressed edges.

A soft mask is a binary mask after a local filter, and its contour shows the filter: smoothing
leaves a monotonic slope, compression leaves ringing, and a hard brush leaves a fringe of partly
covered pixels. A label image is piecewise constant, so its contour is a step. A mask is thresholded
only on such evidence, never because its values are close to 0 or to their maximum.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import label as label_regions
from skimage.morphology import local_maxima

from sksubrec._core.arrays import Floats

# Ringing moves a value away from the background or the foreground by this fraction of their gap.
RINGING_FRACTION = 0.1
# Compression shifts the value of a constant block by less than this fraction.
_MAX_BLOCK_ERROR = 0.02
# The macroblock of WebP and of JPEG with chroma subsampling.
_MAX_BLOCK_SIZE = 16
# Ringing of few distinct values is this faint, and this fraction of it is not in a plateau.
_MAX_MEDIAN_GRAY_ERROR = 3
_MIN_SPECK_FRACTION = 0.85
# Feathering grows with the image.
_EDGE_PIXELS = 16
_EDGE_FRACTION = 0.02
# Edge pixels are a minority of the mask, and a few of them are flat, on ridges and saddles.
_MAX_EDGE_FRACTION = 1 / 3
_MAX_FLAT_FRACTION = 0.02
# A soft brush leaves faint specks far from the contour. This is their limit, in object areas.
_MAX_STRAY_FRACTION = 0.005
# Fewer pixels or regions than this on either side of the contour are no evidence of a filter.
_MIN_EVIDENCE_COUNT = 5
# The fraction of the contour that must be sloped: in any mask, and in one with many low peaks.
_MIN_SLOPE_COVERAGE = 0.15
_MIN_SLOPE_COVERAGE_WITH_PEAKS = 0.4
# With fewer distinct values, each may be a class, so none may form a plateau or a peak.
_MIN_CONTINUOUS_LEVELS = 16
_FULL_COVERAGE_VALUES = (1, 255, 65535)


def get_foreground_value(plane: NDArray) -> float:
    """Return the value of the object's interior in a mask with a positive maximum."""
    # Ringing lifts the maximum above that value, and a wide slope lowers the median.
    return float(np.quantile(plane[plane > plane.max() / 2], 0.85, method="lower"))


def binarize_soft_mask(plane: NDArray, lossy: bool) -> NDArray[np.bool_] | None:
    """Threshold `plane` at half its foreground value, or return None if it is no soft mask.

    With `lossy`, the file format is the evidence of a filter.
    """
    if plane.max() <= 0:
        return None
    foreground_value = get_foreground_value(plane)
    heights = np.ascontiguousarray(plane, dtype=np.float32) / np.float32(foreground_value)
    is_inside = heights > 0.5
    if not lossy:
        levels = np.unique(heights)
        has_evidence = min(np.sum(levels <= 0.5), np.sum(levels > 0.5)) >= 2 and (
            _has_slopes(heights, levels)
            or _has_ringing(heights, levels)
            or (foreground_value in _FULL_COVERAGE_VALUES and _has_fringe(heights, levels))
        )
        if not has_evidence:
            return None
    return is_inside if _is_binary_away_from_contour(heights, is_inside) else None


def _is_binary_away_from_contour(heights: Floats, is_inside: NDArray[np.bool_]) -> bool:
    is_edge = np.abs(heights - is_inside) > RINGING_FRACTION
    radius = max(_EDGE_PIXELS, round(_EDGE_FRACTION * max(heights.shape)))
    is_flat, is_far = _find_flat_pixels(heights, 1), _find_flat_pixels(is_inside, radius)
    # A second plateau in the background is a dim label.
    background = heights[is_flat & is_far & ~is_inside]
    return bool(
        is_edge.mean() <= _MAX_EDGE_FRACTION
        and is_flat[is_edge].sum() <= _MAX_FLAT_FRACTION * is_edge.sum()
        and is_far[is_edge].sum() <= _MAX_STRAY_FRACTION * is_inside.sum()
        and (background.size == 0 or np.ptp(background) <= _MAX_BLOCK_ERROR)
    )


def _has_slopes(heights: Floats, levels: Floats) -> bool:
    """Return True if the values rise gradually across enough of the contour."""
    crossing_count, slope_count = np.add(_count_slopes(heights), _count_slopes(heights.T))
    if slope_count < max(2 * _MIN_EVIDENCE_COUNT, _MIN_SLOPE_COVERAGE * crossing_count):
        return False
    low_peaks = heights[local_maxima(heights) & (heights < 1)]
    is_mostly_sloped = slope_count >= _MIN_SLOPE_COVERAGE_WITH_PEAKS * crossing_count
    if len(levels) >= _MIN_CONTINUOUS_LEVELS:
        return bool(is_mostly_sloped or len(low_peaks) <= _MAX_FLAT_FRACTION * slope_count)
    if (_find_flat_pixels(heights, 1) & (heights != 0) & (heights != 1)).any():
        return False
    # Lanczos resampling leaves a faint ridge along the contour.
    has_ridge = is_mostly_sloped and len(low_peaks) >= slope_count / 2
    return len(low_peaks) == 0 or bool(has_ridge and low_peaks.max() <= RINGING_FRACTION)


def _count_slopes(heights: Floats) -> tuple[int, int]:
    """Count the vertical crossings of the contour, and those that are monotonic and gradual."""
    is_inside = heights > 0.5
    rows, columns = np.nonzero(is_inside[1:] != is_inside[:-1])
    # Each profile is two pixels on either side of a crossing, from the outside to the inside.
    profile_rows = (rows[:, None] + np.arange(-1, 3)).clip(0, len(heights) - 1)
    profiles = heights[profile_rows, columns[:, None]]
    profiles = np.where(profiles[:, 1:2] > 0.5, profiles[:, ::-1], profiles)
    outer_steps, _, inner_steps = np.diff(profiles).T
    is_monotonic = np.minimum(outer_steps, inner_steps) >= -RINGING_FRACTION
    is_gradual = np.maximum(outer_steps, inner_steps) > RINGING_FRACTION / 2
    return len(profiles), int(np.sum(is_monotonic & is_gradual))


def _has_ringing(heights: Floats, levels: Floats) -> bool:
    """Return True for the pixels of a JPEG or WebP: faint noise, in many small regions."""
    is_inside = heights > 0.5
    errors = np.abs(heights - is_inside)
    is_noise = (errors > 0) & ~_find_flat_pixels(heights, 1)
    region_count = _count_intermediate_regions(heights, levels)
    if len(levels) >= _MIN_CONTINUOUS_LEVELS:
        # The value of an instance forms one region, where those of noise recur.
        is_recurring = region_count >= 1.5 * len(levels) and is_noise.any()
        return bool(is_recurring and np.median(errors[is_noise]) <= RINGING_FRACTION)
    # At high qualities, thin specks in the blocks on the contour are off by a few 8-bit levels.
    gray_errors = np.rint(255 * errors[errors > 0])
    return bool(
        errors.max() <= RINGING_FRACTION
        and gray_errors.min() >= 1
        and np.median(gray_errors) <= _MAX_MEDIAN_GRAY_ERROR
        and is_noise.sum() >= _MIN_SPECK_FRACTION * len(gray_errors)
        and region_count >= max(2 * _MIN_EVIDENCE_COUNT, 1.5 * len(levels))
        and not errors[_find_flat_pixels(is_inside, _MAX_BLOCK_SIZE)].any()
    )


def _has_fringe(heights: Floats, levels: Floats) -> bool:
    """Return True if all intermediate values are single pixels or pairs on the contour."""
    is_intermediate = (heights != 0) & (heights != 1)
    is_solid = heights == 1
    is_on_contour = ndimage.maximum_filter(is_solid, 3) & ndimage.maximum_filter(heights == 0, 3)
    min_region_count = max(_MIN_EVIDENCE_COUNT, is_intermediate.sum() / 2)
    return bool(
        is_on_contour[is_intermediate].all()
        and _count_intermediate_regions(heights, levels) >= min_region_count
    )


def _count_intermediate_regions(heights: Floats, levels: Floats) -> int:
    """Count the connected regions of one value other than the background and the foreground."""
    is_intermediate = (heights != 0) & (heights != 1)
    level_numbers = np.zeros(heights.shape, np.min_scalar_type(len(levels)))
    level_numbers[is_intermediate] = np.searchsorted(levels, heights[is_intermediate]) + 1
    return int(label_regions(level_numbers, return_num=True, connectivity=1)[1])


def _find_flat_pixels(values: NDArray, radius: int) -> NDArray[np.bool_]:
    """Return whether the square of `radius` around each pixel has one value."""
    size = 2 * radius + 1
    return ndimage.minimum_filter(values, size) == ndimage.maximum_filter(values, size)
