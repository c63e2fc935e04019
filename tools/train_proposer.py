"""Train the proposer's networks from the segmented photos of VOC 2007 trainval.

    python tools/train_proposer.py VOC_FOLDER

Each network is trained on what the ones before it give, in the order in which they are applied.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from proposer_views import View, views_of

import sksubrec.segmentation
from sksubrec._core.arrays import Floats
from sksubrec.datasets import load_voc
from sksubrec.segmentation._candidates import find_candidates
from sksubrec.segmentation._figure import (
    context_features,
    figure_logits,
    find_cues,
    growth_features,
    place_seeds,
)
from sksubrec.segmentation._hierarchy import (
    LEVEL_SIZES,
    Hierarchy,
    boundary_features,
    boundary_strengths,
    build_hierarchy,
    coarsen,
    finest_level,
)
from sksubrec.segmentation._maps import predict_maps
from sksubrec.segmentation._network import Model, predict_logits, standardize
from sksubrec.segmentation._network_training import train_layers
from sksubrec.segmentation._nodes_kernel import sum_groups
from sksubrec.segmentation._ranking import describe_segments
from sksubrec.segmentation._windows import window_features

Examples = list[NDArray]  # features, soft targets and weights

# Hidden widths, epochs and weight decay. The networks that see the whole layout overfit most.
NETWORKS = {
    "figure": ((64, 32), 4, 3.0),
    "context": ((48, 24), 3, 2.0),
    "growth": ((32, 16), 3, 0.4),
    "window": ((48, 24), 3, 0.5),
    "ranker": ((64, 32), 3, 0.7),
}


def count_objects(labels: NDArray, view: View) -> Floats:
    """The pixels of each object in each region: (n_regions, 1 + n_objects)."""
    n_columns = max(int(view.objects.max()), view.main) + 1
    cells = labels.astype(np.intp) * n_columns + view.objects
    counts = np.bincount(cells.ravel(), minlength=(int(labels.max()) + 1) * n_columns)
    return counts.reshape(-1, n_columns).astype(np.float32)


def shares(counts: NDArray) -> NDArray:
    return counts / counts.sum(axis=1, keepdims=True)


def thin(n_rows: int, seed: int, *arrays: NDArray) -> Examples:
    """The same few random rows of each array."""
    rows = np.random.default_rng(seed).permutation(len(arrays[0]))[:n_rows]
    return [array[rows] for array in arrays]


def train(
    model: dict[str, NDArray],
    name: str,
    examples: list[Examples],
    widths: tuple[int, int],
    n_epochs: int,
    decay: float,
) -> None:
    """Add to `model` a network fitted by AdamW to `examples` under log loss."""
    features, targets, weights = (np.concatenate(part) for part in zip(*examples, strict=True))
    model[f"{name}.mean"] = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    model[f"{name}.scale"] = (features.std(axis=0, dtype=np.float64) + 1e-4).astype(np.float32)
    features = standardize(model, name, features)
    targets = targets.reshape(len(features), -1).astype(np.float32)
    weights = (weights / weights.mean()).astype(np.float32)[:, None]

    rng, batch = np.random.default_rng(0), 1024
    sizes = [features.shape[1], *widths, targets.shape[1]]

    def draw() -> tuple[Floats, Floats, Floats]:
        rows = rng.integers(len(features), size=batch)
        return features.take(rows, axis=0), targets[rows], weights[rows]

    n_steps = max(500, n_epochs * len(features) // batch)
    for key, array in train_layers(draw, sizes, n_steps, 0.006, decay, rng).items():
        # Half precision keeps the file small. Later networks train on what will be shipped.
        model[f"{name}.{key}"] = np.where(abs(array) < 1e-4, 0, array).astype("f2").astype("f4")
    print(f"{name}: {len(features)} examples", flush=True)


def train_boundaries(model: dict[str, NDArray], views: list[View]) -> None:
    """Add to `model` each level's boundary network, fitted on what the levels below merge."""
    graphs, counts = [], []
    for view in views:
        labels, graph = finest_level(view.pixels)
        graphs.append(graph)
        counts.append(count_objects(labels, view))
    for depth in range(len(LEVEL_SIZES)):
        examples = []
        for seed, (graph, count) in enumerate(zip(graphs, counts, strict=True)):
            first, second = shares(count)[graph.edges.T]
            # The share of one side that is not of the other's kind.
            differ = np.abs(first - second).sum(axis=1) / 2
            examples.append(thin(400, seed, boundary_features(graph), differ, graph.lengths**0.5))
        train(model, f"boundary{depth}", examples, (32, 16), 3, 0.3)
        for i, graph in enumerate(graphs if depth + 1 < len(LEVEL_SIZES) else []):
            graphs[i], groups, _ = coarsen(graph, boundary_strengths(graph, depth, model), depth)
            counts[i] = sum_groups(counts[i], groups, len(graphs[i]))


def rough_boxes(view: View, rng: np.random.Generator) -> Floats:
    """Windows that miss the main object's box by as much as the nearest fixed window may."""
    held = view.objects == view.main
    spans = [np.flatnonzero(held.any(axis=axis)) for axis in (1, 0)]
    ends = np.array([span[[0, -1]] + [0, 1] if len(span) else [0, 1] for span in spans])
    low, high = 2 * ends.T / held.shape - 1
    centres = (low + high) / 2 + rng.normal(0, 0.09, (4, 2))
    halves = np.clip((high - low) / 2 + rng.normal(0, 0.1, (4, 2)), 0.2, 0.95)
    return np.hstack([centres, halves], dtype=np.float32)


def examples_of(name: str, model: Model, view: View, hierarchy: Hierarchy, seed: int) -> Examples:
    """What network `name` should learn from one view."""
    cues, areas = find_cues(hierarchy), hierarchy.graph.areas
    counts = count_objects(hierarchy.superpixels, view)
    parts = shares(counts)
    if name in ("figure", "context"):
        features = cues.features
        if name == "context":
            features = context_features(hierarchy, cues, predict_logits(model, "figure", features))
        targets = np.c_[parts[:, view.main], 1 - parts[:, 0]]
        return thin(200, seed, features, targets, view.weight * areas**0.7)

    if name == "ranker":
        maps = predict_maps(hierarchy, cues, model)
        members = find_candidates(hierarchy, cues, maps)
        shared = members @ counts
        overlaps = shared / (shared.sum(axis=1, keepdims=True) + counts.sum(axis=0) - shared)
        targets = np.c_[overlaps[:, view.main], overlaps[:, 1:].max(axis=1)]
        properties = describe_segments(hierarchy, maps, members)
        return thin(300, seed, properties, targets, view.weight**0.5 * (0.5 + targets[:, 1]))

    figure = figure_logits(hierarchy, cues, model)
    if name == "window":
        windows = rough_boxes(view, np.random.default_rng(seed))
        owners = np.full(len(windows), view.main)
        weights = np.outer((areas @ parts[:, owners] + 0.1) ** -0.5, areas**0.8).ravel()
        features = window_features(hierarchy, cues, figure, windows)
        return thin(600, seed, features, parts.T[owners].ravel(), weights)

    seeds = place_seeds(hierarchy, figure)
    in_seeds = shares(seeds @ counts)[:, 1:]
    owners = in_seeds.argmax(axis=1) + 1
    # Only seeds in an object teach, and a small object as much as a large one.
    weights = (in_seeds.max(axis=1) > 0.5) / (areas @ parts[:, owners] + 0.02) ** 0.5
    weights = np.outer(weights, areas**0.7).ravel()
    arrays = growth_features(hierarchy, cues, figure, seeds), parts.T[owners].ravel(), weights
    return thin(600, seed, *(array[weights > 0] for array in arrays))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("voc", help="the VOC2007 folder")
    shipped = Path(sksubrec.segmentation.__file__).with_name("proposal_model.npz")
    parser.add_argument("-o", "--output", type=Path, default=shipped)
    parser.add_argument("--rounds", type=int, default=4, help="random views of each object")
    parser.add_argument("--hold-out", type=int, default=0, help="leave out the last N photos")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    args = parser.parse_args()

    voc = load_voc(args.voc, "trainval")
    segmented = [i for i, instances in enumerate(voc.instances) if instances]
    parallel = Parallel(args.jobs, batch_size=16)
    views = parallel(
        delayed(views_of)(
            voc.data[i], voc.instances[i], [voc.data[i - k] for k in range(1, 7)], args.rounds, i
        )
        for i in segmented[: len(segmented) - args.hold_out]
    )
    views = [view for group in views for view in group]
    print(f"{len(views)} views", flush=True)

    model: dict[str, Any] = {}
    train_boundaries(model, views)
    hierarchies = parallel(delayed(build_hierarchy)(view.pixels, model) for view in views)
    for name, settings in NETWORKS.items():
        examples = parallel(
            delayed(examples_of)(name, model, view, hierarchy, seed)
            for seed, (view, hierarchy) in enumerate(zip(views, hierarchies, strict=True))
        )
        train(model, name, examples, *settings)
    np.savez_compressed(args.output, **model)


if __name__ == "__main__":
    main()
