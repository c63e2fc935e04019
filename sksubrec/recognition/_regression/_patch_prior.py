"""A spatial prior that small multilayer perceptrons predict from each patch's own vector.

A network outputs a map of any object and, for a multilabel task, one per class. Each patch has
several cells of a map, since its vector also encodes where a boundary crosses it. Each network is
trained without some folds. A training image is predicted by the one that excluded it, and a new
image by the mean of all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec._core.labels import N_FOLDS
from sksubrec._core.records import Record
from sksubrec._core.segments import Coverage
from sksubrec.recognition._regression._structures import NO_FOLD, Mapper, TrainingImage
from sksubrec.segmentation._network import apply_layers, sigmoid, standardize
from sksubrec.segmentation._network_training import train_layers

_CELLS_PER_SIDE = 3
_N_NETWORKS = 4
_HIDDEN_WIDTH = 128
_BATCH_SIZE = 512
_EPOCH_COUNT = 5
_STEP_COUNT_RANGE = (200, 2000)
_LEARNING_RATE = 2e-3
_WEIGHT_DECAY = 0.1
# Training patches take twice these bytes while they are concatenated.
_MAX_BYTES = 500e6
# They are stored as int8, in units of this fraction of a standard deviation.
_QUANTIZATION_STEP = np.float32(1 / 21)
# The name of the mean and scale that standardize the input of all the perceptrons.
_INPUT = "input"


@dataclass(frozen=True, eq=False)
class _Examples:
    """Patches, with each map's cells as uint8 (n, n_maps, n_cells), and each map's weight."""

    features: NDArray[np.int8]
    targets: NDArray[np.uint8]
    weights: Floats
    folds: NDArray[np.intp]


def fit_patch_prior(
    images: Sequence[TrainingImage], n_classes: int, map_items: Mapper
) -> dict[str, NDArray] | None:
    """Learn a map of any object, and one for each of `n_classes`.

    It uses the images that have a mask or contain no object. Return None if all masks are in one
    fold, which could not be held out.
    """
    images = [image for image in images if image.masks or not image.ground_truth]
    folds = np.unique([image.excluded_fold for image in images if image.masks])
    if len(folds) < 2:
        return None
    sample = np.concatenate(
        [_sample_vectors(each.record) for each in images[:: 1 + len(images) // 200]]
    )
    model = {f"{_INPUT}.mean": sample.mean(axis=0), f"{_INPUT}.scale": sample.std(axis=0) + 1e-4}
    row_bytes = sample.shape[1] + (1 + n_classes) * (_CELLS_PER_SIDE**2 + 4)
    sample_rows = partial(
        _sample_examples, model, n_classes, max(1, int(_MAX_BYTES / row_bytes / len(images)))
    )
    examples = _Examples(
        *map(np.concatenate, zip(*map_items(sample_rows, images, "Patches"), strict=True))
    )

    n_networks = min(_N_NETWORKS, len(folds))
    model["left out by"] = np.searchsorted(folds, np.arange(N_FOLDS)) % n_networks
    model["has masks"] = (examples.targets.any(axis=2) & (examples.weights > 0)).any(axis=0)
    for index in range(n_networks):
        rows = np.flatnonzero(model["left out by"][examples.folds] != index)
        layers = _train_network(examples, rows, np.random.default_rng([images[0].seed, index]))
        model |= {f"{index}.{name}": array for name, array in layers.items()}
    return model


def predict_patch_prior(model: dict[str, NDArray], record: Record, excluded_fold: int) -> Floats:
    """The foreground probability of each superpixel in each map: (n_maps, n_superpixels)."""
    patches, proposals = _get_patches(record), record.proposals
    rows, columns, _ = patches.shape
    features = standardize(model, _INPUT, patches.reshape(rows * columns, -1))
    network_indices = np.unique(
        model["left out by"] if excluded_fold == NO_FOLD else model["left out by"][excluded_fold]
    )
    cells = np.mean(
        [sigmoid(apply_layers(model, str(n), features)) for n in network_indices], axis=0
    )
    cells = cells.reshape(rows, columns, -1, _CELLS_PER_SIDE, _CELLS_PER_SIDE).transpose(
        0, 3, 1, 4, 2
    )
    counts = proposals.count_cells((rows * _CELLS_PER_SIDE, columns * _CELLS_PER_SIDE))
    maps = (counts @ cells.reshape(counts.shape[1], -1)).T / proposals.areas.astype(np.float32)
    has_masks = model["has masks"]
    class_maximum = maps[1:][has_masks[1:]].max(axis=0, initial=0)
    maps[0] = maps[0] if has_masks[0] else class_maximum
    # A class without training masks gets the objects that are of no other class.
    maps[1:][~has_masks[1:]] = np.maximum(maps[0] - class_maximum, 0)
    return maps


def _get_patches(record: Record) -> Floats:
    patches = record.encoding.patches()
    if patches is None:
        raise ValueError("OverlapRegressorBank was fitted after another encoder. Fit it again.")
    return patches


def _sample_vectors(record: Record) -> Floats:
    patches = _get_patches(record)
    vectors = patches.reshape(-1, patches.shape[2])
    return vectors[:: max(1, round(len(vectors) / 64))].copy()


def _sample_examples(
    model: dict[str, NDArray], n_classes: int, n_rows: int, image: TrainingImage
) -> tuple[NDArray, ...]:
    """The fields of `_Examples` for up to `n_rows` of an image's patches."""
    patches, proposals = _get_patches(image.record), image.record.proposals
    rows, columns, _ = patches.shape
    masks = image.masks
    fractions, is_known = np.zeros((1 + n_classes, len(proposals.areas))), np.ones(1 + n_classes)
    fractions[0] = np.minimum(sum(map(Coverage.shares, masks.values())), 1)
    is_known[0] = image.is_fully_annotated
    for class_index, mask in image.ground_truth.items() if n_classes else ():
        fractions[1 + class_index], is_known[1 + class_index] = (
            (mask.shares(), 1) if mask else (0, 0)
        )

    valid_fractions = (
        np.min([proposals.areas, *(t.areas for t in masks.values())], axis=0) / proposals.areas
    )
    counts = proposals.count_cells((rows * _CELLS_PER_SIDE, columns * _CELLS_PER_SIDE))
    sums = (
        counts.T
        @ np.vstack([fractions * valid_fractions, valid_fractions, np.ones_like(valid_fractions)]).T
    )
    sums = sums.reshape(rows, _CELLS_PER_SIDE, columns, _CELLS_PER_SIDE, -1).transpose(
        0, 2, 4, 1, 3
    )
    chosen = np.random.default_rng(image.seed).permutation(rows * columns)[:n_rows]
    sums = sums.reshape(rows * columns, -1, _CELLS_PER_SIDE**2)[chosen]
    inside, visible, pixels = sums[:, :-2], sums[:, -2:-1], sums[:, -1:]
    # A cell whose pixels are all void gets the value of its patch.
    inside, visible = (each + 1e-3 * each.sum(axis=2, keepdims=True) for each in (inside, visible))
    features = standardize(model, _INPUT, patches.reshape(rows * columns, -1)[chosen])
    return (
        np.rint(features / _QUANTIZATION_STEP).astype(np.int8),
        np.rint(255 * inside / np.maximum(visible, 1e-9)).astype(np.uint8),
        (image.weight * is_known * visible.sum(2) / np.maximum(pixels.sum(2), 1)).astype(
            np.float32
        ),
        np.full(len(chosen), image.excluded_fold),
    )


def _train_network(
    examples: _Examples, rows: NDArray[np.intp], rng: np.random.Generator
) -> dict[str, Floats]:
    def sample_rows() -> tuple[Floats, Floats, Floats]:
        batch = rng.choice(rows, _BATCH_SIZE)
        targets = examples.targets[batch].reshape(_BATCH_SIZE, -1).astype(np.float32) / 255
        return (
            examples.features[batch] * _QUANTIZATION_STEP,
            targets,
            examples.weights[batch].repeat(_CELLS_PER_SIDE**2, 1),
        )

    sizes = examples.features.shape[1], _HIDDEN_WIDTH, examples.targets[0].size
    n_steps = int(np.clip(_EPOCH_COUNT * len(rows) // _BATCH_SIZE, *_STEP_COUNT_RANGE))
    return train_layers(sample_rows, sizes, n_steps, _LEARNING_RATE, _WEIGHT_DECAY, rng)
