"""The exponential chi-squared kernel, scaled to the histograms at hand."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sksubrec.submodular._chi2_kernel import chi2_distances

# Rows that are multiples of each other lie up to 1e-14 apart after rounding. A floor under the mean
# distance keeps that noise from being stretched into dissimilarity.
_MIN_MEAN_DISTANCE = 1e-7


def chi2_similarity(histograms: ArrayLike) -> NDArray[np.float32]:
    """Compare histograms by ``exp(-gamma * chi2)``, where 1 / gamma is their mean distance.

    Each row is scaled to sum to 1. Then ``chi2(x, y)`` is the sum of ``(x - y)**2 / (x + y)`` over
    the bins that are not empty in both, and the mean is over pairs of different rows.

    An all-zero row stays zero: it lies at distance 0 from its like and 1 from any other row, on a
    scale where disjoint histograms lie at 2. One row, or rows that are all equal, give all ones.

    Parameters
    ----------
    histograms : array-like of shape (n_histograms, n_bins)
        Finite and not negative. Read as float32.

    Returns
    -------
    similarity : ndarray of shape (n_histograms, n_histograms), dtype float32
        Symmetric, between 0 and 1, with ones on the diagonal.

    Notes
    -----
    Takes O(n_histograms**2 * n_used) time, where n_used bins are not empty in every row.

    Examples
    --------
    >>> from sksubrec.submodular import chi2_similarity
    >>> chi2_similarity([[1, 0], [2, 0], [0, 1]])[0].astype(float).round(2).tolist()
    [1.0, 1.0, 0.22]
    """
    rows = np.asarray(histograms, dtype=np.float32, order="C")
    if rows.ndim != 2:
        raise ValueError(f"histograms must have shape (n_histograms, n_bins); got {rows.shape}.")
    peaks = rows.max(axis=0, initial=0)
    if not (rows.min(initial=0) >= 0 and np.isfinite(peaks).all()):
        raise ValueError("histograms must be finite and not negative.")

    distances = chi2_distances(rows, np.flatnonzero(peaks))
    mean = float(distances.sum()) / max(len(rows) * (len(rows) - 1), 1)
    distances *= -1 / max(mean, _MIN_MEAN_DISTANCE)
    return np.exp(distances, out=distances)
