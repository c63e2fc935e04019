"""Shorten descriptors, and even out the variance of what is left."""

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import unit_rows


def learn_whitening(
    descriptors: NDArray[np.float32], n_components: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The mean, and the principal axes divided by the roots of their standard deviations.

    Going only half way to unit variance spreads a codebook beyond the few strongest directions,
    without amplifying the noise in the weakest.
    """
    mean = descriptors.mean(axis=0, dtype=np.float64)
    centred = descriptors - mean
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    variances, axes = variances[::-1][:n_components], axes[:, ::-1][:, :n_components]
    axes = axes * np.where(axes.sum(axis=0) < 0, -1, 1) / (variances + 1e-6) ** 0.25
    return mean.astype(np.float32), axes.astype(np.float32, order="C")


def whiten(
    descriptors: NDArray[np.float32], mean: NDArray[np.float32], axes: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Project descriptors as `learn_whitening` says, and scale them to unit length."""
    return unit_rows((descriptors - mean) @ axes)
