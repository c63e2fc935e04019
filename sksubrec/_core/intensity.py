"""The mapping of stored values to 8-bit intensities: zero is black, and a white level is 255."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import row_blocks
from sksubrec._core.raster import Raster, split_alpha

_WHITE_LEVELS = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
# Cubic and Lanczos resampling push floats past black and white by up to this fraction of the range.
_OVERSHOOT = 0.25
# Fractional values that peak above 1 and below this are as likely HDR as a nearly black image.
_MIN_FLOAT_PEAK = 16
# The white level of 12-bit data that was divided by the 16-bit maximum, with its float32 rounding.
_NORMALIZED_12_BIT_LEVEL = float(np.float32(4095 / 65535)) * (1 + 1e-6)
# The brightest pixels of an image, which may be hot, are ignored: this many, or this fraction.
_MIN_OUTLIER_COUNT = 9
_OUTLIER_FRACTION = 2e-5
# The brightest training images, this fraction or one, raise the peak of the others by at most this
# factor, so that a few images with debris or another unit do not darken a dataset.
_BRIGHT_IMAGE_FRACTION = 0.05
_MAX_PEAK_RATIO = 4
# An image is out of range if more than this fraction of its values are far above the white level.
_MAX_CLIPPED_FRACTION = 0.05
# A temporary copy of this many pixels costs little memory.
BLOCK_PIXELS = 2**20


@dataclass(frozen=True)
class DecodingOptions:
    """How stored values become 8-bit RGB pixels.

    Attributes
    ----------
    white_level : int, "dtype" or None, default=None
        The value that maps to 255 in images of more than 8 bits. With None, each image gets the
        smallest usual level that its values fit under. "dtype" is 65535 for 16-bit integers, and
        as None for the types whose range says nothing about the data.
    apply_color_profile : bool, default=True
        Whether pixels are converted from their embedded ICC profile to sRGB.
    normalized_white_level : float, default=1.0
        Replaces `white_level` for floats in the range 0..1, which have another unit.
    """

    white_level: int | Literal["dtype"] | None = None
    apply_color_profile: bool = True
    normalized_white_level: float = 1.0


@dataclass(frozen=True)
class Peak:
    """The maximum value of an image without its hot pixels, and whether its values are floats."""

    value: float
    is_float: bool

    @property
    def is_normalized(self) -> bool:
        return self.is_float and self.value <= 1 + _OVERSHOOT


def measure_peak(raster: Raster, name: str) -> Peak:
    """Return the peak of the visible color values."""
    color, alpha = _split_straight_alpha(raster, name)
    _get_value_range(color, alpha, name)
    return _find_peak(color, alpha)


def fit_white_levels(peaks: Iterable[Peak]) -> DecodingOptions:
    """Return the options with the smallest usual white levels that `peaks` fit under."""
    peaks = list(peaks)
    levels = [_round_up_peak(peak) for peak in _cap_peaks(p for p in peaks if not p.is_normalized)]
    normalized_peaks = _cap_peaks(peak for peak in peaks if peak.is_normalized)
    normalized_peak = max((peak.value for peak in normalized_peaks), default=0)
    normalized_level = 1.0
    if 0 < normalized_peak <= _NORMALIZED_12_BIT_LEVEL:
        unused_bit_pairs = math.floor(math.log(_NORMALIZED_12_BIT_LEVEL / normalized_peak, 4))
        normalized_level = _NORMALIZED_12_BIT_LEVEL / 4**unused_bit_pairs
    return DecodingOptions(max(filter(None, levels), default=None), True, normalized_level)


def _cap_peaks(peaks: Iterable[Peak]) -> list[Peak]:
    """Limit the few highest peaks to `_MAX_PEAK_RATIO` times the highest of the others."""
    peaks = list(peaks)
    values = sorted(peak.value for peak in peaks if peak.value > 0)
    if len(values) < 3:
        return peaks
    limit = _MAX_PEAK_RATIO * values[-1 - max(1, int(_BRIGHT_IMAGE_FRACTION * len(values)))]
    return [replace(peak, value=min(peak.value, limit)) for peak in peaks]


def scale_to_uint8(raster: Raster, options: DecodingOptions, name: str) -> NDArray[np.uint8]:
    """Scale to 0..255 and composite over white. The result has one channel or three."""
    color, alpha = _split_straight_alpha(raster, name)
    if alpha is None and color.dtype == np.uint8:
        return ~color if raster.min_is_white else color
    opaque_level = 1 if alpha is None else _get_opaque_level(alpha, name)
    white_level = _get_white_level(color, alpha, options, name)
    pixels = np.empty(color.shape, np.uint8)
    for block in row_blocks(color, BLOCK_PIXELS):
        scaled = _get_visible_values(color, alpha, block).astype(np.float32)
        scaled *= 255 / white_level
        np.clip(scaled, 0, 255, out=scaled)
        if raster.min_is_white:
            scaled = 255 - scaled
        if alpha is not None:
            opacity = np.clip(alpha[block].astype(np.float32) / opaque_level, 0, 1)
            scaled = 255 - (255 - scaled) * opacity
        pixels[block] = np.rint(scaled, out=scaled)
    return pixels


def _split_straight_alpha(raster: Raster, name: str) -> tuple[NDArray, NDArray | None]:
    """Return the color channels, not premultiplied, and the alpha channel or None."""
    values = raster.values if raster.palette is None else raster.palette[raster.values[..., 0]]
    color, alpha = split_alpha(values)
    if alpha is None or not raster.premultiplied:
        return color, alpha
    opaque_level, straight = _get_opaque_level(alpha, name), np.empty_like(color)
    for block in row_blocks(color, BLOCK_PIXELS):
        opacity = np.where(alpha[block] > 0, alpha[block] / opaque_level, 1)
        divided = color[block] / opacity
        if color.dtype.kind != "f":
            divided = np.rint(divided.clip(max=opaque_level))
        straight[block] = divided
    return straight, alpha


def _get_visible_values(color: NDArray, alpha: NDArray | None, rows: slice) -> NDArray:
    # Values under transparent pixels are not validated and may be NaN, so they become 0.
    if alpha is None:
        return color[rows]
    return np.where(alpha[rows] > 0, color[rows], np.zeros((), color.dtype))


def _find_peak(color: NDArray, alpha: NDArray | None) -> Peak:
    pixel_count = color.shape[0] * color.shape[1]
    outlier_count = max(_MIN_OUTLIER_COUNT, int(_OUTLIER_FRACTION * pixel_count))
    rank = min(outlier_count, pixel_count // 100) + 1
    brightest = []
    for block in row_blocks(color, BLOCK_PIXELS):
        channels = np.moveaxis(_get_visible_values(color, alpha, block), 2, 0)
        maxima = np.maximum.reduce(np.ascontiguousarray(channels)).ravel()
        brightest.append(np.partition(maxima, -min(rank, len(maxima)))[-rank:].copy())
    return Peak(float(np.sort(np.concatenate(brightest))[-rank]), color.dtype.kind == "f")


def _round_up_peak(peak: Peak) -> int | None:
    """Return the maximum of the smallest even bit depth from 8, or None if the unit is unknown."""
    if peak.is_float and peak.value < _MIN_FLOAT_PEAK and not peak.value.is_integer():
        return None
    if peak.value <= 255 * (1 + _OVERSHOOT * peak.is_float):
        return 255
    return 4 ** math.ceil(math.ceil(peak.value).bit_length() / 2) - 1


def _get_white_level(
    color: NDArray, alpha: NDArray | None, options: DecodingOptions, name: str
) -> float:
    if color.dtype in (np.uint8, np.bool_):
        return 255 if color.dtype == np.uint8 else 1
    low, high = _get_value_range(color, alpha, name)
    is_float = color.dtype.kind == "f"
    dtype_level = 65535 if not is_float and color.itemsize == 2 else None
    level: float | None = dtype_level if options.white_level == "dtype" else options.white_level
    if is_float and low >= -_OVERSHOOT and _is_normalized(color, alpha, high):
        level = options.normalized_white_level
    elif level is None or low < (-_OVERSHOOT * high if is_float else 0):
        return _infer_white_level(low, high, is_float, name)
    if high <= (1 + _OVERSHOOT) * level or not _is_out_of_range(color, alpha, level):
        return level
    peak = _find_peak(color, alpha).value
    warnings.warn(
        f"{name} exceeds white_level={level:g}, which was fixed at fit, so its peak of {peak:g} "
        "is read as white.",
        stacklevel=3,
    )
    return peak


def _is_out_of_range(color: NDArray, alpha: NDArray | None, white_level: float) -> bool:
    """Return True if clipping at `white_level` would erase more than highlights."""
    clipped_count = sum(
        np.count_nonzero(_get_visible_values(color, alpha, rows) > (1 + _OVERSHOOT) * white_level)
        for rows in row_blocks(color, BLOCK_PIXELS)
    )
    return bool(clipped_count > _MAX_CLIPPED_FRACTION * color.size)


def _is_normalized(color: NDArray, alpha: NDArray | None, high: float) -> bool:
    """Return True if floats are in the range 0..1, apart from hot pixels."""
    if high <= 1 + _OVERSHOOT:
        return True
    peak = _find_peak(color, alpha)
    return peak.is_normalized and peak.value > 0 and bool(((color > 0) & (color < 1)).any())


def _get_opaque_level(alpha: NDArray, name: str) -> int:
    low, high = _get_value_range(alpha, None, name)
    if alpha.dtype == np.bool_:
        return 1
    # Without an opaque pixel, the values do not show the bit depth.
    if alpha.dtype.kind == "u" and alpha.itemsize == 2 and high not in _WHITE_LEVELS:
        return 65535
    return _infer_white_level(low, high, alpha.dtype.kind == "f", name)


def _get_value_range(values: NDArray, alpha: NDArray | None, name: str) -> tuple[float, float]:
    """Return the minimum and maximum of 0 and the visible values."""
    is_visible = True if alpha is None else alpha > 0
    low = float(values.min(initial=0, where=is_visible))
    high = float(values.max(initial=0, where=is_visible))
    if not np.isfinite([low, high]).all():
        raise ValueError(f"{name} contains NaN or infinity. Replace them, as np.nan_to_num does.")
    return low, high


def _infer_white_level(low: float, high: float, is_float: bool, name: str) -> int:
    """Return the smallest usual white level that one image's values fit under."""
    peak = Peak(high, is_float)
    if peak.is_normalized and low >= -_OVERSHOOT:
        return 1
    level = None if low < 0 and high < _MIN_FLOAT_PEAK else _round_up_peak(peak)
    min_value = -_OVERSHOOT * high if is_float and level == 255 else 0
    if level is None or level > _WHITE_LEVELS[-1] or low < min_value:
        raise ValueError(
            f"{name} has values from {low:g} to {high:g}, so black and white are unknown. Scale it "
            "to 0..1 or 0..255, and undo any mean subtraction."
        )
    return level
