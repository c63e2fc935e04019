"""Polygons as pixels."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

# Pillow rounds vertices and fills every pixel that an edge touches, which widens a polygon by
# half a pixel. A finer grid divides that error.
_SUPERSAMPLING = 4


def polygon_cover(vertices: NDArray, shape: tuple[int, int]) -> NDArray[np.float32]:
    """The share of each pixel that lies inside a polygon.

    Parameters
    ----------
    vertices : ndarray of shape (n_vertices, 2)
        Positions (x, y), with the first pixel spanning 0 to 1. They may lie outside `shape`.
    shape : tuple of int
        Height and width of the result.
    """
    fine = Image.new("L", (_SUPERSAMPLING * shape[1], _SUPERSAMPLING * shape[0]))
    ImageDraw.Draw(fine).polygon((_SUPERSAMPLING * vertices).ravel().tolist(), fill=255)
    return np.asarray(fine.reduce(_SUPERSAMPLING), np.float32) / np.float32(255)
