"""Small operations on arrays that several parts need."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]
type Doubles = NDArray[np.float64]


def row_keys(matrix: NDArray) -> NDArray[np.void]:
    """Each row's bytes as one item, which ``np.unique`` sorts far faster than with ``axis=0``."""
    return np.ascontiguousarray(matrix).view(f"V{matrix.shape[1] * matrix.itemsize}").ravel()


def row_blocks(values: NDArray, n_pixels: int) -> Iterator[slice]:
    """Runs of a picture's rows, each of at most `n_pixels` or else of one row."""
    height, step = len(values), max(1, n_pixels // values.shape[1])
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def unit_rows(matrix: Floats, length: float = 1.0) -> Floats:
    """Scale each row to `length`, in place. Rows of zeros stay so."""
    norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    matrix *= (np.float32(length) / np.maximum(norms, 1e-12))[:, None]
    return matrix
