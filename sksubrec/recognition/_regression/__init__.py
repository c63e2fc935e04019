"""The stages of `OverlapRegressorBank`, which predict the IoU of each proposal with the object."""

from sksubrec.recognition._regression._stages import cross_fit_models, predict_segment_scores
from sksubrec.recognition._regression._structures import (
    Models,
    StageSettings,
    TrainingSet,
    make_training_images,
)

__all__ = [
    "Models",
    "StageSettings",
    "TrainingSet",
    "cross_fit_models",
    "make_training_images",
    "predict_segment_scores",
]
