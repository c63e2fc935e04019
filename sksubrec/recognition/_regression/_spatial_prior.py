"""The first stage: a class-agnostic foreground probability map.

The principal components of a coarse mask are regressed on the whole image's vector, which borrows
from the masks of similar images. If the encoding has a vector per patch, `_patch_prior` is used.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from sklearn.utils.extmath import svd_flip

from sksubrec._core.arrays import Floats
from sksubrec._core.labels import N_FOLDS
from sksubrec._core.segments import resample
from sksubrec.recognition._describe import stack_rows
from sksubrec.recognition._regression._patch_prior import fit_patch_prior, predict_patch_prior
from sksubrec.recognition._regression._structures import (
    ImagePrediction,
    Models,
    StageSettings,
    TrainingImage,
    TrainingSet,
)
from sksubrec.recognition._ridge import Linear, fit_ridge, predict_linear

_GRID_SIDE = 20
_COMPONENT_COUNT = 48
_ALPHA = 0.5


def fit_spatial_prior(training_set: TrainingSet, settings: StageSettings) -> Models:
    """Fit the prior that suits the encoding, unless there are too few masks to hold one out."""
    if not settings.use_spatial_prior:
        return {}
    if training_set.images[0].record.encoding.patches() is None:
        return (
            {"layout": _fit_grid_prior(training_set)} if training_set.annotated_images[1:] else {}
        )
    class_map_count = len(settings.classes) if settings.is_multilabel else 0
    model = fit_patch_prior(training_set.weighted_images, class_map_count, training_set.map_items)
    return {"patches": model} if model else {}


def predict_spatial_prior[T: ImagePrediction](
    image: T, models: Models, settings: StageSettings
) -> T:
    """Fill ``image.spatial_prior``, if a prior was fitted."""
    if "patches" in models:
        prior = predict_patch_prior(models["patches"], image.record, image.excluded_fold)
        return replace(image, spatial_prior=prior)
    if "layout" in models:
        return replace(image, spatial_prior=_predict_grid_prior(models["layout"], image))
    return image


def _fit_grid_prior(training_set: TrainingSet) -> Linear:
    images = training_set.annotated_images
    blocks = training_set.map_items(
        lambda image: image.record.encoding.pool_photo(), images, "Pooling images"
    )
    features = stack_rows(blocks, len(images))
    grids = np.array([_rasterize_masks(image) for image in images])
    scatter = grids.T.astype(np.float64) @ grids
    axes = np.linalg.eigh(scatter)[1][:, ::-1][:, : min(_COMPONENT_COUNT, len(grids))]
    axes = svd_flip(axes, None)[0].astype(np.float32, order="C")
    weights = np.array([image.weight for image in images])
    folds = np.array([image.excluded_fold for image in images])
    return {**fit_ridge(features, grids @ axes, weights, folds, N_FOLDS, _ALPHA), "axes": axes}


def _rasterize_masks(image: TrainingImage) -> Floats:
    """Return the objects' fraction of each cell of a coarse grid, flattened."""
    fractions = np.max([mask.shares() for mask in image.masks.values()], axis=0)
    fine = fractions.take(resample(image.record.proposals.superpixels, (3 * _GRID_SIDE,) * 2))
    return fine.reshape(_GRID_SIDE, 3, _GRID_SIDE, 3).mean((1, 3), np.float32).ravel()


def _predict_grid_prior(model: Linear, image: ImagePrediction) -> Floats:
    """Return the probability at each superpixel's center, of shape (1, n_superpixels)."""
    features = np.hstack(image.record.encoding.pool_photo())
    components = predict_linear(model, features, image.excluded_fold)
    grid = (model["axes"] @ components[0]).reshape(_GRID_SIDE, _GRID_SIDE)
    coordinates = image.record.proposals.centres.T * _GRID_SIDE - 0.5
    return ndimage.map_coordinates(grid, coordinates, order=1, mode="nearest").clip(0, 1)[None]
