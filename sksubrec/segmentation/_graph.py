"""Regions, their neighbours, and measurements that add up when regions merge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec.segmentation._nodes_kernel import sum_groups
from sksubrec.segmentation._pixels_kernel import measure_boundaries, measure_regions

# Columns of `region_sums`. Positions (y, x) run from -1 to 1 across the photo.
AREA = 0
POSITION = slice(1, 3)
POSITION_SQUARED = slice(3, 5)
POSITION_PRODUCT = 5
COLOR = slice(6, 9)
COLOR_SQUARED = slice(9, 12)
GRADIENT = 12
BORDERS = slice(13, 17)  # the share held of the top, bottom, left and right side
HISTOGRAMS = slice(17, 81)
# Within the histograms: lightness, chroma, and gradient magnitude by orientation.
HISTOGRAM_PARTS = np.repeat(np.eye(3, dtype=np.float32), [12, 36, 16], axis=0)


@dataclass(frozen=True, eq=False)
class Regions:
    """Measurements of regions, from their sums (n_regions, 81) over pixels.

    Areas are shares of the photo's area.
    """

    region_sums: Floats

    def __len__(self) -> int:
        return len(self.region_sums)

    @cached_property
    def areas(self) -> Floats:
        return self.region_sums[:, AREA].copy()

    @cached_property
    def means(self) -> Floats:
        return self.region_sums[:, : GRADIENT + 1] / self.areas[:, None]

    @property
    def borders(self) -> Floats:
        return self.region_sums[:, BORDERS]

    @property
    def on_border(self) -> NDArray[np.bool_]:
        return self.borders.sum(axis=1) > 0

    @cached_property
    def extents(self) -> Floats:
        """The standard deviation of y and of x."""
        return self._deviation(POSITION, POSITION_SQUARED)

    @cached_property
    def color_spreads(self) -> Floats:
        return self._deviation(COLOR, COLOR_SQUARED)

    @cached_property
    def root_histograms(self) -> Floats:
        """Square roots of the histograms, whose products are Bhattacharyya coefficients."""
        return np.sqrt(self.region_sums[:, HISTOGRAMS] / self.areas[:, None])

    def _deviation(self, first: slice, second: slice) -> Floats:
        return np.sqrt(np.maximum(self.means[:, second] - self.means[:, first] ** 2, 1e-6))


def histogram_distances(first: Floats, second: Floats) -> Floats:
    """Hellinger distances in lightness, chroma and texture between root histograms: (n, 3)."""
    return np.sqrt(np.maximum(1 - (first * second) @ HISTOGRAM_PARTS, 0))


@dataclass(frozen=True, eq=False)
class RegionGraph(Regions):
    """A partition of a photo.

    Attributes
    ----------
    edges : ndarray of shape (n_edges, 2), dtype int32
        Pairs of neighbours, lower number first.
    edge_sums : ndarray of shape (n_edges, n_measures), dtype float32
        Each boundary's length, in units of the root of the photo's area, then measures of its
        contrast, each multiplied by that length.
    """

    edges: NDArray[np.int32]
    edge_sums: Floats

    @classmethod
    def from_labels(cls, lab: Floats, labels: NDArray[np.int32]) -> RegionGraph:
        """Measure the 4-connected regions `labels` (rows, columns) of CIELAB planes."""
        n_regions = int(labels.max()) + 1
        region_sums, gradient = measure_regions(lab, labels, n_regions)
        region_sums[:, : BORDERS.start] /= labels.size
        region_sums[:, HISTOGRAMS] /= labels.size
        edges, edge_sums = measure_boundaries(lab, gradient, labels, n_regions)
        return cls(region_sums, edges, np.abs(edge_sums) / labels.size**0.5)

    @cached_property
    def lengths(self) -> Floats:
        return self.edge_sums[:, 0].copy()

    def sum_around(self, values: Floats) -> Floats:
        """Add up `values` (n_edges, n_columns) over the edges of each region."""
        return sum_groups(np.repeat(values, 2, axis=0), self.edges.ravel(), len(self))

    def merge(self, groups: NDArray[np.int32]) -> tuple[RegionGraph, NDArray[np.int32]]:
        """Join the regions of each group.

        Returns the new graph, and what each old edge is part of in it: -1 if it is gone.
        """
        n_groups = int(groups.max()) + 1
        a, b = groups[self.edges.T]
        kept = a != b
        keys = (np.minimum(a, b) * n_groups + np.maximum(a, b))[kept]
        keys, inverse = np.unique(keys, return_inverse=True)
        successors = np.full(len(kept), -1, np.int32)
        successors[kept] = inverse
        graph = RegionGraph(
            sum_groups(self.region_sums, groups, n_groups),
            np.column_stack(np.divmod(keys, n_groups)),
            sum_groups(self.edge_sums[kept], successors[kept], len(keys)),
        )
        return graph, successors
