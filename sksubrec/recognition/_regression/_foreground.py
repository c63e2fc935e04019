"""The last stage: the fraction of each superpixel that each query's object covers."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from sksubrec._core.arrays import Floats
from sksubrec._core.segments import Proposals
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
from sksubrec.segmentation._figure import likeness, squared_distances

_LANDMARK_COUNT = 256
_VOTE_TEMPERATURES = np.array([0.06, 0.02, np.inf], np.float32)
_PROMINENCE_TEMPERATURE = 0.15


def fit_foreground(training_set: TrainingSet, settings: StageSettings) -> Models:
    """Learn to correct the candidates' votes, from the images that have a mask."""

    def compute_rows(image: TrainingImage) -> tuple[InitialEstimate, NDArray, NDArray]:
        scores, prior = image.get_scores(), image.spatial_prior
        query_indices = [*image.masks] if settings.is_multilabel else [0]
        if prior is not None and len(prior) > 1:
            prior = prior[[0, *np.add(query_indices, 1)]]
        combined_scores, masks = scores.merits()[query_indices], image.masks.values()
        return (
            _estimate_foreground(image.record.proposals, scores.candidates, combined_scores, prior),
            np.concatenate([mask.shares() for mask in masks]),
            np.concatenate([mask.areas / mask.areas.mean() for mask in masks]),
        )

    images = [image for image in training_set.weighted_images if image.masks]
    if not (settings.use_foreground and images):
        return {}
    model = fit_residual_model(images, compute_rows, _LANDMARK_COUNT, training_set.map_items)
    return {"foreground": model}


def predict_foreground[T: ImagePrediction](image: T, models: Models, settings: StageSettings) -> T:
    """Fill ``image.scores.foreground``."""
    if not settings.use_foreground:
        return image
    scores = image.get_scores()
    combined_scores = scores.merits()
    estimate = _estimate_foreground(
        image.record.proposals, scores.candidates, combined_scores, image.spatial_prior
    )
    fractions = predict_with_residual(models.get("foreground"), estimate, image.excluded_fold)
    foreground = fractions.clip(0, 1).reshape(len(combined_scores), -1)
    return replace(image, scores=replace(scores, foreground=foreground))


def _estimate_foreground(
    proposals: Proposals,
    candidates: NDArray[np.intp],
    combined_scores: Floats,
    spatial_prior: Floats | None,
) -> InitialEstimate:
    """Start from the votes of the best candidates, with features from similar superpixels.

    `combined_scores` has shape (n_queries, n_candidates). `spatial_prior` contains the map of any
    object, and then one per query or none. The result has a row per query and superpixel.
    """
    softmax_weights = softmax(combined_scores / _VOTE_TEMPERATURES[:, None, None], axis=2)
    votes = softmax_weights @ proposals.members[candidates].astype(np.float32)
    prominence_votes = softmax(proposals.prominence / _PROMINENCE_TEMPERATURE) @ proposals.members
    maps = np.vstack([votes[0], prominence_votes if spatial_prior is None else spatial_prior])

    areas = (proposals.areas / proposals.areas.sum()).astype(np.float32)
    color_affinity = likeness(squared_distances(proposals.appearance.astype(np.float32)))
    spatial_distances = squared_distances(proposals.centres)
    spatial_penalty = spatial_distances * spatial_distances
    affinities = (
        color_affinity,
        color_affinity / (1 + 1e3 * spatial_penalty),
        1 / (1 + 1e10 * spatial_penalty * spatial_penalty),
    )
    weighted_maps = np.vstack([maps * areas, areas]).T
    weighted_sums = (affinity @ weighted_maps for affinity in affinities)
    smoothed_maps = [(sums[:, :-1] / sums[:, -1:]).T for sums in weighted_sums]
    splits = [len(combined_scores), len(combined_scores) + 1]
    columns = [
        *votes[1:],
        prominence_votes,
        *(part for each in (maps, *smoothed_maps) for part in np.split(each, splits) if len(part)),
        *np.abs(2 * proposals.centres.T - 1),
        (votes[0] @ areas)[:, None],
        combined_scores.max(axis=1, keepdims=True),
    ]
    features = np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)
    return InitialEstimate(votes[0].ravel(), features.reshape(-1, len(columns)))
