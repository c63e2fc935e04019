"""Sums of absolute differences between all rows of two matrices, without storing the differences.

Four rows of `first` meet each row of `second` at once, so that a load serves four sums. Callers
keep `first` small enough for the cache.
"""

import numpy as np

from libc.math cimport fabsf

from sksubrec._core.simd cimport vectorized


def manhattan(const float[:, ::1] first, const float[:, ::1] second):
    """The L1 distances (n_first, n_second) between rows of one length."""
    out = np.zeros((first.shape[0], second.shape[0]), np.float32)
    cdef float[:, ::1] distances = out
    with nogil:
        fill_distances(first, second, distances)
    return out


cdef vectorized fill_distances(
    const float[:, ::1] first, const float[:, ::1] second, float[:, ::1] distances
) noexcept nogil:
    cdef Py_ssize_t block, i, j, k, last = first.shape[0] - 1
    cdef Py_ssize_t[4] at
    cdef const float* other
    cdef const float* rows[4]
    cdef float a, b, c, d
    for j in range(second.shape[0]):
        other = &second[j, 0]
        for block in range((last + 4) // 4):
            for i in range(4):
                at[i] = min(4 * block + i, last)
                rows[i] = &first[at[i], 0]
            a = b = c = d = 0
            for k in range(first.shape[1]):
                a += fabsf(rows[0][k] - other[k])
                b += fabsf(rows[1][k] - other[k])
                c += fabsf(rows[2][k] - other[k])
                d += fabsf(rows[3][k] - other[k])
            distances[at[0], j], distances[at[1], j] = a, b
            distances[at[2], j], distances[at[3], j] = c, d


def sum_gaps(const float[:, ::1] first, const float[:, ::1] second, const float[:, ::1] shares):
    """The sum of ``shares[i, j] * abs(first[i] - second[j])``, of shape (n_features,)."""
    out = np.zeros(first.shape[1])
    cdef double[::1] total = out
    cdef float[::1] partial = np.zeros(first.shape[1], np.float32)
    with nogil:
        add_gaps(first, second, shares, partial, total)
    return out


cdef vectorized add_gaps(
    const float[:, ::1] first, const float[:, ::1] second, const float[:, ::1] shares,
    float[::1] partial, double[::1] total,
) noexcept nogil:
    cdef Py_ssize_t block, i, j, k, last = first.shape[0] - 1
    cdef const float* other
    cdef const float* rows[4]
    cdef float[4] share
    cdef float* sums = &partial[0]
    for j in range(second.shape[0]):
        other = &second[j, 0]
        for block in range((last + 4) // 4):
            for i in range(4):
                rows[i] = &first[min(4 * block + i, last), 0]
                share[i] = shares[4 * block + i, j] if 4 * block + i <= last else 0
            for k in range(first.shape[1]):
                sums[k] += (
                    share[0] * fabsf(rows[0][k] - other[k])
                    + share[1] * fabsf(rows[1][k] - other[k])
                    + share[2] * fabsf(rows[2][k] - other[k])
                    + share[3] * fabsf(rows[3][k] - other[k])
                )
        # Single precision is enough for the terms of one row, not for those of all.
        for k in range(first.shape[1]):
            total[k] += sums[k]
            sums[k] = 0
