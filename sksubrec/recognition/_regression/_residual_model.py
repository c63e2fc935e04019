"""Gaussian kernel ridge regression of the residuals of an estimate that needs no training.

With few masks, the prediction therefore stays close to the initial estimate.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec._core.labels import N_FOLDS
from sksubrec.recognition._kernel_map import apply_kernel_map, fit_kernel_map, landmark_similarities
from sksubrec.recognition._regression._structures import Mapper, TrainingImage
from sksubrec.recognition._ridge import Linear, fit_ridge, predict_linear

# A model has a few hundred coefficients, so more rows than this add nothing.
_MAX_ROW_COUNT = 150_000
# An image's rows are correlated, so the penalty grows below this image count.
_MIN_IMAGE_COUNT = 50


@dataclass(frozen=True, eq=False)
class InitialEstimate:
    """Untrained `values` (n,), and the `features` (n, n_features) that predict their residuals."""

    values: Floats
    features: Floats


def fit_residual_model(
    images: list[TrainingImage],
    compute_rows: Callable[[TrainingImage], tuple[InitialEstimate, NDArray, NDArray]],
    landmark_count: int,
    map_items: Mapper,
) -> Linear:
    """Fit on a sample of the estimates, targets and weights that `compute_rows` returns."""
    rows_per_image = -(-_MAX_ROW_COUNT // len(images))

    def sample_rows(image: TrainingImage) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        estimate, targets, weights = compute_rows(image)
        rows = np.random.default_rng(image.seed).permutation(len(targets))[:rows_per_image]
        residuals = targets[rows] - estimate.values[rows]
        folds = np.full(len(rows), image.excluded_fold)
        return estimate.features[rows], residuals, image.weight * weights[rows], folds

    samples = map_items(sample_rows, images, "Sampling")
    features, residuals, weights, folds = map(np.concatenate, zip(*samples, strict=True))
    kernel_map = fit_kernel_map(features, landmark_count, width=2.0)
    linear = fit_ridge(
        apply_kernel_map(kernel_map, features),
        residuals[:, None].astype(np.float32),
        weights,
        folds,
        N_FOLDS,
        alpha=max(1.0, _MIN_IMAGE_COUNT / len(images)),
    )
    # Folding the basis into the coefficients saves each prediction its largest product.
    linear["coefs"] = kernel_map.pop("basis") @ linear["coefs"]
    return {**linear, **kernel_map}


def predict_with_residual(
    model: Linear | None, estimate: InitialEstimate, excluded_fold: int
) -> Floats:
    """Return the estimate, plus its predicted residual if there is a `model`."""
    if model is None:
        return estimate.values
    similarities = landmark_similarities(model, estimate.features)
    return estimate.values + predict_linear(model, similarities, excluded_fold)[:, 0]
