"""Chi-squared distances between all pairs of histograms."""

import numpy as np

from sksubrec._core.simd cimport vectorized

# Keeps 0 / 0 away from empty bins. Its square is still a normal float32.
cdef float TINY = 1e-18

cdef enum:
    # Rows are padded with zeros to a multiple of this, so that both halves are whole vectors.
    PADDING = 16


def chi2_distances(const float[:, ::1] histograms, const Py_ssize_t[::1] bins):
    """The (n, n) distances between the L1-normalised rows of `histograms[:, bins]`."""
    cdef Py_ssize_t n_rows = histograms.shape[0], row, k
    cdef Py_ssize_t width = (bins.shape[0] + PADDING - 1) // PADDING * PADDING
    cdef float[:, ::1] shares = np.zeros((n_rows, width), dtype=np.float32)
    distances = np.zeros((n_rows, n_rows), dtype=np.float32)
    cdef float[:, ::1] out = distances
    cdef double total, scale
    if not width:
        return distances
    with nogil:
        for row in range(n_rows):
            total = 0
            for k in range(bins.shape[0]):
                total += histograms[row, bins[k]]
            scale = 1 / total if total > 0 else 0
            for k in range(bins.shape[0]):
                shares[row, k] = <float> (histograms[row, bins[k]] * scale)
        compare_rows(shares, out)
    return distances


cdef vectorized compare_rows(const float[:, ::1] shares, float[:, ::1] out) noexcept nogil:
    cdef Py_ssize_t half = shares.shape[1] // 2, i, j, k
    cdef const float* x
    cdef const float* y
    cdef float total, gap1, gap2, sum1, sum2, tiny = TINY
    for i in range(shares.shape[0]):
        x = &shares[i, 0]
        for j in range(i):
            y = &shares[j, 0]
            total = 0
            # Division is the slow step, so two bins share one: a/b + c/d = (ad + cb) / bd.
            for k in range(half):
                gap1, sum1 = x[k] - y[k], max(x[k] + y[k], tiny)
                gap2, sum2 = x[half + k] - y[half + k], max(x[half + k] + y[half + k], tiny)
                total += (gap1 * gap1 * sum2 + gap2 * gap2 * sum1) / (sum1 * sum2)
            out[i, j] = out[j, i] = total
