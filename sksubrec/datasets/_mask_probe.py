"""Telling masks from images by their pixels, where file names allow both readings."""

from collections.abc import Sequence
from enum import IntEnum, auto
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.decoding import decode

_PROBE_COUNT = 3
# Fractions of a mask's foreground: equal to a neighbor, or saturated in a soft or lossy mask.
_MIN_CONSTANT_FRACTION = 0.8
_MIN_SATURATED_FRACTION = 0.4
_NOISE_LEVEL = 24


class _Content(IntEnum):
    """What a file contains. Of several files, the lowest value decides."""

    IMAGE = auto()
    GRAPHIC = auto()  # Constant colors without black.
    COLOR_MASK = auto()
    GRAY_MASK = auto()
    UNKNOWN = auto()  # Unreadable, or one nonzero value.
    EMPTY = auto()


def sample_evenly[T](items: Sequence[T], count: int) -> Sequence[T]:
    """Return at most `count` evenly spaced items."""
    return items[:: max(-(-len(items) // count), 1)]


def are_masks_of(masks: Sequence[Path], images: Sequence[Path], *, is_named: bool) -> bool:
    """Return whether the pixels say so. Without a name as evidence, both sides must be clear."""
    content = _probe_content(masks)
    if content in (_Content.IMAGE, _Content.UNKNOWN):
        return False
    image_content = _probe_content(images)
    if content is _Content.EMPTY:
        return is_named and image_content is _Content.IMAGE
    if is_named:
        return image_content < content or image_content >= _Content.UNKNOWN
    return content is not _Content.GRAPHIC and image_content is _Content.IMAGE


def are_photographs(paths: Sequence[Path]) -> bool:
    """Return whether JPEG files are mostly midtones, which not even a lossy color mask is."""
    for path in sample_evenly(paths, _PROBE_COUNT):
        if (values := _read_values(path)) is not None:
            is_extreme = (values <= _NOISE_LEVEL) | (values >= 255 - _NOISE_LEVEL)
            if is_extreme.mean() < 0.5 and _classify_values(values) is _Content.IMAGE:
                return True
    return False


def _probe_content(paths: Sequence[Path]) -> _Content:
    """Return what a few of `paths` contain."""
    content = _Content.EMPTY if paths else _Content.UNKNOWN
    for values in map(_read_values, sample_evenly(paths, _PROBE_COUNT)):
        content = min(content, _Content.UNKNOWN if values is None else _classify_values(values))
        if content is _Content.IMAGE:
            break
    return content


def _read_values(path: Path) -> NDArray | None:
    """Return the pixels without a constant alpha channel, or None for an unreadable file."""
    try:
        values = decode(path, str(path)).values
    except OSError, ValueError:
        return None
    is_opaque = values.shape[2] in (2, 4) and values[..., -1].min() == values[..., -1].max()
    return values[..., :-1] if is_opaque else values


def _classify_values(values: NDArray) -> _Content:
    if (values == values[0, 0]).all():
        return _Content.UNKNOWN if values.any() else _Content.EMPTY
    is_constant = np.zeros(values.shape[:2], dtype=bool)
    is_constant[:, 1:] = (values[:, 1:] == values[:, :-1]).all(axis=2)
    is_constant[1:] |= (values[1:] == values[:-1]).all(axis=2)
    # An image on a white background is mostly constant too, so exclude the commonest value.
    background = np.median(values[::4, ::4], axis=(0, 1))
    if is_constant[(values != background).any(axis=2)].mean() > _MIN_CONSTANT_FRACTION:
        if values.shape[2] < 3 or (values[..., :3] == values[..., :1]).all():
            return _Content.GRAY_MASK
        return _Content.COLOR_MASK if (~values[..., :3].any(axis=2)).any() else _Content.GRAPHIC
    if values.dtype == np.uint8 and not background.any():
        foreground = values.min(axis=2)[values.max(axis=2) > _NOISE_LEVEL]
        if foreground.size and np.mean(foreground > 255 - _NOISE_LEVEL) > _MIN_SATURATED_FRACTION:
            return _Content.GRAY_MASK
    return _Content.IMAGE
