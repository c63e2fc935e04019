"""Overlapping regions of one photo, kept as sets of superpixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from sksubrec._core._segments_kernel import segment_boxes
from sksubrec._core.arrays import row_blocks

_COUNTED_PIXELS = 2**18


def nearest_indices(n_from: int, n_to: int) -> NDArray[np.intp]:
    """For each of `n_to` pixels along an axis, the one of `n_from` under its centre."""
    return (2 * np.arange(n_to) + 1) * n_from // (2 * n_to)


def resample(grid: NDArray, shape: tuple[int, int]) -> NDArray:
    """Stretch a (height, width) array to `shape`, by nearest neighbour."""
    if grid.shape == shape:
        return grid
    rows = grid.take(nearest_indices(grid.shape[0], shape[0]), axis=0)
    return rows.take(nearest_indices(grid.shape[1], shape[1]), axis=1)


@dataclass(frozen=True, eq=False)
class Coverage:
    """How much of each superpixel an object covers, or is expected to.

    Attributes
    ----------
    inside, areas : ndarray of shape (n_superpixels,)
        The object's pixels in each superpixel, and all of its pixels that count.
    """

    inside: NDArray
    areas: NDArray

    def shares(self) -> NDArray[np.float64]:
        """The covered share of each superpixel."""
        return self.inside / np.maximum(self.areas, 1)

    def agreement(self, members: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Intersection over union, precision and recall of segments: (3, n_segments)."""
        shared, sizes = np.array([self.inside, self.areas], np.float64) @ members.T
        total = np.full_like(shared, self.inside.sum())
        return shared / np.maximum([sizes + total - shared, sizes, total], 1)

    def overlaps(self, members: NDArray[np.bool_]) -> NDArray[np.float64]:
        """The intersection over union of each segment with the object."""
        return self.agreement(members)[0]

    def nearest_segment(self) -> NDArray[np.bool_]:
        """The superpixels that are mostly covered; failing any, the most covered."""
        shares = self.shares()
        return shares >= min(0.5, shares.max())


@dataclass(frozen=True, eq=False)
class Segments:
    """Regions of a photo, each a union of superpixels.

    Attributes
    ----------
    superpixels : ndarray of shape (rows, columns), dtype uint16
        The superpixel of each pixel, at the working size. It covers the whole photo.
    members : ndarray of shape (n_segments, n_superpixels), dtype bool
        Which superpixels each segment holds.
    photo_shape : tuple of int
        Height and width of the upright photo itself.
    """

    superpixels: NDArray[np.uint16]
    members: NDArray[np.bool_]
    photo_shape: tuple[int, int]

    @staticmethod
    def from_mask(mask: NDArray[np.bool_], shape: tuple[int, int] | None = None) -> Segments:
        """One segment that is exactly `mask`, or `mask` stretched to `shape`."""
        pixels = resample(mask, shape or mask.shape).astype(np.uint16, order="C")
        return Segments(pixels, np.array([[False, True]]), mask.shape)

    def __len__(self) -> int:
        return len(self.members)

    def with_members(self, members: NDArray[np.bool_]) -> Segments:
        """Other regions made of the same superpixels."""
        return Segments(self.superpixels, members, self.photo_shape)

    def take(self, rows: ArrayLike) -> Segments:
        """Some of the segments, in the order of `rows`."""
        return self.with_members(self.members[np.asarray(rows, np.intp)])

    @cached_property
    def areas(self) -> NDArray[np.intp]:
        """The pixel count of each superpixel, at the working size."""
        return np.bincount(self.superpixels.ravel(), minlength=self.members.shape[1])

    @cached_property
    def boxes(self) -> NDArray[np.int32]:
        """Each segment's (top, left, bottom, right), half-open, at the working size."""
        # Every kernel that indexes `members` by superpixel asks for the boxes first.
        if self.superpixels.max() >= self.members.shape[1]:
            raise ValueError("The superpixel map holds more superpixels than `members` does.")
        return segment_boxes(self.superpixels, self.members.view(np.uint8))

    def count_cells(self, shape: tuple[int, int]) -> sparse.csr_array:
        """Each superpixel's pixels in each cell of a grid over the photo: float32, a row each."""
        cells = np.arange(shape[0] * shape[1], dtype=np.int32).reshape(shape)
        n_superpixels = self.members.shape[1]
        pairs = (resample(cells, self.superpixels.shape) * n_superpixels + self.superpixels).ravel()
        # Pixels come in runs along a row, and the runs are far fewer to sort.
        starts = np.flatnonzero(np.r_[True, pairs[1:] != pairs[:-1]])
        lengths = np.diff(starts, append=len(pairs)).astype(np.float32)
        at = np.divmod(pairs[starts], n_superpixels)[::-1]
        return sparse.csr_array((lengths, at), shape=(n_superpixels, cells.size))

    def coverage(self, mask: NDArray[np.bool_], void: NDArray[np.bool_] | None = None) -> Coverage:
        """Count `mask` on the superpixels, at the mask's own size and outside `void`."""
        labels, n_superpixels = resample(self.superpixels, mask.shape), self.members.shape[1]
        inside, areas = np.zeros((2, n_superpixels), np.intp)
        # bincount copies what it counts, at eight bytes a pixel, so it gets a few rows at a time.
        for rows in row_blocks(mask, _COUNTED_PIXELS):
            counted = labels[rows].ravel() if void is None else labels[rows][~void[rows]]
            inside += np.bincount(labels[rows][mask[rows]], minlength=n_superpixels)
            areas += np.bincount(counted, minlength=n_superpixels)
        return Coverage(inside, areas)

    def overlaps(
        self, mask: NDArray[np.bool_], void: NDArray[np.bool_] | None = None
    ) -> NDArray[np.float64]:
        """Each segment's intersection over union with `mask`, outside `void`."""
        return self.coverage(mask, void).overlaps(self.members)

    def to_masks(self) -> NDArray[np.bool_]:
        """The segments as a bool array of shape (n_segments, height, width) of the photo."""
        return self.members.take(resample(self.superpixels, self.photo_shape), axis=1)


@dataclass(frozen=True, eq=False)
class Proposals(Segments):
    """Segments that may be objects, best first.

    Attributes
    ----------
    objectness : ndarray of shape (n_segments,), dtype float32
        The predicted overlap of each segment with some object.
    prominence : ndarray of shape (n_segments,), dtype float32
        The predicted overlap of each segment with the photo's main object.
    properties : ndarray of shape (n_segments, n_properties), dtype float32
        Class-free measures of each segment (size, position, cut strength and so on), scaled to
        about zero mean and unit variance.
    centres : ndarray of shape (n_superpixels, 2), dtype float32
        Each superpixel's (row, column), as shares of the photo's height and width.
    appearance : ndarray of shape (n_superpixels, n_coordinates), dtype float16
        Coordinates in which a distance of 1 is a clear difference of colour or texture.
    """

    objectness: NDArray[np.float32]
    prominence: NDArray[np.float32]
    properties: NDArray[np.float32]
    centres: NDArray[np.float32]
    appearance: NDArray[np.float16]
