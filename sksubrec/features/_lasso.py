"""Sparse coding by the lasso, as in ScSPM."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sksubrec._core.parameters import check_number
from sksubrec.features._coding import check_codebook, check_vectors
from sksubrec.features._lasso_kernel import solve_lassos

# Descriptors whose correlations are held at once: enough for BLAS, few enough for the cache.
_BLOCK = 256


def code_lasso(
    descriptors: ArrayLike,
    codebook: ArrayLike,
    penalty: float = 0.15,
    *,
    gram: ArrayLike | None = None,
) -> tuple[NDArray[np.uint16], NDArray[np.float32]]:
    """Write each descriptor as a sparse combination of atoms.

    The code w of a descriptor x minimises ``0.5 * |x - w @ codebook|^2 + penalty * |w|_1``, which
    is ScSPM's convention. The solution is exact up to float32 rounding. Beyond the product with
    the codebook, a code of s atoms takes a few passes over s rows of the Gram matrix.

    Parameters
    ----------
    descriptors : array-like of shape (n_descriptors, n_features)
        The vectors to code.
    codebook : array-like of shape (n_atoms, n_features)
        From 1 to 65,536 atoms, usually of unit length, as from `learn_dictionary`.
    penalty : float, default=0.15
        The weight of the L1 term (lambda), above 0. With unit atoms, a descriptor no longer than
        this has an empty code.
    gram : array-like of shape (n_atoms, n_atoms), default=None
        ``codebook @ codebook.T`` in float32, to save computing it in every call.

    Returns
    -------
    atoms : ndarray of shape (n_descriptors, width), dtype uint16
        Rows of `codebook`. The width is the size of the largest code, and at least 1. Smaller
        codes end in atom 0 with weight 0.
    weights : ndarray of shape (n_descriptors, width), dtype float32
        The signed weights of those atoms.

    Examples
    --------
    >>> import numpy as np
    >>> from sksubrec.features import code_lasso
    >>> atoms, weights = code_lasso([[0.5, -1.0, 0.1], [0.0, 0.0, 1.0]], np.eye(3), penalty=0.25)
    >>> atoms.tolist(), weights.astype(float).round(3).tolist()
    ([[1, 0], [2, 0]], [[-0.75, 0.25], [0.75, 0.0]])
    """
    descriptors, _ = check_vectors(descriptors, "descriptors")
    codebook, _ = check_codebook(codebook, descriptors.shape[1])
    check_number(penalty, "penalty", zero=False)
    # The copy avoids NumPy's symmetric product, which is slower for so few features.
    gram = codebook @ codebook.T.copy() if gram is None else _check_gram(gram, codebook)

    # A solution needs at most n_features atoms, and one more enters before another leaves.
    capacity = min(len(codebook), codebook.shape[1] + 1)
    atoms = np.zeros((len(descriptors), capacity), np.uint16)
    weights = np.zeros(atoms.shape, np.float32)
    width = 1
    for start in range(0, len(descriptors), _BLOCK):
        block = slice(start, start + _BLOCK)
        correlations = descriptors[block] @ codebook.T
        width = max(width, solve_lassos(correlations, gram, penalty, atoms[block], weights[block]))
    return atoms[:, :width].copy(), weights[:, :width].copy()


def _check_gram(gram: ArrayLike, codebook: NDArray[np.float32]) -> NDArray[np.float32]:
    """Catch another codebook's Gram matrix by its first row: checking all would undo the saving."""
    matrix = np.ascontiguousarray(gram, np.float32)
    expected = codebook @ codebook[0]
    if matrix.shape != (len(codebook), len(codebook)) or not (
        np.abs(matrix[0] - expected).max() <= 1e-3 * np.abs(expected).max()
    ):
        raise ValueError("gram is not codebook @ codebook.T. Compute it again, or leave it out.")
    return matrix
