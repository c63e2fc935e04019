"""The shape of a segment, apart from its size and place."""

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import unit_rows
from sksubrec._core.segments import Segments
from sksubrec.features._mirror import mirror_order
from sksubrec.features._outline_kernel import outline_histograms

_SIDE = 48
_N_CELLS = 8
_N_DIRECTIONS = 12
_ASPECT_WEIGHT = 0.4
# A shape resembles its mirror image, and can still be told from it.
_MIRROR_WEIGHT = 0.25
_MIRROR_ORDER = mirror_order((_N_CELLS, _N_CELLS, _N_DIRECTIONS), directions=True)


def describe_outlines(segments: Segments) -> NDArray[np.float32]:
    """Describe which way each segment's outline runs in each part of its box.

    Returns
    -------
    outlines : ndarray of shape (n_segments, 769), dtype float32
        The root of a histogram over 8 x 8 cells and 12 directions, blended with its mirror image
        and at unit length, then the logarithm of the box's aspect ratio.
    """
    boxes = segments.boxes
    histograms = np.zeros((len(segments), _N_CELLS, _N_CELLS, _N_DIRECTIONS), np.float32)
    members = segments.members.view(np.uint8)
    outline_histograms(segments.superpixels, members, boxes, _SIDE, histograms)
    roots = np.sqrt(histograms.reshape(len(segments), -1))
    directions = unit_rows(roots + _MIRROR_WEIGHT * (roots[:, _MIRROR_ORDER] - roots))
    aspect = np.log((boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1]))
    return np.column_stack([directions, (_ASPECT_WEIGHT * aspect).astype(np.float32)])
