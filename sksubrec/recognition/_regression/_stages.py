"""The order of the stages, for training and for prediction.

Each stage is fitted on the held-out output of the stages before it (stacking).
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from sksubrec._core.records import Record, SegmentScores
from sksubrec.recognition._regression._class_regressors import (
    fit_class_regressors,
    predict_class_ious,
)
from sksubrec.recognition._regression._foreground import fit_foreground, predict_foreground
from sksubrec.recognition._regression._quality import fit_quality, predict_quality
from sksubrec.recognition._regression._spatial_prior import fit_spatial_prior, predict_spatial_prior
from sksubrec.recognition._regression._structures import (
    ImagePrediction,
    Models,
    StageSettings,
    TrainingSet,
)
from sksubrec.recognition._ridge import drop_folds


class _Stage(NamedTuple):
    title: str
    # Returns models that can exclude any fold, or none if the stage has nothing to learn.
    fit: Callable[[TrainingSet, StageSettings], Models]
    # Takes an image, the stage's models and the settings. Returns the image with one more result.
    predict: Callable[..., Any]


_STAGES = (
    _Stage("Predicting spatial priors", fit_spatial_prior, predict_spatial_prior),
    _Stage("Ranking proposals", fit_quality, predict_quality),
    _Stage("Scoring segments", fit_class_regressors, predict_class_ious),
    _Stage("Predicting foregrounds", fit_foreground, predict_foreground),
)


def cross_fit_models(
    training_set: TrainingSet, settings: StageSettings
) -> tuple[Models, list[SegmentScores]]:
    """Return the models fitted on all images, and each image's scores without its fold."""
    full_models: Models = {}
    for stage in _STAGES:
        models = stage.fit(training_set, settings)
        predict = partial(stage.predict, models=models, settings=settings)
        training_set = training_set.update_images(predict, stage.title)
        full_models |= {name: drop_folds(m) if "coefs" in m else m for name, m in models.items()}
    return full_models, [image.get_scores() for image in training_set.images]


def predict_segment_scores(
    record: Record, models: Models, settings: StageSettings
) -> SegmentScores:
    """Score the proposals of a new image."""
    image = ImagePrediction(record)
    for stage in _STAGES:
        image = stage.predict(image, models, settings)
    return image.get_scores()
