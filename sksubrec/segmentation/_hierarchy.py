"""Merge superpixels level by level, judging every boundary afresh at each level."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec.segmentation._graph import COLOR, GRADIENT, POSITION, RegionGraph, histogram_distances
from sksubrec.segmentation._network import Model, as_columns, predict_logits, sigmoid
from sksubrec.segmentation._nodes_kernel import agglomerate
from sksubrec.segmentation._pixels_kernel import to_lab
from sksubrec.segmentation._superpixels import find_superpixels

# The number of regions at each level. Segments are made of the regions of level BASE.
LEVEL_SIZES = (1500, 850, 500, 200, 85, 40, 20, 10)
BASE = 2


@dataclass(frozen=True, eq=False)
class Level:
    """One partition in the hierarchy.

    Attributes
    ----------
    graph : RegionGraph
        Its regions.
    strengths : ndarray of shape (n_edges,)
        The probability that each edge is on an object's outline.
    ancestors : ndarray of shape (n_base_regions,)
        The region that holds each region of the base level.
    """

    graph: RegionGraph
    strengths: Floats
    ancestors: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Nested partitions of a photo.

    Attributes
    ----------
    superpixels : ndarray of shape (rows, columns), dtype uint16
        The base region of each pixel.
    levels : list of Level
        The base level, then ever coarser ones.
    contours : ndarray of shape (n_base_edges,)
        The strength of each base edge averaged over the levels, with 0 where it is merged away.
    """

    superpixels: NDArray[np.uint16]
    levels: list[Level]
    contours: Floats

    @property
    def graph(self) -> RegionGraph:
        return self.levels[0].graph


def finest_level(pixels: NDArray[np.uint8]) -> tuple[NDArray[np.int32], RegionGraph]:
    """The superpixels of an RGB photo, and their graph."""
    lab = to_lab(pixels)
    labels = find_superpixels(lab, LEVEL_SIZES[0])
    return labels, RegionGraph.from_labels(lab, labels)


def boundary_features(graph: RegionGraph) -> Floats:
    """Describe each edge by its contrast and by the regions on its sides: (n_edges, n_features)."""
    a, b = graph.edges.T
    lengths = graph.lengths[:, None]
    contrast = np.sqrt(graph.edge_sums[:, 1:] / lengths)
    around = graph.sum_around(graph.edge_sums[:, [0, 1, 8, -1]])
    sides = as_columns(
        np.log(graph.areas),
        np.log(around[:, 0] + 1e-6),
        np.sqrt(around[:, 1:] / (around[:, :1] + 1e-6)),
        np.sqrt(graph.means[:, GRADIENT]),
        np.sqrt(graph.color_spreads[:, 0]),
        np.sqrt(graph.color_spreads[:, 1] + graph.color_spreads[:, 2]),
        graph.means[:, COLOR],
        np.sqrt(graph.borders.sum(axis=1)),
    )
    first, second = sides.take(a, axis=0), sides.take(b, axis=0)
    positions = graph.means[:, POSITION]
    return as_columns(
        np.log(lengths),
        contrast,
        first + second,
        np.sqrt(np.abs(first - second)),
        np.sqrt(np.abs(positions.take(a, axis=0) - positions.take(b, axis=0))),
        histogram_distances(graph.root_histograms[a], graph.root_histograms[b]),
    )


def boundary_strengths(graph: RegionGraph, depth: int, model: Model) -> Floats:
    """The probability that each edge of level `depth` is on an object's outline."""
    return sigmoid(predict_logits(model, f"boundary{depth}", boundary_features(graph))[:, 0])


def coarsen(
    graph: RegionGraph, strengths: Floats, depth: int
) -> tuple[RegionGraph, NDArray[np.int32], NDArray[np.int32]]:
    """Merge level `depth` into the next: its graph, and where each region and edge went."""
    # A wrong merge below the base can never be undone, and costs more the larger the regions are.
    size_power = 0.7 if depth < BASE else 0.3
    groups = agglomerate(
        graph.edges, strengths, graph.lengths, graph.areas, LEVEL_SIZES[depth + 1], size_power
    )
    # The next level sees this one's verdict as one more measure of contrast.
    edge_sums = np.column_stack([graph.edge_sums, strengths * graph.lengths])
    merged, successors = replace(graph, edge_sums=edge_sums).merge(groups)
    return merged, groups, successors


def build_hierarchy(pixels: NDArray[np.uint8], model: Model) -> Hierarchy:
    """Partition an RGB photo (rows, columns, 3) at every level."""
    labels, graph = finest_level(pixels)
    ancestors = np.arange(len(graph), dtype=np.int32)
    for depth in range(BASE):
        graph, groups, _ = coarsen(graph, boundary_strengths(graph, depth, model), depth)
        ancestors = groups[ancestors]
    superpixels = ancestors.astype(np.uint16).take(labels)

    strengths = boundary_strengths(graph, BASE, model)
    levels = [Level(graph, strengths, np.arange(len(graph), dtype=np.int32))]
    contours, heirs = strengths.copy(), np.arange(len(strengths), dtype=np.int32)
    for depth in range(BASE + 1, len(LEVEL_SIZES)):
        graph, groups, successors = coarsen(graph, strengths, depth - 1)
        strengths = boundary_strengths(graph, depth, model)
        levels.append(Level(graph, strengths, groups[levels[-1].ancestors]))
        heirs = np.append(successors, np.int32(-1))[heirs]
        contours += np.append(strengths, np.float32(0))[heirs]
    contours /= len(levels)
    return Hierarchy(superpixels, levels, contours)
