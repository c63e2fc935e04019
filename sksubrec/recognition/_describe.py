"""The vector that describes a segment: the codes pooled in it, and its outline."""

from collections.abc import Iterable, Sequence

import numpy as np

from sksubrec._core.arrays import Floats
from sksubrec._core.records import Encoding, Record
from sksubrec._core.segments import Segments
from sksubrec.features._outline import describe_outlines
from sksubrec.recognition._kernel_map import KernelMap, apply_kernel_map, fit_kernel_map

_N_LANDMARKS = 1024
# About the mean squared distance between the outlines of unrelated objects.
_KERNEL_WIDTH = 1.2
_OUTLINE_SCALE = np.float32(0.4**0.5)


def fit_outline_map(masks: Sequence[Segments]) -> KernelMap:
    """Learn to describe an outline by its likeness to those of `masks`."""
    chosen = masks[:: max(1, len(masks) // _N_LANDMARKS)]
    outlines = np.concatenate([describe_outlines(mask) for mask in chosen])
    return fit_kernel_map(outlines, _N_LANDMARKS, _KERNEL_WIDTH)


def describe(
    regions: Sequence[tuple[Encoding, Segments]], outline_map: KernelMap | None
) -> list[Floats]:
    """Blocks with a row for each segment of each photo: one for each cue, then the outline's."""
    blocks = _join([encoding.pool(segments) for encoding, segments in regions])
    if outline_map is not None:
        outlines = np.concatenate([describe_outlines(segments) for _, segments in regions])
        blocks.append(_OUTLINE_SCALE * apply_kernel_map(outline_map, outlines))
    return blocks


def describe_masks(records: Sequence[Record], outline_map: KernelMap | None) -> list[Floats]:
    """Blocks with a row for each selected mask of each record."""
    return describe([(record.encoding, record.selection.mask) for record in records], outline_map)


def describe_photos(records: Sequence[Record]) -> list[Floats]:
    """Blocks with a row for each whole photo."""
    return _join([record.encoding.pool_photo() for record in records])


def _join(parts: list[list[Floats]]) -> list[Floats]:
    return parts[0] if len(parts) == 1 else list(map(np.concatenate, zip(*parts, strict=True)))


def stack_rows(parts: Iterable[list[Floats]], n_rows: int) -> Floats:
    """Lay each part's blocks side by side and the parts under each other, as they arrive.

    The matrix may take gigabytes, so its parts are never all held beside it.
    """
    matrix, start = np.empty((0, 0), np.float32), 0
    for blocks in parts:
        if not start:
            matrix = np.empty((n_rows, sum(block.shape[1] for block in blocks)), np.float32)
        np.concatenate(blocks, axis=1, out=matrix[start : start + len(blocks[0])])
        start += len(blocks[0])
    return matrix
