"""SIFT descriptors on a regular grid."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from sksubrec.features._sift_kernel import describe_grid

# Far beyond any intensity, and far below where squared gradients overflow float32.
_MAX_INTENSITY = 1e9


def dense_sift(
    gray: ArrayLike,
    step: int = 6,
    patch_size: int = 16,
    *,
    root: bool = False,
    contrast_threshold: float = 0.02,
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Describe every patch of a regular grid by its SIFT descriptor.

    A descriptor is a histogram of gradients over 4 x 4 cells and 8 orientations, with bilinear
    bins. It is normalised, clipped at 0.2 and normalised again. The window is flat: Lowe's
    Gaussian weights whole cells instead of pixels, so that patches share their cells' sums.

    Parameters
    ----------
    gray : array-like of shape (height, width)
        Intensities: uint8 from 0 to 255, or floating point from 0 to 1. The scale matters only
        to `contrast_threshold`.
    step : int, default=6
        Pixels between neighbouring patches.
    patch_size : int, default=16
        Side of a patch in pixels, a multiple of 4.
    root : bool, default=False
        Return RootSIFT: the square root of the descriptor scaled to sum 1.
    contrast_threshold : float, default=0.02
        A patch's contrast is the length of its raw histogram divided by a cell's area: about
        three times the slope of a uniform ramp, in intensity (0 to 1) per pixel. Below the
        threshold a descriptor has length ``contrast / contrast_threshold`` instead of 1, so that
        noise is not amplified. A blank patch is the zero vector at any threshold.

    Returns
    -------
    positions : ndarray of shape (n_patches, 2), dtype float32
        (row, column) of the patch centres, in row-major order. The grid is centred on the image
        and holds only whole patches: none if the image is smaller than one.
    descriptors : ndarray of shape (n_patches, 128), dtype float32
        Ordered by cell row, cell column and orientation. Orientation 0 is a gradient towards the
        right and 2 is one towards the bottom.

    Examples
    --------
    >>> import numpy as np
    >>> from sksubrec.features import dense_sift
    >>> positions, descriptors = dense_sift(np.eye(28))
    >>> positions[:2].tolist(), descriptors.shape
    ([[8.0, 8.0], [8.0, 14.0]], (9, 128))
    """
    image = _check_gray(gray)
    check_scalar(step, "step", Integral, min_val=1)
    check_scalar(patch_size, "patch_size", Integral, min_val=4)
    if patch_size % 4:
        raise ValueError(f"patch_size must be a multiple of 4, got {patch_size}.")
    if not contrast_threshold >= 0:
        raise ValueError(f"contrast_threshold must be at least 0, got {contrast_threshold}.")

    cell_size = int(patch_size) // 4
    rows, columns = (_first_cell_centres(side, int(step), cell_size) for side in image.shape)
    positions = np.empty((len(rows), len(columns), 2), np.float32)
    positions[..., 0] = rows[:, None] + 1.5 * cell_size
    positions[..., 1] = columns + 1.5 * cell_size
    descriptors = np.empty((len(rows), len(columns), 128), np.float32)
    if descriptors.size:
        window = _cell_weights(cell_size)
        describe_grid(
            image,
            rows[0],
            columns[0],
            step,
            cell_size,
            window,
            contrast_threshold,
            root,
            descriptors,
        )
    return positions.reshape(-1, 2), descriptors.reshape(-1, 128)


def _check_gray(gray: ArrayLike) -> NDArray[np.float32]:
    """Return the image as contiguous float32, with white at 1."""
    image = np.asarray(gray)
    if image.ndim != 2:
        raise ValueError(f"gray must have shape (height, width), got {image.shape}.")
    if image.dtype == np.uint8:
        return np.multiply(image, np.float32(1 / 255), order="C")
    if image.dtype.kind != "f":
        raise ValueError(
            f"gray must be uint8 (0 to 255) or floating point (0 to 1), got {image.dtype}."
        )
    if not float(np.abs(image).max(initial=0)) <= _MAX_INTENSITY:
        raise ValueError("gray holds NaN, infinite or huge values. Expected values from 0 to 1.")
    return np.ascontiguousarray(image, np.float32)


def _first_cell_centres(side: int, step: int, cell_size: int) -> NDArray[np.intp]:
    """Place the patches along one axis, sharing what is left over between the two ends."""
    slack = side - 4 * cell_size
    return np.arange(slack % step // 2, slack + 1, step) + cell_size // 2


def _cell_weights(cell_size: int) -> NDArray[np.float32]:
    """Average a Gaussian with sigma of half a patch over each cell, and divide by a cell's area."""
    in_cells = np.arange(4)[:, None] - 1.5 + np.arange(1 - cell_size, cell_size) / cell_size
    profile = np.exp(-0.5 * (in_cells / 2) ** 2).mean(axis=1) / cell_size
    return np.outer(profile, profile).astype(np.float32)
