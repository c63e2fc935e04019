"""The lasso, solved for one descriptor at a time by an active-set method.

With correlations c = D x and Gram matrix G = D D', the code w minimises

    w' G w / 2 - c' w + penalty |w|_1.

It is optimal when the residual correlations r = c - G w equal penalty * sign(w) on its support S
and are at most penalty in size elsewhere. Each step adds an atom whose |r| is too large, with
the sign of its r. With the signs s fixed the problem is quadratic, and its minimum solves

    G[S, S] z = c[S] - penalty s.

The code moves straight towards z; a weight that reaches zero on the way leaves the support, and z
is solved for again. The objective falls at every step, so no support comes back. Unlike LARS this
does not trace the solutions for all larger penalties, and needs no division for each atom.

Most of the time goes to finding r for all atoms. So each such pass yields a shortlist, and steps
look only at that until it is used up. The method ends when a pass over all atoms finds nothing.
"""

import numpy as np

from libc.math cimport fabsf, sqrt
from libc.stdint cimport uint16_t

from sksubrec._core.simd cimport vectorized

# Optimality is tested to this share of the largest correlation: above float32's rounding errors.
cdef double TOLERANCE = 1e-5
# Raising G's diagonal by this share keeps G[S, S] definite when the atoms of S are dependent.
cdef double RIDGE = 2e-6


cdef enum:
    SHORTLIST = 64
    N_ATTEMPTS = 4


cdef struct Shortlist:
    int size
    int[SHORTLIST] atoms
    float[SHORTLIST] residuals


cdef struct Support:
    Py_ssize_t size
    Py_ssize_t capacity
    Py_ssize_t* atoms
    double* signs
    double* weights
    double* target  # z
    double* factor  # (capacity, capacity): L with L L' = G[S, S], holding 1 / L on the diagonal


cdef vectorized _subtract_four_rows(
    const float* source, const float** rows, const float* weights, Py_ssize_t size, float* out
) noexcept nogil:
    """Four rows at a time take a quarter of the passes over `out`."""
    cdef const float* a = rows[0]
    cdef const float* b = rows[1]
    cdef const float* c = rows[2]
    cdef const float* d = rows[3]
    cdef float wa = weights[0], wb = weights[1], wc = weights[2], wd = weights[3]
    cdef Py_ssize_t i
    for i in range(size):
        out[i] = source[i] - wa * a[i] - wb * b[i] - wc * c[i] - wd * d[i]


cdef vectorized _fill_shortlist(
    const float* residuals, int n_atoms, Shortlist* shortlist
) noexcept nogil:
    """Deal the atoms out to the shortlist's places, and keep the largest |r| at each."""
    cdef float[SHORTLIST] best
    cdef int[SHORTLIST] atoms
    cdef float here, residual
    cdef int first = 0, atom, i
    for i in range(SHORTLIST):
        best[i] = 0
        atoms[i] = 0
    while first < n_atoms:
        for i in range(min(SHORTLIST, n_atoms - first)):
            here, residual, atom = best[i], fabsf((residuals + first)[i]), atoms[i]
            # A plain `if` here compiles to masked stores, which are slow on some processors.
            atoms[i] = max(atom, (first + i) * (residual > here))
            best[i] = max(here, residual)
        first += SHORTLIST
    shortlist.size = SHORTLIST
    for i in range(SHORTLIST):
        shortlist.atoms[i] = atoms[i]
        shortlist.residuals[i] = residuals[atoms[i]] if best[i] > 0 else 0


cdef int _prune_shortlist(Shortlist* shortlist, float threshold) noexcept nogil:
    """Keep the atoms whose |r| is above threshold. Return the place of the largest, or -1."""
    cdef float largest = threshold, size
    cdef int i, kept = 0, place = -1
    for i in range(shortlist.size):
        size = fabsf(shortlist.residuals[i])
        shortlist.atoms[kept] = shortlist.atoms[i]
        shortlist.residuals[kept] = shortlist.residuals[i]
        place = kept if size > largest else place
        largest = max(largest, size)
        kept += size > threshold
    shortlist.size = kept
    return place


cdef void _update_shortlist(
    Shortlist* shortlist, const Support* support, const float* correlations, const float* gram,
    Py_ssize_t n_atoms,
) noexcept nogil:
    """Set r = c - G w on the shortlist."""
    cdef const float* row
    cdef float weight
    cdef Py_ssize_t i, j
    for i in range(shortlist.size):
        shortlist.residuals[i] = correlations[shortlist.atoms[i]]
    for j in range(support.size):
        row = gram + support.atoms[j] * n_atoms
        weight = support.weights[j]
        for i in range(shortlist.size):
            shortlist.residuals[i] -= weight * row[shortlist.atoms[i]]


cdef void _update_residuals(
    const Support* support, const float* correlations, const float* gram, Py_ssize_t n_atoms,
    float* residuals,
) noexcept nogil:
    """Set r = c - G w off a support that is not empty, and 0 on it."""
    cdef const float* source = correlations
    cdef const float* rows[4]
    cdef float[4] weights
    cdef Py_ssize_t first, i
    for first in range(0, support.size, 4):
        for i in range(4):
            rows[i] = gram + support.atoms[min(first + i, support.size - 1)] * n_atoms
            weights[i] = support.weights[first + i] if first + i < support.size else 0
        _subtract_four_rows(source, rows, weights, n_atoms, residuals)
        source = residuals
    for i in range(support.size):
        residuals[support.atoms[i]] = 0


cdef bint _factorize(
    Support* support, const float* gram, Py_ssize_t n_atoms, Py_ssize_t first
) noexcept nogil:
    """Renew the Cholesky factor from row `first` on, and say whether it exists."""
    cdef double* row
    cdef const double* earlier
    cdef double total
    cdef Py_ssize_t i, j, k
    for i in range(first, support.size):
        row = support.factor + i * support.capacity
        for j in range(i + 1):
            earlier = support.factor + j * support.capacity
            total = gram[support.atoms[j] * n_atoms + support.atoms[i]]
            if j == i:
                total *= 1 + RIDGE
            for k in range(j):
                total -= row[k] * earlier[k]
            if j < i:
                row[j] = total * earlier[j]
            elif total > 0:
                row[i] = 1 / sqrt(total)
            else:
                return False
    return True


cdef void _solve_target(Support* support, const float* correlations, double penalty) noexcept nogil:
    """Solve L L' z = c[S] - penalty s."""
    cdef double* target = support.target
    cdef const double* row
    cdef double total
    cdef Py_ssize_t i, k
    for i in range(support.size):
        row = support.factor + i * support.capacity
        total = correlations[support.atoms[i]] - penalty * support.signs[i]
        for k in range(i):
            total -= row[k] * target[k]
        target[i] = total * row[i]
    for i in range(support.size - 1, -1, -1):
        row = support.factor + i * support.capacity
        total = target[i] = target[i] * row[i]
        for k in range(i):
            target[k] -= row[k] * total


cdef Py_ssize_t _move_towards_target(Support* support) noexcept nogil:
    """Go to z and return -1, or stop where a weight reaches zero, drop it and return its place."""
    cdef double share = 1, reach
    cdef Py_ssize_t i, dropped = -1
    for i in range(support.size):
        if support.target[i] * support.signs[i] < 0:
            reach = support.weights[i] / (support.weights[i] - support.target[i])
            if reach <= share:
                share, dropped = reach, i
    for i in range(support.size):
        support.weights[i] += share * (support.target[i] - support.weights[i])
    if dropped >= 0:
        support.size -= 1
        for i in range(dropped, support.size):
            support.atoms[i] = support.atoms[i + 1]
            support.signs[i] = support.signs[i + 1]
            support.weights[i] = support.weights[i + 1]
    return dropped


cdef bint _solve_lasso(
    Support* support, const float* correlations, const float* gram, Py_ssize_t n_atoms,
    double penalty, double tolerance, float* scratch,
) noexcept nogil:
    """Leave one descriptor's code in `support`, using scratch (n_atoms,).

    Returns False if the support filled up while an atom still had to enter.
    """
    cdef Shortlist shortlist
    cdef float threshold
    cdef Py_ssize_t changed
    cdef int place
    support.size = 0
    _fill_shortlist(correlations, n_atoms, &shortlist)
    place = _prune_shortlist(&shortlist, penalty)
    if place < 0:
        return True
    threshold = penalty + tolerance * fabsf(shortlist.residuals[place])

    # The limit on steps matters only if rounding errors make the method cycle.
    for _ in range(20 * support.capacity):
        changed = support.size
        support.atoms[changed] = shortlist.atoms[place]
        support.signs[changed] = 1 if shortlist.residuals[place] > 0 else -1
        support.weights[changed] = 0
        support.size += 1
        while changed >= 0:
            if not _factorize(support, gram, n_atoms, changed):
                return True
            _solve_target(support, correlations, penalty)
            changed = _move_towards_target(support)

        shortlist.size -= 1
        shortlist.atoms[place] = shortlist.atoms[shortlist.size]
        _update_shortlist(&shortlist, support, correlations, gram, n_atoms)
        place = _prune_shortlist(&shortlist, threshold)
        if place < 0 and support.size:
            _update_residuals(support, correlations, gram, n_atoms, scratch)
            _fill_shortlist(scratch, n_atoms, &shortlist)
            place = _prune_shortlist(&shortlist, threshold)
        if place < 0 or support.size == support.capacity:
            return place < 0
    return True


def solve_lassos(
    const float[:, ::1] correlations,
    const float[:, ::1] gram,
    double penalty,
    uint16_t[:, ::1] atoms,
    float[:, ::1] weights,
):
    """Write each code at the start of its row of atoms and weights (n, capacity).

    correlations is (n, n_atoms) and gram (n_atoms, n_atoms). Returns the largest support's size.
    """
    cdef Py_ssize_t n_atoms = gram.shape[0], capacity = atoms.shape[1], widest = 0, row, i
    cdef int attempt
    cdef Py_ssize_t[::1] members = np.empty(capacity, np.intp)
    cdef double[:, ::1] numbers = np.empty((3 + capacity, capacity))
    cdef float[::1] scratch = np.empty(n_atoms, np.float32)
    cdef Support support = Support(
        0, capacity, &members[0], &numbers[0, 0], &numbers[1, 0], &numbers[2, 0], &numbers[3, 0]
    )
    with nogil:
        for row in range(correlations.shape[0]):
            # RIDGE leaves r too large by a share of each weight. Under very large weights, copies
            # of the support's atoms then enter and fill it. A wider tolerance keeps them out.
            for attempt in range(N_ATTEMPTS):
                if _solve_lasso(
                    &support, &correlations[row, 0], &gram[0, 0], n_atoms, penalty,
                    TOLERANCE * (1 << 2 * attempt), &scratch[0],
                ):
                    break
            widest = max(widest, support.size)
            for i in range(support.size):
                atoms[row, i] = support.atoms[i]
                weights[row, i] = support.weights[i]
    return widest
