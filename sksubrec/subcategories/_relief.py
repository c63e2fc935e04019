"""Learn one class's relevances by expectation-maximisation (iterative RELIEF).

The distance is d(x, x') = w . |x - x'|. The aim is the w >= 0 of unit length that maximises the sum
over the class's samples of d(x, nearest miss) - d(x, nearest hit), where a hit is another sample of
the class and a miss is one of any other. Which samples are nearest depends on w, and is hidden.

E-step: x' is x's nearest hit, or miss, with a probability in proportion to exp(-d(x, x') / sigma).
M-step: the expected sum is then w . z, with z = sum over x of E|x - miss| - E|x - hit|, and its
maximum is w = max(z, 0) / |max(z, 0)|.

As sigma grows, z depends ever less on w. Past some width a round is therefore a contraction, with
one fixed point that every start reaches.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from sksubrec._core.arrays import Floats
from sksubrec.subcategories._relief_kernel import manhattan, sum_gaps

_BYTES_A_BLOCK = 2**18


@dataclass(frozen=True, eq=False)
class Points:
    """Distinct `rows` (n, n_features), and the positive `mass` (n,) of each."""

    rows: Floats
    mass: NDArray[np.float64]

    def take(self, rows: NDArray) -> Points:
        return Points(self.rows[rows], self.mass[rows])


def distances(first: Floats, second: Floats, weights: Floats) -> Floats:
    """The weighted L1 distance between all rows of two matrices: (n_first, n_second)."""
    used = weights > 0
    first, second = (np.compress(used, rows, axis=1) * weights[used] for rows in (first, second))
    return np.vstack([manhattan(first[block], second) for block in _blocks(first)])


def _blocks(rows: Floats) -> list[slice]:
    size = 4 * (1 + _BYTES_A_BLOCK // (16 * rows.shape[1]))
    return [slice(start, start + size) for start in range(0, len(rows), size)]


def expected_margins(
    own: Points, others: Points, weights: Floats, kernel_width: float
) -> NDArray[np.float64]:
    """The E-step: z, of shape (n_features,). A class of one sample has misses alone."""
    to_misses = distances(own.rows, others.rows, weights).astype(np.float64)
    # In units of the spread of the distances, so that one width suits any data.
    sigma = kernel_width * to_misses.std(axis=1).mean() + 1e-12
    margins = _expected_gaps(own, others, to_misses / sigma)
    if len(own.rows) > 1:
        to_hits = distances(own.rows, own.rows, weights).astype(np.float64)
        np.fill_diagonal(to_hits, np.inf)
        margins -= _expected_gaps(own, own, to_hits / sigma)
    return margins


def _expected_gaps(own: Points, near: Points, apart: NDArray[np.float64]) -> NDArray[np.float64]:
    shares = softmax(np.log(near.mass) - apart, axis=1) * (own.mass / own.mass.sum())[:, None]
    # Arithmetic on subnormal numbers is very slow.
    single = np.where(shares > 1e-20, shares, 0).astype(np.float32)
    gaps = [sum_gaps(own.rows[block], near.rows, single[block]) for block in _blocks(own.rows)]
    return np.sum(gaps, axis=0)


def best_weights(margins: NDArray[np.float64]) -> Floats:
    """The M-step. If no feature has a positive margin, all are equally relevant."""
    positive = np.maximum(margins, 0) if margins.max() > 0 else np.ones_like(margins)
    positive /= positive.max()
    return (positive / np.linalg.norm(positive)).astype(np.float32)


def learn_relevances(
    own: Points, others: Points, start: Floats, kernel_width: float, max_iter: int, tol: float
) -> tuple[Floats, int, bool]:
    """The weights, the rounds that were run, and whether the last moved them by `tol` at most.

    A round takes O(n_own * (n_own + n_others) * n_features) time.
    """
    weights, last_move, stride = start, np.zeros_like(start), 1.0
    for n_iter in range(1, max_iter + 1):
        best = best_weights(expected_margins(own, others, weights, kernel_width))
        move = best - weights
        if np.linalg.norm(move) <= tol:
            return best, n_iter, True
        # Under a narrow kernel, full steps swing between two solutions. Shorter ones settle, and
        # have the same fixed points.
        stride = stride / 2 if move @ last_move < 0 else min(1.25 * stride, 1.0)
        weights, last_move = best_weights(weights + stride * move.astype(np.float64)), move
    return weights, max_iter, False
