"""Exact nearest atoms, at little more than the cost of one matrix product.

Since |x - a|^2 = |x|^2 + 2 (|a|^2 / 2 - x.a), atoms rank by the score |a|^2 / 2 - x.a. BLAS gives
the products for a block of descriptors at a time, one descriptor to a column, so that the ranking
runs on all columns at once, without branches and while the block is in cache.

The k best atoms lie in the k groups of consecutive atoms whose own best scores are lowest. With
groups of sqrt(n_atoms / k), only 2 sqrt(n_atoms k) scores are ranked: the groups' minima, and then
the members of the k winning groups. Every other score costs one subtraction and one minimum.
"""

import numpy as np

from libc.math cimport INFINITY, expf, sqrt
from libc.stdint cimport uint16_t
from scipy.linalg.cython_blas cimport sgemm

from sksubrec._core.simd cimport vectorized

cdef enum:
    # A multiple of BLAS tile sizes, and no power of two, whose rows would share cache sets.
    BLOCK = 144


cdef vectorized _insert(
    const float* scores, const int* labels, Py_ssize_t n_kept, float* best, int* best_labels
) noexcept nogil:
    """Insert one score into each sorted column of best (n_kept, BLOCK), behind its equals."""
    cdef float score, here, above
    cdef int label, label_here, label_above
    cdef Py_ssize_t rank, i
    for rank in range(n_kept - 1, 0, -1):
        for i in range(BLOCK):
            score, label = scores[i], labels[i]
            here, label_here = best[rank * BLOCK + i], best_labels[rank * BLOCK + i]
            above, label_above = best[(rank - 1) * BLOCK + i], best_labels[(rank - 1) * BLOCK + i]
            label = label if score < here else label_here
            best_labels[rank * BLOCK + i] = label_above if score < above else label
            best[rank * BLOCK + i] = max(min(score, here), above)
    for i in range(BLOCK):
        score, label, here, label_here = scores[i], labels[i], best[i], best_labels[i]
        best_labels[i] = label if score < here else label_here
        best[i] = min(score, here)


cdef vectorized _rank_atoms(
    const float* products, const float* offsets, int n_atoms, Py_ssize_t n_kept,
    int* groups, float* best, int* best_atoms,
) noexcept nogil:
    """Fill best and best_atoms (n_kept, BLOCK) from products (n_atoms, BLOCK).

    offsets (n_atoms,) holds |a|^2 / 2. groups (n_kept, BLOCK) is scratch, for the first atom of
    each winning group.
    """
    cdef int group_size = <int>sqrt(n_atoms // n_kept)
    cdef float[BLOCK] scores
    cdef int[BLOCK] labels
    cdef int first = 0, atom, member, low, high
    cdef Py_ssize_t rank, sweep, i

    for i in range(n_kept * BLOCK):
        best[i] = INFINITY
        groups[i] = 0
    while first < n_atoms:
        for i in range(BLOCK):
            scores[i] = INFINITY
            labels[i] = first
        for atom in range(first, min(first + group_size, n_atoms)):
            for i in range(BLOCK):
                scores[i] = min(scores[i], offsets[atom] - products[<Py_ssize_t>atom * BLOCK + i])
        _insert(scores, labels, n_kept, best, groups)
        first += group_size

    # Ties go to the lower index only if the groups are visited in the order of their atoms.
    for sweep in range(n_kept - 1, 0, -1):
        for rank in range(sweep):
            for i in range(BLOCK):
                low, high = groups[rank * BLOCK + i], groups[(rank + 1) * BLOCK + i]
                groups[rank * BLOCK + i] = min(low, high)
                groups[(rank + 1) * BLOCK + i] = max(low, high)

    for i in range(n_kept * BLOCK):
        best[i] = INFINITY
        best_atoms[i] = 0
    for rank in range(n_kept):
        for member in range(group_size):
            for i in range(BLOCK):
                atom = groups[rank * BLOCK + i] + member
                labels[i] = atom
                scores[i] = (
                    offsets[atom] - products[<Py_ssize_t>atom * BLOCK + i]
                    if atom < n_atoms else INFINITY
                )
            _insert(scores, labels, n_kept, best, best_atoms)


def assign_softly(
    const float[:, ::1] descriptors,
    const float[:, ::1] codebook,
    const float[::1] squared_norms,
    double beta,
    uint16_t[:, ::1] atoms,
    float[:, ::1] weights,
):
    """Fill the first min(n_neighbors, n_atoms) columns of atoms and weights (n, n_neighbors).

    descriptors is (n, n_features), codebook (n_atoms, n_features) and squared_norms (n_atoms,).
    """
    cdef int n_atoms = codebook.shape[0], n_features = codebook.shape[1], block = BLOCK, n_rows
    cdef Py_ssize_t n_kept = min(atoms.shape[1], n_atoms), start = 0, i, rank
    cdef const float[::1] offsets = np.multiply(squared_norms, np.float32(0.5))
    cdef float[:, ::1] products = np.empty((n_atoms, BLOCK), np.float32)
    cdef float[:, ::1] best = np.empty((n_kept, BLOCK), np.float32)
    cdef int[:, ::1] best_atoms = np.empty((n_kept, BLOCK), np.intc)
    cdef int[:, ::1] groups = np.empty((n_kept, BLOCK), np.intc)
    cdef float one = 1, zero = 0, total

    with nogil:
        while start < descriptors.shape[0]:
            # The spare columns of a short block are ranked too, and the result is ignored.
            n_rows = min(BLOCK, descriptors.shape[0] - start)
            sgemm(
                "T", "N", &n_rows, &n_atoms, &n_features,
                &one, <float*>&descriptors[start, 0], &n_features,
                <float*>&codebook[0, 0], &n_features, &zero, &products[0, 0], &block,
            )
            _rank_atoms(
                &products[0, 0], &offsets[0], n_atoms, n_kept,
                &groups[0, 0], &best[0, 0], &best_atoms[0, 0],
            )
            for i in range(n_rows):
                # Distances count from the nearest atom's, so the sum cannot underflow.
                total = weights[start + i, 0] = 1
                for rank in range(1, n_kept):
                    weights[start + i, rank] = expf(beta * (2 * (best[0, i] - best[rank, i])))
                    total += weights[start + i, rank]
                for rank in range(n_kept):
                    atoms[start + i, rank] = best_atoms[rank, i]
                    weights[start + i, rank] /= total
            start += BLOCK
