"""The pool of segments from which proposals are chosen."""

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats, row_keys
from sksubrec.segmentation._cuts import parametric_cuts
from sksubrec.segmentation._figure import Cues
from sksubrec.segmentation._graph import POSITION, RegionGraph
from sksubrec.segmentation._hierarchy import Hierarchy
from sksubrec.segmentation._maps import Maps
from sksubrec.segmentation._nodes_kernel import geodesic_distances, largest_components
from sksubrec.segmentation._windows import N_CENTRED

MIN_AREA = 0.0005
# Centre (y, x) and semi-axes, in a photo that runs from -1 to 1 both ways.
ELLIPSES = np.array(
    [
        (0, 0, 0.8, 0.8),
        (0, 0, 0.5, 0.9),
        (0, 0, 0.9, 0.5),
        *((0, x, 0.7, 0.5) for x in (-0.3, 0.3)),
        *((y, 0, 0.5, 0.7) for y in (-0.3, 0.3)),
    ],
    np.float32,
)
# Which of the top, bottom, left and right side are taken for background.
BACKGROUND_SIDES = np.array([(1, 1, 1, 1), (1, 0, 1, 1), (0, 0, 1, 1), (1, 1, 0, 0)], bool)

Members = NDArray[np.bool_]


def _cut(
    hierarchy: Hierarchy, logits: NDArray, smoothness: float, sharpness: float, biases: NDArray
) -> Members:
    """Min-cuts (n_cuts, n_regions) for each row of `logits` and each bias.

    `smoothness` is the price of a unit of outline, and `sharpness` how fast contours lower it.
    """
    graph = hierarchy.graph
    strengths = hierarchy.contours + hierarchy.levels[0].strengths
    capacities = smoothness * graph.lengths * (np.exp(-sharpness * strengths) + 0.02)
    cuts = parametric_cuts(graph.edges, capacities, logits, graph.areas, biases.tolist())
    return cuts.reshape(-1, len(graph))


def fill_holes(graph: RegionGraph, members: Members) -> Members:
    """Add to each segment the regions that it cuts off from the photo's border."""
    # One more node, heavier than the photo, stands for all that lies beyond the border.
    border = np.flatnonzero(graph.on_border)
    links = np.column_stack([border, np.full_like(border, len(graph))])
    outside = largest_components(
        np.concatenate([graph.edges, links], dtype=np.int32),
        np.append(graph.areas, np.float32(2)),
        np.column_stack([~members, np.ones(len(members), bool)]),
    )
    return ~outside[:, :-1]


def _ellipse_logits(graph: RegionGraph) -> Floats:
    """Favour the inside of a few ellipses, whatever the photo shows."""
    offsets = (graph.means[:, POSITION] - ELLIPSES[:, None, :2]) / ELLIPSES[:, None, 2:]
    return 4 * (1 - (offsets**2).sum(axis=2))


def _depth_logits(hierarchy: Hierarchy) -> Floats:
    """Favour what contours separate from the border, or from only some of its sides."""
    graph = hierarchy.graph
    sources = (graph.borders > 0) @ BACKGROUND_SIDES.T
    depths = geodesic_distances(graph.edges, hierarchy.contours, sources).T
    return 2 * np.log(depths / (depths @ graph.areas + 1e-6)[:, None] + 0.03)


def _color_logits(graph: RegionGraph, cues: Cues, members: Members) -> Floats:
    """Favour what looks more like the inside of each segment than like its outside."""
    shares = (members @ graph.areas)[:, None]
    votes = members.astype(np.float32) @ cues.kernels[0].T
    return 2 * np.log((votes + 0.01) / (1.01 - votes) * (1.01 - shares) / (shares + 0.01))


def _coarse_regions(hierarchy: Hierarchy) -> list[Members]:
    """The regions of the coarse levels, and pairs of neighbours among the coarsest."""
    found = []
    for level in hierarchy.levels[2:]:
        regions = np.arange(len(level.graph))[:, None] == level.ancestors
        found.append(regions)
        if len(regions) <= 40:
            found.append(regions[level.graph.edges].any(axis=1))
    return found


def distinct(members: Members) -> NDArray[np.intp]:
    """The index of the first of each kind of row, in order."""
    return np.sort(np.unique(row_keys(np.packbits(members, axis=1)), return_index=True)[1])


def find_candidates(hierarchy: Hierarchy, cues: Cues, maps: Maps) -> Members:
    """Gather distinct, non-empty segments, the whole photo first: (n_candidates, n_regions)."""
    graph, main, sweep = hierarchy.graph, maps.figure[:, 0], np.linspace
    figures = _cut(hierarchy, maps.figure.T, 0.02, 4, sweep(-2.5, 3.5, 8))
    centred = maps.windows[:N_CENTRED]
    recolored = centred + _color_logits(graph, cues, centred > 0)
    cuts = np.concatenate(
        [
            figures,
            _cut(hierarchy, maps.growth, 0.015, 4, sweep(-2, 2, 5)),
            _cut(hierarchy, maps.windows, 0.01, 4, sweep(-1.5, 1.5, 4)),
            _cut(hierarchy, maps.windows, 0.15, 8, sweep(-1.5, 2, 4)),
            _cut(hierarchy, _ellipse_logits(graph) + 0.3 * main, 0.4, 8, sweep(-3, 4, 8)),
            _cut(hierarchy, _depth_logits(hierarchy), 0.025, 4, sweep(-2, 4, 7)),
            _cut(hierarchy, recolored, 0.04, 6, sweep(-2.5, 3.5, 5)),
        ]
    )
    pieces = largest_components(graph.edges, graph.areas, cuts[distinct(cuts)])
    whole = np.ones((1, len(graph)), bool)
    pool = np.concatenate([whole, fill_holes(graph, pieces), figures, *_coarse_regions(hierarchy)])
    pool = pool[distinct(pool)]
    return pool[pool @ graph.areas >= MIN_AREA]
