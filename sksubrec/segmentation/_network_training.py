"""Fit a perceptron of rectified layers to soft targets, by AdamW under log loss."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from sksubrec._core.arrays import Floats
from sksubrec.segmentation._network import sigmoid

_WARM_UP_STEPS = 50


def train_layers(
    draw: Callable[[], tuple[Floats, Floats, Floats]],
    sizes: Sequence[int],
    n_steps: int,
    rate: float,
    decay: float,
    rng: np.random.Generator,
) -> dict[str, Floats]:
    """Return "weights0", "bias0", "weights1" and so on.

    Parameters
    ----------
    draw : callable
        Gives a batch: standardised features (n, sizes[0]), targets from 0 to 1 (n, sizes[-1]), and
        the targets' weights, of that shape or (n, 1).
    sizes : sequence of int
        The widths of the input, the hidden layers and the output.
    n_steps : int
    rate : float
        The highest learning rate. It rises to that, and then falls linearly to 0.
    decay : float
        The weight decay.
    rng : Generator
        Draws the starting weights.
    """
    matrices = [rng.normal(0, a**-0.5, (a, b)).astype(np.float32) for a, b in pairwise(sizes)]
    biases = [np.zeros(size, np.float32) for size in sizes[1:]]
    moments = [(np.zeros_like(array), np.zeros_like(array)) for array in matrices + biases]
    depth = len(matrices)
    for step in range(1, n_steps + 1):
        features, targets, weights = draw()
        layers = [features]
        for matrix, bias in zip(matrices[:-1], biases, strict=False):
            layers.append(np.maximum(layers[-1] @ matrix + bias, 0))
        error = (sigmoid(layers[-1] @ matrices[-1] + biases[-1]) - targets) * weights
        now = rate * min(step / _WARM_UP_STEPS, 1 - (step - 1) / n_steps)
        for layer in reversed(range(depth)):
            gradients = layers[layer].T @ error, error.sum(axis=0)
            if layer:
                error = (error @ matrices[layer].T) * (layers[layer] > 0)
            matrices[layer] *= 1 - now * decay
            for array, gradient, (first, second) in zip(
                (matrices[layer], biases[layer]), gradients, moments[layer::depth], strict=True
            ):
                first += 0.1 * (gradient - first)
                second += 0.01 * (gradient**2 + 1e-12 - second)
                array -= now * first / np.sqrt(second / (1 - 0.99**step))
    return {
        f"{kind}{layer}": array
        for kind, arrays in (("weights", matrices), ("bias", biases))
        for layer, array in enumerate(arrays)
    }
