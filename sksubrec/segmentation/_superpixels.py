"""Small, connected regions of even colour."""

import numpy as np
from numpy.typing import NDArray

from sksubrec.segmentation._pixels_kernel import cluster_pixels, connect_clusters

COMPACTNESS = 14.0  # the CIELAB distance that counts as much as one grid step
N_ITER = 4


def find_superpixels(lab: NDArray[np.float32], n_superpixels: int) -> NDArray[np.int32]:
    """Cut a photo into superpixels by local k-means (SLIC), in time linear in its pixels.

    Parameters
    ----------
    lab : ndarray of shape (3, rows, columns), dtype float32
        The photo's CIELAB planes, from `to_lab`.
    n_superpixels : int
        About how many are wanted. The starting grid is never finer than 2 pixels.

    Returns
    -------
    ndarray of shape (rows, columns), dtype int32
        Labels from 0, in order of first appearance. Each is one 4-connected region.
    """
    _, rows, columns = lab.shape
    step = max(2.0, (rows * columns / n_superpixels) ** 0.5)
    n_down, n_across = max(1, round(rows / step)), max(1, round(columns / step))
    clusters = cluster_pixels(lab, n_down, n_across, (COMPACTNESS / step) ** 2, N_ITER)
    return connect_clusters(lab, clusters, round(step**2 / 4))
