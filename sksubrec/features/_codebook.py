"""Learn the atoms that descriptors are coded over."""

from itertools import pairwise
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_random_state, check_scalar

from sksubrec._core.arrays import row_keys
from sksubrec._core.parallel import one_blas_thread
from sksubrec._core.parameters import check_number
from sksubrec.features._coding import MAX_ATOMS, check_vectors, code_nearest
from sksubrec.features._lasso import code_lasso


def learn_codebook(
    descriptors: ArrayLike,
    n_atoms: int,
    *,
    n_iter: int = 6,
    random_state: int | np.random.RandomState | None = None,
) -> NDArray[np.float32]:
    """Learn a codebook for `code_nearest` by k-means.

    Lloyd's algorithm starts from randomly drawn distinct descriptors. The result depends neither
    on the order of the descriptors nor on the number of threads.

    Parameters
    ----------
    descriptors : array-like of shape (n_descriptors, n_features)
        At least one descriptor.
    n_atoms : int
        Atoms wanted, at most 65,536.
    n_iter : int, default=6
        Rounds of Lloyd's algorithm. Each costs as much as coding the descriptors.
    random_state : int, RandomState instance or None, default=None
        Draws the first atoms.

    Returns
    -------
    codebook : ndarray of shape (min(n_atoms, n_distinct_descriptors), n_features), dtype float32
        The cluster centres.

    Examples
    --------
    >>> from sksubrec.features import learn_codebook
    >>> sorted(learn_codebook([[0], [1], [10], [11]], 2, random_state=0).tolist())
    [[0.5], [10.5]]
    """
    check_scalar(n_iter, "n_iter", Integral, min_val=0)
    points, mass = _merge_duplicates(descriptors)
    codebook = _draw_atoms(points, mass, n_atoms, random_state)
    # BLAS's rounding depends on the number of threads, and iterating amplifies it.
    with one_blas_thread():
        for _ in range(n_iter):
            nearest, _ = code_nearest(points, codebook, n_neighbors=1)
            members = _code_matrix(nearest, mass[:, None], len(codebook)).T
            totals = members.sum(axis=1)
            used = totals > 0
            codebook[used] = (members @ points)[used] / totals[used, None]
    return codebook


def learn_dictionary(
    descriptors: ArrayLike,
    n_atoms: int,
    penalty: float = 0.15,
    *,
    n_iter: int = 5,
    random_state: int | np.random.RandomState | None = None,
) -> NDArray[np.float32]:
    """Learn a codebook of unit-length atoms for `code_lasso`.

    Starting from randomly drawn distinct descriptors, the lasso's objective is minimised in turn
    over the codes and over each atom. The result depends neither on the order of the descriptors
    nor on the number of threads.

    Parameters
    ----------
    descriptors : array-like of shape (n_descriptors, n_features)
        At least one descriptor.
    n_atoms : int
        Atoms wanted, at most 65,536. Memory grows with its square.
    penalty : float, default=0.15
        As in `code_lasso`.
    n_iter : int, default=5
        Alternations. Each costs a little more than coding the descriptors.
    random_state : int, RandomState instance or None, default=None
        Draws the first atoms.

    Returns
    -------
    codebook : ndarray of shape (n_learned, n_features), dtype float32
        `n_atoms` atoms, or as many as there are distinct descriptors longer than `penalty`. If
        there are none, it holds one constant atom.

    Examples
    --------
    >>> from sksubrec.features import learn_dictionary
    >>> learn_dictionary([[3, 4], [6, 8]], 1, random_state=0).astype(float).round(2).tolist()
    [[0.6, 0.8]]
    """
    check_scalar(n_iter, "n_iter", Integral, min_val=0)
    check_number(penalty, "penalty", zero=False)
    points, mass = _merge_duplicates(descriptors)
    # Shorter descriptors have an empty code over any unit atoms, so they teach nothing.
    coded = np.linalg.norm(points, axis=1) > np.float64(penalty)
    points, mass = points[coded], mass[coded]
    codebook = _draw_atoms(points, mass, n_atoms, random_state)
    if not len(codebook):
        codebook = np.ones((1, points.shape[1]), np.float32)
    codebook /= np.linalg.norm(codebook.astype(float), axis=1, keepdims=True)
    # BLAS's rounding depends on the number of threads, and iterating amplifies it.
    with one_blas_thread():
        for _ in range(n_iter):
            codes = _code_matrix(*code_lasso(points, codebook, penalty), len(codebook))
            weighted = codes.multiply(mass[:, None]).T.tocsr()
            _refit_atoms(codebook, weighted @ codes, weighted @ points)
    return codebook


def _refit_atoms(
    codebook: NDArray[np.float32], usage: sparse.csr_array, targets: NDArray[np.float64]
) -> None:
    """Move each atom in turn to the unit vector that minimises |X - W D|^2.

    With usage = W' W and targets = W' X, that is the direction of
    ``targets[j] - sum over k != j of usage[j, k] D[k]``. An unused atom stays where it is.
    """
    for atom, (start, stop) in enumerate(pairwise(usage.indptr)):
        partners, shares = usage.indices[start:stop], usage.data[start:stop]
        others = partners != atom
        direction = targets[atom] - shares[others] @ codebook[partners[others]]
        length = np.linalg.norm(direction)
        if length > 0:
            codebook[atom] = direction / length


def _merge_duplicates(descriptors: ArrayLike) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Return the distinct descriptors, in a fixed order, and how often each was given."""
    points, _ = check_vectors(descriptors, "descriptors")
    if not len(points):
        raise ValueError("Learning atoms needs at least one descriptor.")
    # Rows are compared as bytes. Adding 0 turns -0 into +0.
    points = points + np.float32(0)
    _, first, counts = np.unique(row_keys(points), return_index=True, return_counts=True)
    return points[first], counts.astype(float)


def _draw_atoms(
    points: NDArray[np.float32],
    mass: NDArray[np.float64],
    n_atoms: int,
    random_state: int | np.random.RandomState | None,
) -> NDArray[np.float32]:
    """Draw up to `n_atoms` points without replacement, in proportion to their mass."""
    check_scalar(n_atoms, "n_atoms", Integral, min_val=1, max_val=MAX_ATOMS)
    priority = mass / check_random_state(random_state).exponential(size=len(points))
    return points[np.argsort(-priority, kind="stable")[:n_atoms]]


def _code_matrix(
    atoms: NDArray[np.uint16], weights: NDArray[np.floating], n_atoms: int
) -> sparse.csr_array:
    """Turn padded codes into a sparse matrix of shape (n_descriptors, n_atoms)."""
    rows, slots = np.nonzero(weights)
    return sparse.csr_array(
        (weights[rows, slots], (rows, atoms[rows, slots])), shape=(len(atoms), n_atoms)
    )
