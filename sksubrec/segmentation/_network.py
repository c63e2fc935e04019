"""The small learned networks, kept as plain arrays."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats

Model = Mapping[str, NDArray]


@cache
def _shipped_arrays() -> dict[str, NDArray]:
    with (files(__package__) / "proposal_model.npz").open("rb") as file, np.load(file) as arrays:
        return {name: arrays[name].astype(np.float32) for name in arrays.files}


def load_proposal_model() -> dict[str, NDArray]:
    """Load the arrays that `propose_segments` uses, trained on VOC 2007 trainval.

    Returns
    -------
    dict of str to ndarray
        A fresh copy of the arrays.

    Examples
    --------
    >>> from sksubrec.segmentation import load_proposal_model
    >>> load_proposal_model()["ranker.mean"].shape
    (70,)
    """
    return {name: array.copy() for name, array in _shipped_arrays().items()}


def standardize(model: Model, name: str, features: Floats) -> Floats:
    """Scale `features` (n, n_features) as network `name` saw them in training."""
    scaled = features - model[f"{name}.mean"]
    scaled /= model[f"{name}.scale"]
    # Photos unlike any in training must not drive the network far outside what it has seen.
    return np.clip(scaled, -6, 6, out=scaled)


def predict_logits(model: Model, name: str, features: Floats) -> Floats:
    """Apply network `name` to `features` (n, n_features): (n, n_outputs)."""
    return apply_layers(model, name, standardize(model, name, features))


def apply_layers(model: Model, name: str, values: Floats) -> Floats:
    """Apply the layers of perceptron `name`, with a rectifier between each two."""
    layer = 0
    while f"{name}.weights{layer}" in model:
        if layer:
            np.maximum(values, 0, out=values)
        values = values @ model[f"{name}.weights{layer}"]
        values += model[f"{name}.bias{layer}"]
        layer += 1
    return values


def sigmoid(logits: Floats) -> Floats:
    """Turn log-odds into probabilities."""
    return 1 / (1 + np.exp(-np.clip(logits, -15, 15)))


def as_columns(*features: NDArray) -> Floats:
    """Set vectors (n,) and matrices (n, k) side by side."""
    rows = [feature[None] if feature.ndim == 1 else feature.T for feature in features]
    return np.concatenate(rows, dtype=np.float32).T


def as_pair_columns(*features: NDArray) -> Floats:
    """Broadcast features to one shape (m, n), and make each a column of m * n rows."""
    return np.stack(np.broadcast_arrays(*features), dtype=np.float32).reshape(len(features), -1).T
