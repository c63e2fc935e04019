"""Local descriptors of colour."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

# From RGB to brightness, red against green, and yellow against blue.
_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32) / 255
# Added to a patch's squared length before it is normalised, so that noise is not amplified.
_WEAK_CONTRAST = 0.02


def dense_colors(pixels: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The colours of the four quarters of 6-pixel squares that tile an RGB photo.

    Returns centres of shape (n, 2), in row-major order, and descriptors of shape (n, 12).
    """
    positions, patches = _patches(pixels, reduction=3, side=2, step=2)
    return positions, patches.reshape(len(patches), -1)


def dense_color_patches(
    pixels: NDArray[np.uint8],
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The coloured texture of a 10-pixel square every 6 pixels, apart from its brightness.

    Returns centres of shape (n, 2), in row-major order, and descriptors of shape (n, 75).
    """
    positions, patches = _patches(pixels, reduction=2, side=5, step=3)
    patches[:, 0] -= patches[:, 0].mean(axis=1, keepdims=True)
    patches[:, 1:] *= 0.5
    flat = patches.reshape(len(patches), -1)
    return positions, flat / np.sqrt(np.einsum("ij,ij->i", flat, flat) + _WEAK_CONTRAST)[:, None]


def _patches(
    pixels: NDArray[np.uint8], reduction: int, side: int, step: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Centres (n, 2) and opponent colours (n, 3, side * side) of a reduced photo's patches."""
    colors = np.asarray(Image.fromarray(pixels).reduce(reduction), np.float32) @ _OPPONENT.T
    windows = sliding_window_view(colors, (side, side), axis=(0, 1))[::step, ::step]
    corners = np.indices(windows.shape[:2], np.float32).reshape(2, -1).T * step
    return (corners + side / 2) * reduction, np.array(windows, np.float32).reshape(
        len(corners), 3, -1
    )
