"""Out-of-distribution detection, learned from images of the trained classes alone.

A class probability is relative: it is high for any image that resembles one class more than the
others. Here each class has a prototype, the mean of its training descriptors, and an image's
*conformity* to a class is the weighted sum of its descriptors' cosine similarities to that class's
prototypes. Leave-one-out conformities of the training images give a threshold and a scale, and a
logistic function of the margin above the threshold is the inlier probability.

Two conformities are tested, and their probabilities multiply:

- that of the object, which separates unseen classes in similar images. Its distribution overlaps
  theirs, so its threshold is in the lower tail of the training images;
- that of the whole image, which separates other domains. Its threshold is below that tail.

An image is a clear outlier if either is far below its threshold, or if it is blank or noise and no
training image of the class was.

Fitting takes O(n_samples * n_features) time, and the model O(n_classes * n_features) memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sksubrec._core.arrays import Doubles, Floats
from sksubrec._core.cache import digest

# "structure_bounds", and under each key of `_TEST_SETTINGS` a `_ConformityTest`.
type NoveltyModel = dict[str, Any]
# "prototypes" (a matrix per descriptor), "thresholds" (per class), "outlier_bound" and "scale".
type _ConformityTest = dict[str, Any]


class _TestSettings(NamedTuple):
    # The threshold, in standard deviations below the mean held-out conformity.
    tail_deviations: float
    # The prior on that standard deviation, and its lower bound, both relative to the mean.
    prior_variation: float
    min_variation: float


_TEST_SETTINGS = {"object": _TestSettings(1.15, 0.3, 0.1), "image": _TestSettings(3.3, 0.2, 0.07)}
_PRIOR_SAMPLE_COUNT = 2
# Many classes spread an unrelated image's probability by themselves. Beyond this class count, the
# threshold falls by this many deviations per e-fold.
_MANY_CLASSES, _DEVIATIONS_PER_LOG_CLASS = 5, 0.15
# A class that is more varied than the others has a lower threshold: this fraction of the tail, in
# deviations within classes, below its own mean.
_CLASS_TAIL_FRACTION = 0.85
# The logistic function's scale, in standard deviations.
_LOGISTIC_SCALE = 0.25
# A clear outlier's conformity is this many deviations below the mean, and less than this fraction
# of the lowest held-out one.
_OUTLIER_DEVIATIONS, _OUTLIER_CONFORMITY_FRACTION = 5.0, 0.5
# A blank or noise image has less than this fraction of the lowest structure in its class, and is
# below these limits, as about 1 in 1,000 natural images is.
_OUTLIER_STRUCTURE_FRACTION = 1 / 3
_STRUCTURE_LIMITS = np.array([0.7, 0.06], np.float32)


@dataclass(frozen=True, eq=False)
class Descriptor:
    """A vector of unit length (or zero), and the weight of its cosine similarity."""

    vector: Floats
    weight: float


@dataclass(frozen=True, eq=False)
class NoveltyFeatures:
    """What the detector reads of one image.

    Attributes
    ----------
    descriptors : dict of list of Descriptor
        Those of the "object" and those of the "image".
    structure : ndarray of shape (2,)
        From `measure_structure`.
    object_offset : float
        Further evidence for an object of any trained class, added to the object's conformity. It
        must be cross-fitted for a training image.
    threshold_slack : float
        Lowers the thresholds, by raising the lower bound of the standard deviation by this factor.
        Descriptors that separate classes widely allow more than 1.
    """

    descriptors: dict[str, list[Descriptor]]
    structure: Floats
    object_offset: float = 0.0
    threshold_slack: float = 1.0

    def get_offset(self, test_name: str) -> float:
        return self.object_offset if test_name == "object" else 0.0


@dataclass(frozen=True)
class Novelty:
    """The probability that an image is of a trained class, and whether it clearly is not."""

    inlier_probability: float = 1.0
    is_outlier: bool = False


def fit_novelty_model(
    features: Sequence[NoveltyFeatures], present: NDArray[np.bool_]
) -> NoveltyModel:
    """Fit on training images, given the classes that are `present` (n_samples, n_classes)."""
    rows = _find_distinct_rows(features, present)
    features, present = [features[row] for row in rows], present[rows]
    structure = np.array([each.structure for each in features])
    lowest = np.array([structure[rows].min(axis=0, initial=np.inf) for rows in present.T])
    model: NoveltyModel = {
        "structure_bounds": np.minimum(_OUTLIER_STRUCTURE_FRACTION * lowest, _STRUCTURE_LIMITS)
    }
    # A class of one image has no held-out conformity.
    if present.sum(axis=0).max() > 1:
        model |= {name: _fit_test(name, features, present) for name in _TEST_SETTINGS}
    return model


def _find_distinct_rows(
    features: Sequence[NoveltyFeatures], present: NDArray[np.bool_]
) -> list[int]:
    """Return one row per image, since a copy that stays in the prototype is not held out."""
    first_rows: dict[str, int] = {}
    for row, each in enumerate(features):
        vectors = [descriptor.vector for descriptor in each.descriptors["image"]]
        first_rows.setdefault(digest(vectors, each.structure, present[row]), row)
    return list(first_rows.values())


def detect_novelty(model: NoveltyModel, features: NoveltyFeatures, scores: NDArray) -> Novelty:
    """Test one image against the class that has the highest of a classifier's `scores`."""
    # A transformer may have been fitted without the classifier's labels.
    n_classes = len(model["structure_bounds"])
    indices = [int(scores.argmax())] if len(scores) == n_classes else range(n_classes)
    results = (_test_class(model, features, index) for index in indices)
    return max(results, key=lambda result: (not result.is_outlier, result.inlier_probability))


def _test_class(model: NoveltyModel, features: NoveltyFeatures, index: int) -> Novelty:
    probability, is_outlier = 1.0, (features.structure < model["structure_bounds"][index]).any()
    for name in _TEST_SETTINGS:
        if test := model.get(name):
            pairs = zip(features.descriptors[name], test["prototypes"], strict=True)
            conformity = features.get_offset(name) + sum(
                each.weight * float(each.vector @ prototypes[index]) for each, prototypes in pairs
            )
            probability *= expit((conformity - test["thresholds"][index]) / test["scale"])
            is_outlier |= conformity < test["outlier_bound"]
    return Novelty(0.0 if is_outlier else float(probability), bool(is_outlier))


def _fit_test(
    name: str, features: Sequence[NoveltyFeatures], present: NDArray[np.bool_]
) -> _ConformityTest:
    counts, all_prototypes = present.sum(axis=0), []
    # The conformity to the class's other images, and the mean one to a single image among them.
    conformities, pairwise = np.zeros((2, *present.shape))
    conformities += [[each.get_offset(name)] for each in features]
    for descriptors in zip(*(each.descriptors[name] for each in features), strict=True):
        prototypes = np.zeros((len(counts), len(descriptors[0].vector)), np.float32)
        for index in np.flatnonzero(counts):
            rows = np.flatnonzero(present[:, index])
            vectors = np.array([descriptors[row].vector for row in rows])
            prototypes[index], similarities, pair_similarities = _fit_prototype(vectors)
            conformities[rows, index] += descriptors[0].weight * similarities
            pairwise[rows, index] += descriptors[0].weight * pair_similarities
        all_prototypes.append(prototypes)
    held_out = present & (counts > 1)
    class_means = (conformities * held_out).sum(axis=0) / np.maximum(counts, 1)
    class_means[counts < 2] = pairwise[held_out].mean()
    values, class_indices = conformities[held_out], np.nonzero(held_out)[1]
    slack = features[0].threshold_slack
    calibration = _calibrate(values, class_indices, class_means, _TEST_SETTINGS[name], slack)
    return {"prototypes": all_prototypes, **calibration}


def _fit_prototype(vectors: Floats) -> tuple[Floats, Doubles, Doubles]:
    """Return the normalized sum, and each vector's similarity to the other vectors.

    The first similarity is the cosine to their sum, and the second the mean cosine to each.
    """
    total = vectors.sum(axis=0, dtype=np.float64)
    own = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)
    products = vectors @ total - own
    other_norms = np.sqrt(np.maximum(total @ total - 2 * products - own, 1e-6))
    prototype = total / max(np.linalg.norm(total), 1e-3)
    return prototype.astype(np.float32), products / other_norms, products / max(len(vectors) - 1, 1)


def _calibrate(
    values: Doubles,
    class_indices: NDArray[np.intp],
    class_means: Doubles,
    settings: _TestSettings,
    slack: float,
) -> _ConformityTest:
    """Choose thresholds from held-out conformities and the mean expected for each class."""
    mean = values.mean()

    def estimate_deviation(residuals: Doubles, min_variation: float) -> float:
        prior = _PRIOR_SAMPLE_COUNT * (settings.prior_variation * mean) ** 2
        variance = (residuals @ residuals + prior) / (len(residuals) + _PRIOR_SAMPLE_COUNT)
        return float(max(np.sqrt(variance), min_variation * abs(mean), 1e-6))

    min_variation = slack * settings.min_variation
    deviation = estimate_deviation(values - mean, min_variation)
    within_class_deviation = estimate_deviation(values - class_means[class_indices], min_variation)
    log_class_ratio = np.log(max(len(class_means) / _MANY_CLASSES, 1))
    tail = settings.tail_deviations + _DEVIATIONS_PER_LOG_CLASS * log_class_ratio
    thresholds = np.minimum(
        mean - tail * deviation, class_means - _CLASS_TAIL_FRACTION * tail * within_class_deviation
    )
    outlier_bound = min(
        mean - _OUTLIER_DEVIATIONS * estimate_deviation(values - mean, settings.min_variation),
        _OUTLIER_CONFORMITY_FRACTION * values.min(),
        thresholds.min(),
    )
    return {
        "thresholds": thresholds,
        "outlier_bound": float(outlier_bound),
        "scale": _LOGISTIC_SCALE * deviation,
    }
