"""Adapters that give scikit-learn's estimators the inference interface of the package's steps."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from sksubrec._core.novelty_step import NoveltyStep
from sksubrec._core.records import Record, is_records


def apply_transformer(step: Any, records: list[Record], X: Any) -> tuple[list[Record], Any]:
    """Transform `X`, the previous step's output. Return the latest records, and the new output."""
    if hasattr(step, "_transform_with_records"):
        return step._transform_with_records(X)
    output = step.transform(X)
    return output if is_records(output) else records, output


def predict_classes(classifier: Any, features: Any) -> tuple[NDArray, NDArray, bool]:
    """Return the class probabilities, the prediction, and whether the task is multilabel.

    Both arrays have shape (n_samples, n_classes), and the second is Boolean.
    """
    scores = classifier.predict_proba(features)
    if isinstance(scores, list) or np.ndim(scores) != 2:
        raise TypeError(
            f"{type(classifier).__name__} gives no single probability for each class. Wrap it in "
            "OneVsRestClassifier."
        )
    # The package's classifiers decide from the probabilities, and need not compute them again.
    if hasattr(classifier, "_predict_from_probabilities"):
        prediction = classifier._predict_from_probabilities(scores)
    else:
        prediction = np.asarray(classifier.predict(features))
    if prediction.ndim == 2:
        return scores, prediction.astype(bool), True
    return scores, prediction[:, None] == classifier.classes_, False


def find_novelty_step(
    estimators: Iterable[Any], scores: NDArray
) -> tuple[NoveltyStep, NDArray] | None:
    """Return the first detector in `estimators` or inside them, and `scores` for its classes."""
    for estimator in estimators:
        if isinstance(estimator, NoveltyStep):
            return estimator, scores
        if found := find_novelty_step(*_get_members(estimator, scores)):
            return found
    return None


def _get_members(estimator: Any, scores: NDArray) -> tuple[list[Any], NDArray]:
    """Return the fitted estimators inside a meta-estimator, and `scores` for their classes."""
    match estimator:
        case FrozenEstimator():
            return [estimator.estimator], scores
        case CalibratedClassifierCV():
            return [each.estimator for each in estimator.calibrated_classifiers_], scores
        case OneVsRestClassifier() if len(estimator.estimators_) > 1:
            return [estimator.estimators_[scores.argmax()]], np.array([0.0, 1.0])
        case OneVsRestClassifier() | VotingClassifier() | StackingClassifier():
            return estimator.estimators_, scores
        case FixedThresholdClassifier() | TunedThresholdClassifierCV():
            return [getattr(estimator, "estimator_", estimator.estimator)], scores
        case Pipeline():
            return [step for _, step in reversed(estimator.steps)], scores
    return [estimator.best_estimator_] if hasattr(estimator, "best_estimator_") else [], scores
