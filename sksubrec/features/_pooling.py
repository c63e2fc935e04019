"""Spatial pyramid max pooling under any mask."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.segments import Segments
from sksubrec.features._pooling_kernel import count_codes, pool_codes

# A code counts for a segment that lies within this share of the photo's long side (4 of 300
# pixels), so that the gradients of the object's outline are pooled with it.
_MARGIN = 4 / 300


@dataclass(frozen=True, eq=False)
class CodeGrid:
    """Sparse codes of the patches of a regular grid.

    Attributes
    ----------
    rows, columns : ndarray of shape (n_rows,) and (n_columns,), dtype float32
        The patches' centres, as shares of the photo's height and width.
    atoms : ndarray of shape (n_rows, n_columns, n_neighbors), dtype uint16
        The atoms of each code, strongest first.
    weights : ndarray of shape (n_rows, n_columns, n_neighbors), dtype uint8
        Their magnitudes, with 255 for 1.
    """

    rows: NDArray[np.float32]
    columns: NDArray[np.float32]
    atoms: NDArray[np.uint16]
    weights: NDArray[np.uint8]


def pool_pyramid(
    grids: Sequence[CodeGrid],
    n_atoms: int,
    segments: Segments,
    levels: Sequence[int],
    *,
    soft_cells: bool,
    mirror_weight: float = 0.0,
) -> NDArray[np.float32]:
    """Take each atom's largest weight in each cell of a pyramid laid over each segment.

    Parameters
    ----------
    grids : sequence of CodeGrid
        Codes over one codebook, such as those of several patch sizes.
    n_atoms : int
        The size of that codebook.
    segments : Segments
        The masks. Their superpixel map may have any size.
    levels : sequence of int
        Level ``n`` has n x n cells.
    soft_cells : bool
        Let a code count in the four nearest cells, by the root of its bilinear shares, so that a
        small shift of the mask changes the result little. Otherwise it counts in one.
    mirror_weight : float, default=0.0
        The share of the result that comes from the mirror image. The second half of the atoms
        must mirror the first.

    Returns
    -------
    pooled : ndarray of shape (n_segments, n_atoms * n_cells), dtype float32
        From 0 to 255; ordered by atom, level, cell row and cell column. A segment that holds no
        code gives zeros.
    """
    _check_atoms(grids, n_atoms)
    if mirror_weight and n_atoms % 2:
        raise ValueError(f"A mirrored codebook has an even number of atoms; got {n_atoms}.")
    shape = (len(segments), n_atoms, sum(side * side for side in levels))
    if not grids:
        return np.zeros((shape[0], shape[1] * shape[2]), np.float32)
    height, width = segments.superpixels.shape
    pooled = np.empty(shape, np.float32)
    pool_codes(
        np.concatenate([grid.atoms for grid in grids], axis=None),
        np.concatenate([grid.weights for grid in grids], axis=None),
        np.array([grid.atoms.shape for grid in grids], np.intp),
        np.concatenate([grid.rows for grid in grids]) * height,
        np.concatenate([grid.columns for grid in grids]) * width,
        segments.superpixels,
        segments.members.view(np.uint8),
        segments.boxes,
        np.array(levels, np.intc),
        _MARGIN * max(height, width),
        soft_cells,
        mirror_weight,
        pooled,
    )
    return pooled.reshape(shape[0], shape[1] * shape[2])


def count_atoms(grids: Sequence[CodeGrid], n_atoms: int, segments: Segments) -> NDArray[np.float32]:
    """Sum the weights of the codes centred in each segment, into shape (n_segments, n_atoms)."""
    _check_atoms(grids, n_atoms)
    height, width = segments.superpixels.shape
    members = np.ascontiguousarray(segments.members.T, np.float32)
    counts = np.zeros((n_atoms, len(segments)), np.float32)
    for grid in grids:
        rows, columns = (grid.rows * height).astype(np.intp), (grid.columns * width).astype(np.intp)
        labels = segments.superpixels.take(rows, axis=0).take(columns, axis=1)
        if labels.max(initial=0) >= len(members):
            raise ValueError("The superpixel map holds more superpixels than `members` does.")
        count_codes(grid.atoms, grid.weights, labels, members, counts)
    return np.ascontiguousarray(counts.T)


def _check_atoms(grids: Sequence[CodeGrid], n_atoms: int) -> None:
    if any(grid.atoms.max(initial=0) >= n_atoms for grid in grids):
        raise ValueError(f"A code names an atom beyond the {n_atoms} of the codebook.")
