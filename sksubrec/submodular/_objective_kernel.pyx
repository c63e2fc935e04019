"""The terms of the objective, as functions of a set that only grows."""

import numpy as np

from cython cimport floating
from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport NAN, fabs, log, log1p

from sksubrec._core.simd cimport vectorized

# Rows are swept this many at a time: the sums are read and written that much less often, and
# several streams from memory are in flight at once.
cdef enum:
    BLOCK = 4


cdef class SetFunction:
    """What an optimiser sees of an objective. This base is the function that is always zero."""

    cdef double gain(self, Py_ssize_t item) noexcept nogil:
        """How much the value would rise if `item` joined the set."""
        return 0

    cdef double gain_bound(self, Py_ssize_t item) noexcept nogil:
        """A number that costs O(1) and is never below `gain(item)`, rounding included."""
        return self.gain(item)

    cdef void add(self, Py_ssize_t item) noexcept nogil:
        """Put `item` in the set."""


cdef class Agreement(SetFunction):
    """log(1 + k), where k of the selected items agree: concave in a count, hence submodular."""

    cdef const unsigned char[::1] agrees
    cdef Py_ssize_t n_agreeing
    cdef double next_gain

    def __init__(self, const unsigned char[::1] agrees):
        self.agrees = agrees
        self.next_gain = log1p(1)

    cdef double gain(self, Py_ssize_t item) noexcept nogil:
        return self.next_gain if self.agrees[item] else 0

    cdef void add(self, Py_ssize_t item) noexcept nogil:
        if self.agrees[item]:
            self.n_agreeing += 1
            self.next_gain = log1p(1.0 / (1 + self.n_agreeing))


cdef class ClassNumberEntropy(SetFunction):
    """-sum p log p over the selected items, where p is an item's share of their class numbers.

    An item with share q splits the set in two, so the entropy E becomes
    (1 - q) E - q log q - (1 - q) log(1 - q).
    """

    cdef const double[::1] numbers
    cdef double total, entropy

    def __init__(self, const double[::1] numbers):
        self.numbers = numbers

    cdef double gain(self, Py_ssize_t item) noexcept nogil:
        cdef double share = self.numbers[item] / (self.total + self.numbers[item])
        if not 0 < share < 1:
            return -share * self.entropy
        return -share * (self.entropy + log(share)) - (1 - share) * log1p(-share)

    cdef void add(self, Py_ssize_t item) noexcept nogil:
        self.entropy += self.gain(item)
        self.total += self.numbers[item]


cdef class Coverage(SetFunction):
    """sum_i weight[i] * served[i], where served[i] is client i's best similarity to the set.

    The gain of facility j is sum_i weight[i] * max(similarity[i, j] - served[i], 0), a walk down
    a column. When served[i] rises from a to b, that gain falls by
    weight[i] * (clip(similarity[i, j], a, b) - a). So a sweep along the rows of only the clients
    that change facility keeps a running value of every gain, right but for rounding.

    Attributes
    ----------
    first_gains : ndarray of shape (n_facilities,)
        The gains on the empty set. Not finite for a column with a negative or non-finite entry.
    """

    cdef const float[:, ::1] singles
    cdef const double[:, ::1] doubles
    cdef bint is_single
    cdef const double[::1] weights
    cdef double[::1] served, totals, losses
    cdef double drift
    cdef readonly object first_gains

    def __init__(self, similarity, const double[::1] weights):
        """Take a C-ordered (n_clients, n_facilities) matrix and (n_clients,) weights."""
        self.weights = weights
        self.served = np.zeros(similarity.shape[0])
        self.losses = np.zeros(similarity.shape[1])
        self.totals = self.first_gains = np.zeros(similarity.shape[1])
        self.is_single = similarity.itemsize == sizeof(float)
        if self.is_single:
            self.singles = similarity
        else:
            self.doubles = similarity
        with nogil:
            self.allow_for_rounding()
            if self.is_single:
                sum_columns(self.singles, &weights[0], &self.totals[0])
            else:
                sum_columns(self.doubles, &weights[0], &self.totals[0])

    cdef void allow_for_rounding(self) noexcept nogil:
        # A sweep rounds a few times for each client, and no partial sum exceeds the first gain.
        self.drift += 8 * DBL_EPSILON * self.weights.shape[0]

    cdef double gain(self, Py_ssize_t item) noexcept nogil:
        if self.is_single:
            return column_gain(self.singles, &self.weights[0], &self.served[0], item)
        return column_gain(self.doubles, &self.weights[0], &self.served[0], item)

    cdef double gain_bound(self, Py_ssize_t item) noexcept nogil:
        # DBL_MIN covers products that underflow, whose error is not relative.
        return self.totals[item] * (1 + self.drift) - self.losses[item] + DBL_MIN

    cdef void add(self, Py_ssize_t item) noexcept nogil:
        self.allow_for_rounding()
        if self.is_single:
            reassign(self.singles, &self.weights[0], &self.served[0], item, &self.losses[0])
        else:
            reassign(self.doubles, &self.weights[0], &self.served[0], item, &self.losses[0])


cdef class Profit(SetFunction):
    """coverage + purity_weight * purity - the costs of the selected items."""

    cdef SetFunction coverage, purity
    cdef const double[::1] costs
    cdef double purity_weight

    def __init__(
        self,
        SetFunction coverage not None,
        const double[::1] costs,
        SetFunction purity not None,
        double purity_weight,
    ):
        self.coverage = coverage
        self.costs = costs
        self.purity = purity
        self.purity_weight = purity_weight

    cdef double gain(self, Py_ssize_t item) noexcept nogil:
        cdef double reward = self.purity_weight * self.purity.gain(item)
        return self.coverage.gain(item) + reward - self.costs[item]

    cdef double gain_bound(self, Py_ssize_t item) noexcept nogil:
        cdef double covered = self.coverage.gain_bound(item)
        cdef double reward = self.purity_weight * self.purity.gain_bound(item)
        # The compiler may add the three terms in another order than it does in `gain`.
        cdef double rounding = 8 * DBL_EPSILON * (covered + fabs(reward) + fabs(self.costs[item]))
        return covered + reward - self.costs[item] + rounding

    cdef void add(self, Py_ssize_t item) noexcept nogil:
        self.coverage.add(item)
        self.purity.add(item)


cdef vectorized sum_columns(
    const floating[:, ::1] similarity, const double* weights, double* totals
) noexcept nogil:
    """Add the weighted rows to `totals`. A negative entry counts as NaN, so that it shows."""
    cdef Py_ssize_t n_clients = similarity.shape[0], block, client, facility, k
    cdef const floating* rows[BLOCK]
    cdef double weight[BLOCK]
    cdef double total, value
    for block in range((n_clients + BLOCK - 1) // BLOCK):
        for k in range(BLOCK):
            client = block * BLOCK + k
            rows[k] = &similarity[min(client, n_clients - 1), 0]
            weight[k] = weights[client] if client < n_clients else 0
        for facility in range(similarity.shape[1]):
            total = 0
            for k in range(BLOCK):
                value = rows[k][facility]
                total += weight[k] * (value if value >= 0 else <double> NAN)
            totals[facility] += total


cdef double column_gain(
    const floating[:, ::1] similarity,
    const double* weights,
    const double* served,
    Py_ssize_t facility,
) noexcept nogil:
    cdef Py_ssize_t client
    cdef double gain = 0
    for client in range(similarity.shape[0]):
        gain += weights[client] * max(similarity[client, facility] - served[client], 0.0)
    return gain


cdef vectorized reassign(
    const floating[:, ::1] similarity,
    const double* weights,
    double* served,
    Py_ssize_t opened,
    double* losses,
) noexcept nogil:
    """Move to `opened` the clients that it serves better, and add up what each facility loses."""
    cdef Py_ssize_t client = 0, facility, k
    cdef const floating* rows[BLOCK]
    cdef double weight[BLOCK]
    cdef double before[BLOCK]
    cdef double after[BLOCK]
    cdef double loss, value
    while client < similarity.shape[0]:
        for k in range(BLOCK):
            while client < similarity.shape[0] and similarity[client, opened] <= served[client]:
                client += 1
            if client < similarity.shape[0]:
                rows[k] = &similarity[client, 0]
                weight[k], before[k], after[k] = weights[client], served[client], rows[k][opened]
                served[client] = after[k]
                client += 1
            else:
                rows[k] = &similarity[0, 0]
                weight[k] = before[k] = after[k] = 0
        for facility in range(similarity.shape[1]):
            loss = 0
            for k in range(BLOCK):
                value = rows[k][facility]
                loss += weight[k] * (min(max(value, before[k]), after[k]) - before[k])
            losses[facility] += loss
