"""Tell figure from ground, region by region: the unary terms of the min-cuts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec.segmentation._graph import COLOR, GRADIENT, POSITION, RegionGraph
from sksubrec.segmentation._hierarchy import Hierarchy, Level
from sksubrec.segmentation._network import (
    Model,
    as_columns,
    as_pair_columns,
    predict_logits,
    sigmoid,
)
from sksubrec.segmentation._nodes_kernel import geodesic_distances

N_SEEDS = 24
SEED_LEVEL = 3
RING_RADII, RING_WIDTHS = np.array([(0.85, 0.65, 0), (0.1, 0.1, 0.4)], np.float32)


@dataclass(frozen=True, eq=False)
class Cues:
    """What is known of the base regions before any object is assumed.

    Attributes
    ----------
    features : ndarray of shape (n_regions, n_features)
        Position, appearance, and contrast with and distance from the photo's border.
    kernels : list of ndarray of shape (n_regions, n_regions)
        Weights whose rows sum to 1, for averaging over regions that look alike, over those that
        look alike and are near, and over those that few contours separate.
    """

    features: Floats
    kernels: list[Floats]


def squared_distances(points: Floats) -> Floats:
    """Between all rows: (n_points, n_points)."""
    norms, ones = (points**2).sum(axis=1), np.ones(len(points), np.float32)
    return as_columns(-2 * points, norms, ones) @ as_columns(points, ones, norms).T


def _mirrored(sides: Floats) -> Floats:
    """Make (top, bottom, left, right) the same for a photo and its mirror image."""
    left, right = sides[:, 2], sides[:, 3]
    return as_columns(sides[:, :2], np.minimum(left, right), np.maximum(left, right))


def _placement(level: Level) -> Floats:
    """The size, place and outline of each base region's ancestor at `level`."""
    graph = level.graph
    around = graph.sum_around(as_columns(graph.lengths, graph.lengths * level.strengths))
    y, x = graph.means[:, POSITION].T
    return as_columns(
        np.log(graph.areas),
        y,
        np.abs(x),
        np.sqrt(graph.extents),
        np.sqrt(graph.borders.sum(axis=1) / np.sqrt(graph.areas)),
        np.sqrt(around[:, 1] / (around[:, 0] + 1e-6)),
        np.sqrt(graph.means[:, GRADIENT]),
    )[level.ancestors]


def appearance(graph: RegionGraph) -> Floats:
    """Coordinates in which a distance of 1 is a clear difference of colour or texture."""
    color = graph.means[:, COLOR] * np.array([1 / 14, 1 / 7, 1 / 7], np.float32)
    return as_columns(color, 1.2 * graph.root_histograms)


def likeness(unlike: Floats) -> Floats:
    """From 0 to 1, for the squared distances between regions' `appearance`."""
    return 1 / (1 + unlike * unlike * (1 + unlike))


def find_cues(hierarchy: Hierarchy) -> Cues:
    """Relate each base region to the others and to the photo's border."""
    graph, contours = hierarchy.graph, hierarchy.contours
    areas, positions = graph.areas, graph.means[:, POSITION]
    unlike = squared_distances(appearance(graph))
    apart, alike = squared_distances(positions), likeness(unlike)
    near = alike / (1 + 60 * apart * apart)
    # Distances from every region are those from its ancestor two levels up, at a fifth of the cost.
    level = hierarchy.levels[2]
    sources = level.ancestors[:, None] == np.arange(len(level.graph))
    paths = geodesic_distances(graph.edges, contours + np.float32(0.01), sources)
    linked = np.exp(-8 * np.minimum(paths, 5)).T[level.ancestors]

    # Rings inside the border are background also where a photo has a frame or blank corners.
    reach = np.maximum(np.abs(positions).max(axis=1), np.abs(positions).sum(axis=1) / 1.4)
    rings = np.exp(-np.minimum(((reach[:, None] - RING_RADII) / RING_WIDTHS) ** 2, 20))

    kernels, columns = [], []
    moments = as_columns(positions, (positions**2).sum(axis=1))
    for affinity in (alike, near, linked):
        mass = affinity @ areas
        kernel = affinity * areas / mass[:, None]
        y, x, radius = (kernel @ moments).T
        on_border = np.sqrt(affinity @ graph.borders / np.sqrt(mass)[:, None])
        spread = np.sqrt(np.maximum(radius - y * y - x * x, 0))
        kernels.append(kernel)
        columns += [
            np.log(mass),
            y,
            np.abs(x),
            spread,
            _mirrored(on_border),
            np.sqrt(kernel @ rings),
        ]
    for costs in (contours, hierarchy.levels[0].strengths):
        to_border = geodesic_distances(graph.edges, costs, graph.borders > 0)
        columns.append(_mirrored(np.sqrt(to_border)))
    features = as_columns(
        *columns,
        np.sqrt(paths[:, level.ancestors] @ (rings * areas[:, None]) / (areas @ rings)),
        reach,
        *(_placement(hierarchy.levels[depth]) for depth in (0, 2, 4, 5)),
        graph.means[:, COLOR],
        np.sqrt(graph.color_spreads),
        np.sqrt(np.maximum(unlike @ areas, 0)),
        np.full(len(graph), np.log(np.divide(*hierarchy.superpixels.shape))),
    )
    return Cues(features, kernels)


def context_features(hierarchy: Hierarchy, cues: Cues, logits: Floats) -> Floats:
    """Add to the cues what a first guess `logits` (n_regions, 2) says of related regions."""
    graph, guess = hierarchy.graph, sigmoid(logits)
    main = guess[:, 0]
    weights = main * graph.areas / (main @ graph.areas)
    offsets = graph.means[:, POSITION] - weights @ graph.means[:, POSITION]
    spread = np.sqrt(weights @ (offsets**2 + graph.extents**2))
    surest = np.column_stack([main >= 0.8 * main.max(), main <= main.min() + 0.05])
    return as_columns(
        cues.features,
        logits,
        *(kernel @ guess for kernel in cues.kernels),
        np.abs(offsets) / spread,
        np.sqrt(geodesic_distances(graph.edges, hierarchy.contours, surest)),
        np.broadcast_to(graph.areas @ guess, guess.shape),
        main / main.max(),
    )


def figure_logits(hierarchy: Hierarchy, cues: Cues, model: Model) -> Floats:
    """Log-odds that each base region is in the main object, and in any: (n_regions, 2)."""
    guess = predict_logits(model, "figure", cues.features)
    return predict_logits(model, "context", context_features(hierarchy, cues, guess))


def place_seeds(hierarchy: Hierarchy, figure: Floats) -> NDArray[np.bool_]:
    """The coarse regions most likely to lie in an object: (n_seeds, n_regions)."""
    level = hierarchy.levels[SEED_LEVEL]
    mass = np.bincount(level.ancestors, hierarchy.graph.areas * sigmoid(figure[:, 1]))
    best = np.argsort(-mass / level.graph.areas, kind="stable")[:N_SEEDS]
    return best[:, None] == level.ancestors


def growth_features(
    hierarchy: Hierarchy, cues: Cues, figure: Floats, seeds: NDArray[np.bool_]
) -> Floats:
    """Relate each base region to each seed: (n_seeds * n_regions, n_features)."""
    graph = hierarchy.graph
    inside = seeds.astype(np.float32)
    seed_areas = (inside @ graph.areas)[:, None]
    weights = inside * graph.areas / seed_areas
    y, x = graph.means[:, POSITION].T
    dy, dx = y - (weights @ y)[:, None], x - (weights @ x)[:, None]
    height = np.sqrt((weights * (dy**2 + graph.extents[:, 0] ** 2)).sum(axis=1, keepdims=True))
    width = np.sqrt((weights * (dx**2 + graph.extents[:, 1] ** 2)).sum(axis=1, keepdims=True))
    shared = [inside @ kernel.T for kernel in cues.kernels]
    outward = geodesic_distances(graph.edges, hierarchy.contours + np.float32(0.003), seeds.T).T
    steps = geodesic_distances(graph.edges, hierarchy.levels[0].strengths, seeds.T).T
    columns = [
        inside,
        np.sqrt(outward),
        np.sqrt(steps),
        *(np.sqrt(share) for share in shared),
        dy,
        np.abs(dx),
        np.sqrt(np.abs(dy) / height),
        np.sqrt(np.abs(dx) / width),
        np.log(seed_areas),
        np.log(graph.areas),
        *figure.T,
        *(weights @ figure).T[:, :, None],
    ]
    return as_pair_columns(*columns)


def growth_logits(
    hierarchy: Hierarchy, cues: Cues, figure: Floats, seeds: NDArray[np.bool_], model: Model
) -> Floats:
    """Log-odds that each base region is in the same object as each seed: (n_seeds, n_regions)."""
    features = growth_features(hierarchy, cues, figure, seeds)
    return predict_logits(model, "growth", features).reshape(seeds.shape)
