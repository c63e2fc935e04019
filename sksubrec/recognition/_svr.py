"""Linear support vector regression with many outputs: the paper's regressor.

scikit-learn's LinearSVR solves the same problem one output at a time, from the features. Here all
classes and folds share one Gram matrix, which is far faster for long vectors. Many rows are dealt
into blocks with a Gram matrix each, so that memory stays linear in them.
"""

import warnings
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from sksubrec._core.arrays import Floats
from sksubrec.recognition import _ridge
from sksubrec.recognition._ridge import Linear
from sksubrec.recognition._svr_kernel import descend

# Errors in the predicted overlap below this cost nothing.
EPSILON = 0.02
_TOLERANCE = 3e-3
# Long vectors converge in a hundred or so sweeps; those with fewer entries than rows take far more.
_MAX_SWEEPS = 2000


def fit_svr(
    features: Floats,
    targets: Floats,
    weights: NDArray[np.floating],
    folds: NDArray[np.intp],
    n_folds: int,
    alpha: float,
) -> Linear:
    """Do as `fit_ridge`, for ``sum_i weight_i max(|error_i| - EPSILON, 0) + alpha |W|^2 / 2``.

    The features are centred in place, and the intercept is the weight of a constant feature.
    """
    feature_mean = (weights / weights.sum()).astype(np.float32) @ features
    features -= feature_mean
    # One block converges far sooner than two, so the Gram matrices may take half as much memory as
    # the features do.
    n_blocks = -(-len(features) // max(_ridge.MAX_DIRECT, features.shape[1] // 2))
    blocks = [_Block(features, slice(first, None, n_blocks)) for first in range(n_blocks)]

    duals = np.zeros((1 + n_folds, *targets.T.shape), np.float32)
    for fold, dual in enumerate(duals, start=-1):
        bounds = (weights / alpha * (folds != fold)).astype(np.float32)
        dual[:] = duals[0] * (folds != fold)
        if not _solve(blocks, targets.T, bounds, dual):
            message = f"The SVRs did not converge in {_MAX_SWEEPS} sweeps. Raise alpha."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
    coefs = np.ascontiguousarray((duals @ features).transpose(0, 2, 1))
    return {"coefs": coefs, "intercepts": duals.sum(axis=2) - feature_mean @ coefs}


class _Block:
    """Some of the rows, and their Gram matrix with the constant feature."""

    def __init__(self, features: Floats, rows: slice) -> None:
        self.rows, self.features = rows, features[rows]
        self.gram = self.features @ self.features.T
        self.gram += 1


def _solve(blocks: list[_Block], targets: Floats, bounds: Floats, dual: Floats) -> bool:
    """Improve `dual` (n_outputs, n_rows) in place, and say whether it converged."""
    rng = np.random.RandomState(0)
    coefs = reduce(np.add, (dual[:, block.rows] @ block.features for block in blocks))
    # A block that is alone keeps its own residuals up to date from sweep to sweep.
    n_sweeps = _MAX_SWEEPS if len(blocks) == 1 else 1
    for _ in range(_MAX_SWEEPS // n_sweeps):
        converged = True
        for block in blocks:
            predicted = coefs @ block.features.T + dual.sum(axis=1, keepdims=True)
            residuals = np.ascontiguousarray(targets[:, block.rows] - predicted)
            own, limits = dual[:, block.rows].copy(), bounds[block.rows].copy()
            for _ in range(n_sweeps):
                # A fresh order for each sweep needs a tenth of the sweeps that a fixed one does.
                order = rng.permutation(len(limits)).astype(np.intp)
                move = descend(block.gram, residuals, limits, order, EPSILON, _TOLERANCE / 10, own)
                if move < _TOLERANCE:
                    break
            converged &= move < _TOLERANCE
            coefs += (own - dual[:, block.rows]) @ block.features
            dual[:, block.rows] = own
        if converged:
            return True
    return False
