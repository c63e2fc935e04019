"""The second stage: each proposal's IoU with the object, whatever its class."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.segments import Coverage
from sksubrec.recognition._regression._residual_model import (
    InitialEstimate,
    fit_residual_model,
    predict_with_residual,
)
from sksubrec.recognition._regression._structures import (
    ImagePrediction,
    Models,
    StageSettings,
    TrainingImage,
    TrainingSet,
)

_LANDMARK_COUNT = 512


def fit_quality(training_set: TrainingSet, settings: StageSettings) -> Models:
    """Adapt the proposer's ranking to the fully annotated images, if there are any."""

    def compute_rows(image: TrainingImage) -> tuple[InitialEstimate, NDArray, NDArray]:
        members = image.record.proposals.members
        ious = np.max([mask.overlaps(members) for mask in image.masks.values()], axis=0)
        return _estimate_quality(image, settings.is_multilabel), ious, np.ones_like(ious)

    images = training_set.annotated_images
    if not (settings.use_quality_model and images):
        return {}
    model = fit_residual_model(images, compute_rows, _LANDMARK_COUNT, training_set.map_items)
    return {"quality": model}


def predict_quality[T: ImagePrediction](image: T, models: Models, settings: StageSettings) -> T:
    """Fill ``image.quality``."""
    estimate = _estimate_quality(image, settings.is_multilabel)
    quality = predict_with_residual(models.get("quality"), estimate, image.excluded_fold)
    return replace(image, quality=quality)


def _estimate_quality(image: ImagePrediction, is_multilabel: bool) -> InitialEstimate:
    """Start from the proposer's score for the main object or, if `is_multilabel`, for any."""
    proposals = image.record.proposals
    # The factors scale each feature for the Gaussian kernel.
    columns: list[NDArray] = [
        proposals.properties,
        6 * proposals.prominence,
        6 * proposals.objectness,
    ]
    if image.spatial_prior is not None:
        expected_mask = Coverage(image.spatial_prior[0] * proposals.areas, proposals.areas)
        columns.append(10 * expected_mask.agreement(proposals.members).T)
    values = proposals.objectness if is_multilabel else proposals.prominence
    return InitialEstimate(values, (np.column_stack(columns) / 11).astype(np.float32))
