"""Ridge regression with many outputs, and what it would give without each fold of its rows.

The problem is ``min_W,b sum_i weight_i |y_i - x_i W - b|^2 + alpha |W|^2``. With the rows centred
and scaled by the roots of their weights it has two closed forms,

    primal  W = (X'X + alpha I)^-1 X'Y          dual  W = X'A,  A = G Y,

where ``G`` inverts ``XX' + alpha I`` across the direction of the roots, which the intercept takes.
The smaller form is solved. Leaving out the rows ``f`` needs no new factorisation in the dual: ``A``
becomes ``A - G[:, f] G[f, f]^-1 A[f]``. When both forms are large, conjugate gradients solve the
primal, in memory that is linear in the rows.

Each fold has an intercept of its own. With a shared one, the rows left out would be minus the sum
of the others, and their targets would leak into their predictions.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from sksubrec._core.arrays import Floats

# Linear maps fitted on all rows (index 0) and without each fold f (index 1 + f): "coefs" of shape
# (1 + n_folds, n_features, n_outputs) and "intercepts" of shape (1 + n_folds, n_outputs).
type Linear = dict[str, Floats]

# The side of the largest matrix that is factorised: 400 MB of float32.
MAX_DIRECT = 10_000
_ROUNDING = 3e-7
_TOLERANCE = 1e-3
_MAX_ITERATIONS = 300


def predict_linear(linear: Linear, features: Floats, without_fold: int = -1) -> Floats:
    """Apply the map that was fitted on all rows, or the one that never saw a fold."""
    return features @ linear["coefs"][1 + without_fold] + linear["intercepts"][1 + without_fold]


def predict_blocks(linear: Linear, blocks: list[Floats], without_fold: int = -1) -> Floats:
    """Do as `predict_linear` on `blocks` side by side, without the copy that would join them."""
    edges = np.cumsum([block.shape[1] for block in blocks[:-1]], dtype=np.intp)
    parts = np.split(linear["coefs"][1 + without_fold], edges)
    return sum(map(np.matmul, blocks, parts, strict=True), linear["intercepts"][1 + without_fold])


def drop_folds(linear: Linear) -> Linear:
    """Keep only the map that was fitted on all rows, and whatever else `linear` holds."""
    return {**linear, "coefs": linear["coefs"][:1].copy(), "intercepts": linear["intercepts"][:1]}


def fit_ridge(
    features: Floats,
    targets: Floats,
    weights: NDArray[np.floating],
    folds: NDArray[np.intp],
    n_folds: int,
    alpha: float,
) -> Linear:
    """Fit on all rows and without each fold. `features` is overwritten, to spare a copy of it.

    If leaving out a fold leaves no weight, that map predicts 0.
    """
    problem = _Problem(features, targets, weights, alpha)
    kept = folds != np.arange(-1, n_folds)[:, None]
    possible = kept @ weights > 0
    coefs = np.zeros((1 + n_folds, features.shape[1], targets.shape[1]), np.float32)
    intercepts = np.zeros((1 + n_folds, targets.shape[1]), np.float32)
    solutions = problem.solver()(kept[possible])
    for fit, solution in zip(np.flatnonzero(possible), solutions, strict=True):
        coefs[fit] = solution
    intercepts[possible] = [
        problem.intercept(means, coefs[fit])
        for fit, means in zip(np.flatnonzero(possible), problem.means(kept[possible]), strict=True)
    ]
    return {"coefs": coefs, "intercepts": intercepts}


def cross_fit_ridge(
    features: Floats,
    targets: Floats,
    weights: NDArray[np.floating],
    folds: NDArray[np.intp],
    n_folds: int,
    alpha: float,
) -> tuple[Linear, Floats]:
    """As `fit_ridge`, but in place of the folds' maps, their predictions for the rows left out.

    The dual gives those without forming the maps. All weights must be positive, and no fold may
    hold every row.
    """
    problem, held_out = _Problem(features, targets, weights, alpha), targets.copy()
    X, roots = problem.X, problem.roots[:, None]
    kept = folds != np.arange(-1, n_folds)[:, None]
    if problem.solver() == problem.solve_dual:
        inverse = problem.invert_gram()
        dual = inverse @ problem.Y
        coefs = X.T @ dual
        for rows in ~kept[1:]:
            errors = np.linalg.solve(inverse[np.ix_(rows, rows)], dual[rows])
            held_out[rows] -= errors / roots[rows]
    else:
        solutions = problem.solver()(kept)
        coefs = next(solutions)
        for rows, solution, means in zip(
            ~kept[1:], solutions, problem.means(kept[1:]), strict=True
        ):
            uncentred = X[rows] / roots[rows] + problem.feature_mean
            held_out[rows] = uncentred @ solution + problem.intercept(means, solution)
    intercept = problem.target_mean - problem.feature_mean @ coefs
    return {"coefs": coefs[None].copy(), "intercepts": intercept[None]}, held_out


class _Problem:
    """Centred and scaled rows. Each solver yields one W for each row of a mask of rows `kept`."""

    def __init__(
        self, features: Floats, targets: Floats, weights: NDArray[np.floating], alpha: float
    ) -> None:
        shares = (weights / weights.sum()).astype(np.float32)
        self.feature_mean, self.target_mean = shares @ features, shares @ targets
        self.roots = np.sqrt(weights, dtype=np.float32)
        features -= self.feature_mean
        features *= self.roots[:, None]
        self.X, self.Y = features, (targets - self.target_mean) * self.roots[:, None]
        self.alpha = np.float32(alpha)

    def solver(self) -> Callable[[NDArray[np.bool_]], Iterator[Floats]]:
        if min(self.X.shape) > MAX_DIRECT:
            return self.solve_iteratively
        return self.solve_dual if self.X.shape[0] <= self.X.shape[1] else self.solve_primal

    def means(self, kept: NDArray[np.bool_]) -> list[tuple[Floats, Floats]]:
        """The weighted means of the centred features and targets over each set of rows."""
        shares = kept * self.roots
        shares /= (shares @ self.roots)[:, None]
        return list(zip(shares @ self.X, shares @ self.Y, strict=True))

    def intercept(self, means: tuple[Floats, Floats], coefs: Floats) -> Floats:
        return self.target_mean + means[1] - (self.feature_mean + means[0]) @ coefs

    def regularize(self, matrix: Floats) -> np.float32:
        """Add alpha to the diagonal, or more if rounding errors would outweigh it."""
        alpha = np.float32(max(self.alpha, _ROUNDING * matrix.trace()))
        matrix.flat[:: len(matrix) + 1] += alpha
        return alpha

    def invert_gram(self) -> Floats:
        gram = (self.X @ self.X.T).T
        alpha = self.regularize(gram)
        # The intercept's direction is lifted to a typical eigenvalue, and taken out afterwards.
        direction, lift = self.roots / np.linalg.norm(self.roots), gram.trace() / len(gram)
        gram = linalg.blas.ssyr(lift, direction, a=gram, overwrite_a=True)
        factor, _ = linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
        upper, _ = linalg.lapack.spotri(factor, overwrite_c=True)
        inverse = linalg.blas.ssyr(-1 / (lift + alpha), direction, a=upper, overwrite_a=True).T
        for row in range(len(inverse)):
            inverse[row, row:] = inverse[row:, row]
        return inverse

    def solve_dual(self, kept: NDArray[np.bool_]) -> Iterator[Floats]:
        inverse = self.invert_gram()
        dual, duals = inverse @ self.Y, []
        for rows in ~kept:
            strip = inverse[rows]
            duals.append(dual - strip.T @ np.linalg.solve(strip[:, rows], dual[rows]))
        del inverse
        yield from np.hsplit(self.X.T @ np.hstack(duals), len(duals))

    def solve_primal(self, kept: NDArray[np.bool_]) -> Iterator[Floats]:
        covariance, moment = self.X.T @ self.X, self.X.T @ self.Y
        self.regularize(covariance)
        for rows, (x_mean, y_mean) in zip(~kept, self.means(kept), strict=True):
            # Centring the rows that are kept subtracts as much as one more row would.
            root = np.linalg.norm(self.roots[~rows])
            X, Y = (
                np.vstack([self.X[rows], root * x_mean]),
                np.vstack([self.Y[rows], root * y_mean]),
            )
            lu = linalg.lu_factor(covariance - X.T @ X, overwrite_a=True, check_finite=False)
            yield linalg.lu_solve(lu, moment - X.T @ Y, check_finite=False)

    def solve_iteratively(self, kept: NDArray[np.bool_]) -> Iterator[Floats]:
        """Conjugate gradients on all outputs of all fits at once, so they share each pass."""
        used = kept.T.repeat(self.Y.shape[1], axis=1)
        constant = used * self.roots[:, None]
        constant /= np.linalg.norm(constant, axis=0)

        def gather(values: Floats) -> Floats:
            return self.X.T @ (values * used - constant * _column_dots(constant, values))

        residual = gather(np.tile(self.Y, len(kept)))
        coefs, direction = np.zeros_like(residual), residual.copy()
        error = _column_dots(residual, residual)
        enough = _TOLERANCE**2 * error
        for _ in range(_MAX_ITERATIONS):
            if (error <= enough).all():
                break
            image = gather(self.X @ direction) + self.alpha * direction
            step = (error > enough) * error / np.maximum(_column_dots(direction, image), 1e-30)
            coefs += step * direction
            residual -= step * image
            previous, error = error, _column_dots(residual, residual)
            direction *= (error > enough) * error / np.maximum(previous, 1e-30)
            direction += residual
        yield from np.hsplit(coefs, len(kept))


def _column_dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->j", first, second)
