"""Describe candidate segments by the properties that the ranker reads."""

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec.segmentation._graph import (
    COLOR,
    GRADIENT,
    HISTOGRAM_PARTS,
    HISTOGRAMS,
    POSITION,
    POSITION_PRODUCT,
    Regions,
    histogram_distances,
)
from sksubrec.segmentation._hierarchy import Hierarchy
from sksubrec.segmentation._maps import Maps
from sksubrec.segmentation._network import as_columns, sigmoid
from sksubrec.segmentation._nodes_kernel import geodesic_distances, member_maxima

TINY = 1e-6


def _shape_properties(hierarchy: Hierarchy, inside: Floats, segments: Regions) -> list[Floats]:
    """Size, place, box and moments."""
    graph, areas = hierarchy.graph, segments.areas
    # A region's box is taken to be that of a rectangle with the same moments.
    centres, reach = graph.means[:, POSITION], 3**0.5 * graph.extents
    corners = np.clip(np.hstack([reach - centres, reach + centres]), -1, 1) + 1
    up, left, down, right = member_maxima(inside, corners) - 1
    height, width = np.maximum(up + down, 0.01), np.maximum(left + right, 0.01)
    y, x = segments.means[:, POSITION].T
    tall, wide = segments.extents.T
    slant = np.clip((segments.means[:, POSITION_PRODUCT] - x * y) / (tall * wide), -0.99, 0.99)
    sides = np.sqrt(segments.borders)
    return [
        *(np.log(areas), areas, y, np.abs(x), tall, wide, np.abs(slant)),
        *(up, down, np.minimum(left, right), np.maximum(left, right)),
        np.log(height / width * np.divide(*hierarchy.superpixels.shape)),
        np.minimum(4 * areas / (height * width), 2),
        np.log(areas / (tall * wide * np.sqrt(1 - slant**2))),
        np.abs(x - (right - left) / 2) / width,
        (y - (down - up) / 2) / height,
        *(sides[:, :2], sides[:, 2:].min(axis=1), sides[:, 2:].max(axis=1)),
    ]


def _outline_properties(
    hierarchy: Hierarchy, figure: Floats, inside: Floats, segments: Regions
) -> list[Floats]:
    """How long and how strong the outline is, and what contours run inside it."""
    graph, contours, strengths = hierarchy.graph, hierarchy.contours, hierarchy.levels[0].strengths
    a, b = graph.edges.T
    chances = sigmoid(figure)
    measures = graph.lengths[:, None] * as_columns(
        np.ones_like(contours),
        contours,
        strengths,
        contours > 0.3,
        np.exp(-30 * contours),
        np.exp(-8 * contours),
        np.log(strengths + 0.003),
        np.sqrt(graph.edge_sums[:, [1, 8]] / graph.lengths[:, None]),
        np.abs(chances[a] - chances[b]),
    )
    members = inside.astype(bool)
    cut = (members[a] ^ members[b]).astype(np.float32).T @ measures
    interior = np.maximum(inside.T @ graph.sum_around(measures[:, :4]) - cut[:, :4], 0) / 2
    length, border = cut[:, 0], segments.borders.sum(axis=1)
    return [
        np.log((length + border) / np.sqrt(segments.areas)),
        border / (length + border),
        cut[:, 1:] / (length[:, None] + TINY),
        interior[:, 1:] / (interior[:, :1] + 0.01),
        cut[:, 1] / (cut[:, 1] + interior[:, 1] + TINY),
        cut[:, 1] / (measures[:, 1].sum() + TINY),
    ]


def _appearance_properties(hierarchy: Hierarchy, segments: Regions) -> list[Floats]:
    """How varied the segment is, and how unlike the rest of the photo and its border."""
    graph = hierarchy.graph
    whole = graph.region_sums[:, HISTOGRAMS].sum(axis=0)
    rest = np.maximum(whole - segments.region_sums[:, HISTOGRAMS], 0)
    rest = np.sqrt(rest / np.maximum(1 - segments.areas, 1e-3)[:, None])
    border = np.sqrt(graph.borders.mean(axis=1) @ graph.root_histograms**2)
    return [
        histogram_distances(segments.root_histograms, rest),
        histogram_distances(segments.root_histograms, border),
        segments.root_histograms @ HISTOGRAM_PARTS,
        np.sqrt(segments.means[:, GRADIENT]),
        segments.means[:, COLOR],
    ]


def _figure_properties(
    hierarchy: Hierarchy, maps: Maps, inside: Floats, areas: Floats
) -> list[NDArray]:
    """Agreement with the figure-ground maps and with the other candidates."""
    graph, figure = hierarchy.graph, maps.figure
    chances, votes, windows = sigmoid(figure), inside.mean(axis=1), sigmoid(maps.windows).T
    masses = graph.areas[:, None] * as_columns(
        chances,
        chances[:, 0] >= chances[:, 0].max() / 2,
        votes / votes.max(),
        windows.mean(axis=1),
        windows,
        sigmoid(maps.growth).T,
    )
    shared = inside.T @ masses
    overlaps = shared / (areas[:, None] + masses.sum(axis=0) - shared)
    fixed, framed, grown = np.split(overlaps, [5, 5 + len(maps.windows)], axis=1)
    depth = geodesic_distances(graph.edges, hierarchy.contours, graph.on_border[:, None])
    means = inside.T @ (as_columns(figure, np.sqrt(depth)) * graph.areas[:, None]) / areas[:, None]
    return [
        fixed,
        framed[:, [0, 4, 8]],
        *(framed.max(axis=1), framed.mean(axis=1), grown.max(axis=1), grown.mean(axis=1)),
        shared[:, :2] / areas[:, None],
        shared[:, :2] / masses[:, :2].sum(axis=0),
        means,
        overlaps[:, 0] / overlaps[:, 0].max(),
    ]


def describe_segments(hierarchy: Hierarchy, maps: Maps, members: NDArray[np.bool_]) -> Floats:
    """Class-free properties (n_segments, n_properties) of the non-empty segments `members`."""
    inside = np.ascontiguousarray(members.T).astype(np.float32)
    segments = Regions(inside.T @ hierarchy.graph.region_sums)
    return as_columns(
        *_shape_properties(hierarchy, inside, segments),
        *_outline_properties(hierarchy, maps.figure, inside, segments),
        *_appearance_properties(hierarchy, segments),
        *_figure_properties(hierarchy, maps, inside, segments.areas),
    )
