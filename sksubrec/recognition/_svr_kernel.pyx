"""Dual coordinate descent for support vector regression."""

from libc.math cimport copysignf, fabsf

from sksubrec._core.simd cimport add_scaled, vectorized


def descend(
    const float[:, ::1] gram,
    float[:, ::1] residuals,
    const float[::1] bounds,
    const Py_ssize_t[::1] order,
    float epsilon,
    float least_move,
    float[:, ::1] duals,
):
    """Lower a'Ka / 2 - y'a + epsilon |a|_1 over |a_i| <= bounds[i], for each row of `duals`.

    It makes one sweep over the rows in `order`, and updates `duals` and their `residuals` y - Ka,
    both (n_outputs, n_rows). A step that would move its prediction by no more than `least_move` is
    skipped. The result is the largest move.
    """
    cdef float largest
    with nogil:
        sweep_rows(gram, residuals, bounds, order, epsilon, least_move, duals, &largest)
    return largest


cdef vectorized sweep_rows(
    const float[:, ::1] gram,
    float[:, ::1] residuals,
    const float[::1] bounds,
    const Py_ssize_t[::1] order,
    float epsilon,
    float least_move,
    float[:, ::1] duals,
    float* largest_move,
) noexcept nogil:
    cdef Py_ssize_t output, position, row
    cdef float curvature, free, new, change
    largest_move[0] = 0
    for position in range(order.shape[0]):
        row = order[position]
        curvature = gram[row, row]
        # The outputs share a row of the Gram matrix while it is in the cache.
        for output in range(duals.shape[0]):
            free = duals[output, row] * curvature + residuals[output, row]
            new = min(max(fabsf(free) - epsilon, <float>0) / curvature, bounds[row])
            change = copysignf(new, free) - duals[output, row]
            if fabsf(change) * curvature > least_move:
                duals[output, row] += change
                add_scaled(&residuals[output, 0], &gram[row, 0], -change, gram.shape[1])
                largest_move[0] = max(largest_move[0], fabsf(change) * curvature)
