"""Guess the object that about fills a box: unary terms that do not rely on the photo's border."""

from itertools import product

import numpy as np

from sksubrec._core.arrays import Floats
from sksubrec.segmentation._figure import Cues
from sksubrec.segmentation._graph import POSITION
from sksubrec.segmentation._hierarchy import Hierarchy
from sksubrec.segmentation._network import Model, as_pair_columns, predict_logits
from sksubrec.segmentation._nodes_kernel import geodesic_distances, sum_groups

# Centre (y, x), half height and half width, in a photo that runs from -1 to 1 both ways.
WINDOWS = np.array(
    [(0, 0, *size) for size in product((0.4, 0.65, 0.9), repeat=2)]
    + [(y, x, 0.55, 0.55) for y, x in product((-0.3, 0.3), repeat=2)]
    + [(y, 0, 0.6, 0.8) for y in (-0.3, 0.3)]
    + [(0, x, 0.85, 0.55) for x in (-0.35, 0.35)],
    np.float32,
)
N_CENTRED = 9  # the first windows


def window_features(hierarchy: Hierarchy, cues: Cues, figure: Floats, windows: Floats) -> Floats:
    """Relate each base region to each of `windows`: (n_windows * n_regions, n_features)."""
    graph = hierarchy.graph
    centres, halves = windows.T[:2, :, None], windows.T[2:, :, None]
    dy, dx = (graph.means[:, POSITION].T[:, None] - centres) / halves
    radius, reach = np.hypot(dy, dx), np.maximum(np.abs(dy), np.abs(dx))
    inside = np.clip(3 - 2.5 * reach, 0, 1)
    core = np.exp(-3 * np.minimum(radius, 3) ** 2)
    rim = np.exp(-16 * (np.minimum(reach, 2) - 1.15) ** 2)
    outside = (reach > 1.15) | graph.on_border & (reach >= np.minimum(0.9, reach.max()))
    middle = radius <= radius.min(axis=1, keepdims=True) + 0.25

    columns = [np.minimum(value, 2) for value in (np.abs(dy), np.abs(dx), radius, reach)]
    for zone in (inside, core, rim):
        mass = (zone @ graph.areas)[:, None]
        columns += [np.log((zone @ kernel.T + 0.003) / (mass + 0.003)) for kernel in cues.kernels]
    for level in hierarchy.levels[1:6]:
        held = np.ascontiguousarray((inside * graph.areas).T)
        held = sum_groups(held, level.ancestors, len(level.graph)).T / level.graph.areas
        columns.append(held[:, level.ancestors])
    for costs in (hierarchy.contours, hierarchy.levels[0].strengths):
        paths = geodesic_distances(graph.edges, costs, np.vstack([outside, middle]).T).T
        outer, inner = np.split(np.sqrt(np.minimum(paths, 4)), 2)
        columns += [outer, inner, outer / (outer.max(axis=1, keepdims=True) + 0.01)]
    return as_pair_columns(
        *columns,
        *figure.T,
        *(
            figure.T[:, None]
            - ((core * graph.areas) @ figure / (core @ graph.areas)[:, None]).T[..., None]
        ),
        np.log(halves.prod(axis=0)),
        np.log(graph.areas),
        np.sqrt(graph.borders.sum(axis=1)),
    )


def window_logits(hierarchy: Hierarchy, cues: Cues, figure: Floats, model: Model) -> Floats:
    """Log-odds that each base region is in each window's object: (n_windows, n_regions)."""
    features = window_features(hierarchy, cues, figure, WINDOWS)
    return predict_logits(model, "window", features).reshape(len(WINDOWS), -1)
