"""Greedy maximisation of a set function under a limit on the size of the set."""

import numpy as np

from libc.math cimport INFINITY

from sksubrec.submodular._objective_kernel cimport SetFunction


def maximize(SetFunction objective not None, Py_ssize_t n_items, Py_ssize_t n_rounds, bint lazy):
    """Add the item of largest gain, `n_rounds` times or until a later gain is not positive.

    Plain greedy evaluates every gain in every round. Lazy greedy starts from the item with the
    largest bound and skips each one whose bound is below the best gain so far. A skipped item
    could neither win nor tie, so both pick the same: the lowest index among the largest gains.

    Needs 1 <= n_rounds <= n_items. Returns the picks and their gains, both (n_selected,).
    """
    indices, gains = np.empty(n_rounds, dtype=np.intp), np.empty(n_rounds)
    cdef Py_ssize_t[::1] picks = indices
    cdef double[::1] pick_gains = gains
    # An item that is in the set has the bound -inf; plain greedy leaves the others at +inf.
    cdef double[::1] bounds = np.empty(n_items)
    cdef Py_ssize_t n_selected = 0, item, first, best, step
    cdef double gain, best_gain

    with nogil:
        bounds[:] = INFINITY
        while n_selected < n_rounds:
            if n_selected:
                objective.add(picks[n_selected - 1])
            first = 0
            for item in range(n_items):
                if lazy and bounds[item] != -INFINITY:
                    bounds[item] = objective.gain_bound(item)
                if bounds[item] > bounds[first]:
                    first = item

            best, best_gain = first, -INFINITY
            for step in range(n_items):
                item = first + step if first + step < n_items else first + step - n_items
                if bounds[item] >= best_gain:
                    gain = objective.gain(item)
                    if gain > best_gain or (gain == best_gain and item < best):
                        best, best_gain = item, gain

            if n_selected and best_gain <= 0:
                break
            picks[n_selected], pick_gains[n_selected] = best, best_gain
            bounds[best] = -INFINITY
            n_selected += 1
    return indices[:n_selected], gains[:n_selected]
