"""Localised soft assignment, and the input checks that all coders share."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from sksubrec._core.parameters import check_number
from sksubrec.features._coding_kernel import assign_softly

# Codes number their atoms in uint16.
MAX_ATOMS = 2**16
# Products of two vectors this long, and sums of many of them, still fit float32.
_MAX_LENGTH = 1e15


def code_nearest(
    descriptors: ArrayLike, codebook: ArrayLike, n_neighbors: int = 5, *, beta: float = 10.0
) -> tuple[NDArray[np.uint16], NDArray[np.float32]]:
    """Share each descriptor among its nearest atoms (localised soft assignment).

    The search is exhaustive, in float32, and takes O(n_descriptors * n_atoms * n_features) time.

    Parameters
    ----------
    descriptors : array-like of shape (n_descriptors, n_features)
        The vectors to code.
    codebook : array-like of shape (n_atoms, n_features)
        From 1 to 65,536 atoms.
    n_neighbors : int, default=5
        Atoms for each descriptor. If there are fewer, the codes end in atom 0 with weight 0.
    beta : float, default=10.0
        Weights are proportional to ``exp(-beta * squared_distance)``. The default suits
        descriptors of about unit length.

    Returns
    -------
    atoms : ndarray of shape (n_descriptors, n_neighbors), dtype uint16
        Rows of `codebook`, nearest first in Euclidean distance. Ties go to the lower index.
    weights : ndarray of shape (n_descriptors, n_neighbors), dtype float32
        Each row sums to 1.

    Examples
    --------
    >>> from sksubrec.features import code_nearest
    >>> atoms, weights = code_nearest([[2.0]], [[0.0], [3.0], [1.0]], n_neighbors=2)
    >>> atoms.tolist(), weights.tolist()
    ([[1, 2]], [[0.5, 0.5]])
    """
    descriptors, _ = check_vectors(descriptors, "descriptors")
    codebook, squared_norms = check_codebook(codebook, descriptors.shape[1])
    check_scalar(n_neighbors, "n_neighbors", Integral, min_val=1)
    check_number(beta, "beta", zero=True)

    atoms = np.zeros((len(descriptors), n_neighbors), np.uint16)
    weights = np.zeros(atoms.shape, np.float32)
    assign_softly(descriptors, codebook, squared_norms, beta, atoms, weights)
    return atoms, weights


def check_vectors(vectors: ArrayLike, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return a matrix as contiguous float32, with the squared lengths of its rows."""
    matrix = np.asarray(vectors)
    if matrix.ndim != 2 or matrix.shape[1] == 0 or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be real numbers of shape (n, n_features) with at least one feature, "
            f"got {matrix.dtype} of shape {matrix.shape}."
        )
    with np.errstate(over="ignore"):
        matrix = np.ascontiguousarray(matrix, np.float32)
        squared_norms = np.einsum("ij,ij->i", matrix, matrix)
    if not squared_norms.max(initial=0) <= _MAX_LENGTH**2:
        raise ValueError(f"Found NaN, infinity or a row longer than {_MAX_LENGTH:g} in {name}.")
    return matrix, squared_norms


def check_codebook(
    codebook: ArrayLike, n_features: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Do as `check_vectors`, for atoms that are to code descriptors of `n_features`."""
    matrix, squared_norms = check_vectors(codebook, "codebook")
    if not 1 <= len(matrix) <= MAX_ATOMS:
        raise ValueError(f"codebook must have from 1 to {MAX_ATOMS} atoms, got {len(matrix)}.")
    if matrix.shape[1] != n_features:
        raise ValueError(
            f"The descriptors have {n_features} features but the codebook has {matrix.shape[1]}."
        )
    return matrix, squared_norms
