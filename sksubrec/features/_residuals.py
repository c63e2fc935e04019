"""How a photo's descriptors deviate from their nearest atoms (VLAD, on a grid of cells)."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sksubrec.features._coding import code_nearest

_N_CELLS = 4
_N_NEIGHBORS = 2
_BETA = 5.0
# Dividing each sum by this power of its length keeps a repeated texture from dominating.
_FLATTENING = 0.8


def pool_residuals(
    positions: NDArray[np.float32], descriptors: NDArray[np.float32], atoms: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Sum ``descriptor - atom`` for each atom in each of 4 x 4 cells, with bilinear shares.

    Parameters
    ----------
    positions : ndarray of shape (n, 2)
        As shares of the photo's height and width.
    descriptors : ndarray of shape (n, n_features)
    atoms : ndarray of shape (n_atoms, n_features)

    Returns
    -------
    ndarray of shape (16 * n_atoms * n_features,)
    """
    nearest, weights = code_nearest(descriptors, atoms, _N_NEIGHBORS, beta=_BETA)
    in_cells = np.clip(positions * _N_CELLS - 0.5, 0, _N_CELLS - 1).T
    first = np.minimum(in_cells, _N_CELLS - 2).astype(np.int32)
    # The descriptors' axis comes last, where NumPy's loops are fast.
    rows, columns = np.stack([first, first + 1], axis=1)
    fractions = in_cells - first.astype(np.float32)
    row_shares, column_shares = np.stack([1 - fractions, fractions], axis=1)
    bins = (rows[:, None] * _N_CELLS + columns)[:, :, None] * len(atoms) + nearest.T
    votes = (row_shares[:, None] * column_shares)[:, :, None] * weights.T

    n_votes = 4 * _N_NEIGHBORS
    assignment = sparse.csc_array(
        (votes.T.ravel(), bins.T.ravel(), n_votes * np.arange(len(descriptors) + 1)),
        shape=(_N_CELLS**2 * len(atoms), len(descriptors)),
    )
    sums = assignment @ descriptors
    sums -= assignment.sum(axis=1)[:, None] * np.tile(atoms, (_N_CELLS**2, 1))
    sums /= (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-3) ** _FLATTENING
    return sums.ravel()


def mirror_residuals(
    residuals: NDArray[np.float32], mirror: NDArray[np.float32]
) -> NDArray[np.float32]:
    """What the mirrored photo would give, if the halves of the atoms mirror each other."""
    grid = residuals.reshape(_N_CELLS, _N_CELLS, 2, -1, len(mirror))
    return (grid[:, ::-1, ::-1] @ mirror).ravel()
