"""The one path from records through a fitted pipeline to classes and masks."""

from collections.abc import Iterator, Sized
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.images import PhotoReader
from sksubrec._core.intensity import DecodingOptions
from sksubrec._core.novelty import Novelty
from sksubrec._core.records import Record
from sksubrec._core.step import Step, get_decoding_options
from sksubrec._fitted import fitted_steps
from sksubrec._inference._adapters import apply_transformer, find_novelty_step, predict_classes
from sksubrec._inference._localizers import Localization, Localizer, make_localizer

# The number of records in memory at a time.
_BATCH_SIZE = 512
_INLINE_PARAMETERS = {"memory": None, "n_jobs": 1, "verbose": False}


@dataclass(frozen=True, eq=False)
class Classification:
    """A model's prediction for one image, before its masks are refined.

    Attributes
    ----------
    localization : Localization
        The record with the results of all steps, and the masks on superpixels.
    scores : ndarray of shape (n_classes,)
        The output of ``predict_proba``.
    object_scores : ndarray of shape (n_classes,)
        `scores` times the probability that the image is of a trained class.
    is_outlier : bool
        Whether the image is clearly out of distribution.
    predicted : dict
        The label of each predicted class index, by descending score. Empty if `is_outlier`.
    """

    localization: Localization
    scores: NDArray[np.float64]
    object_scores: NDArray[np.float64]
    is_outlier: bool
    predicted: dict[int, Any]


@dataclass(frozen=True, eq=False)
class PackedPrediction:
    """A `Classification` without its record, and with full-size masks at one bit per pixel."""

    scores: NDArray[np.float64]
    object_scores: NDArray[np.float64]
    is_outlier: bool
    # The label, class index and packed mask of each object. A background class has no mask.
    objects: list[tuple[Any, int, NDArray[np.uint8] | None]]
    width: int


@dataclass(frozen=True, eq=False)
class Predictor:
    """The fitted steps of a pipeline, as functions of a batch of records.

    `transform`, `localize` and `classify` use the steps' cache, workers and progress bars.
    `classify_image` and `predict_image` use none of them, for callers that schedule images.
    """

    steps: list[Any]
    reject_unknown: bool = True

    @staticmethod
    def from_model(model: Any) -> Predictor:
        """Return the predictor of a fitted pipeline or search."""
        return Predictor(fitted_steps(model))

    @cached_property
    def localizer(self) -> Localizer:
        return make_localizer(self.steps)

    @property
    def decoding_options(self) -> DecodingOptions:
        return get_decoding_options(self.steps)

    @property
    def has_outlier_detector(self) -> bool:
        found = find_novelty_step(reversed(self.steps), scores=np.ones(1))
        return found is not None and found[0]._novelty_model is not None

    def check_fitted(self) -> None:
        """Raise if a step cannot work on any image, as when its weights are missing."""
        for step in self.steps:
            if isinstance(step, Step):
                step._check_fitted()

    def is_background_class(self, class_index: int) -> bool:
        """Return whether all training masks of a class were empty."""
        scores = np.arange(class_index + 1) == class_index
        found = find_novelty_step(reversed(self.steps), scores)
        return found is not None and int(found[1].argmax()) in found[0]._background_indices

    def iterate_transforms(self, records: list[Record]) -> Iterator[tuple[Any, list[Record], Any]]:
        """Apply each transformer, and yield it with the latest records and its output."""
        output: Any = records
        for step in self.steps[:-1] if hasattr(self.steps[-1], "predict") else self.steps:
            records, output = apply_transformer(step, records, output)
            yield step, records, output

    def transform(self, records: list[Record]) -> tuple[list[Record], Any]:
        """Return the records after all transformers, and the input of the final estimator."""
        result: tuple[list[Record], Any] = records, records
        for _, latest_records, output in self.iterate_transforms(records):
            result = latest_records, output
        return result

    def localize(self, records: list[Record]) -> Iterator[Localization]:
        """Yield the masks of any number of images, without classifying them."""
        for rows in iterate_batch_slices(records):
            yield from self.localizer.localize(*self.transform(records[rows]))

    def classify(self, records: list[Record]) -> list[Classification]:
        """Classify and localize one batch, which each step receives as a whole."""
        records, features = self.transform(records)
        localizations = self.localizer.localize(records, features)
        scores, is_predicted, is_multilabel = predict_classes(self.steps[-1], features)
        labels = range(scores.shape[1]) if is_multilabel else self.steps[-1].classes_.tolist()
        results = []
        for localization, row, flags in zip(localizations, scores, is_predicted, strict=True):
            novelty = self._detect_novelty(localization.record, row)
            ranking = [] if novelty.is_outlier else np.argsort(-row, kind="stable").tolist()
            predicted = {index: labels[index] for index in ranking if flags[index]}
            object_scores = row * novelty.inlier_probability
            results.append(
                Classification(localization, row, object_scores, novelty.is_outlier, predicted)
            )
        return results

    def classify_image(self, record: Record) -> Classification:
        """Classify and localize one image in the calling thread, decoding it once."""
        reader = record.reader or PhotoReader(record.sample, record.name)
        (result,) = self._inline_predictor.classify([replace(record, reader=reader)])
        return result

    def predict_image(self, record: Record, min_score: float) -> PackedPrediction:
        """Classify one image, and refine the mask of each object that reaches `min_score`."""
        result = self.classify_image(record)
        objects: list[tuple[Any, int, NDArray[np.uint8] | None]] = []
        width = 0
        for class_index, label in result.predicted.items():
            if result.object_scores[class_index] < min_score:
                continue
            packed_mask = None
            if not self.is_background_class(class_index):
                mask = result.localization.predict_full_size_mask(class_index)
                packed_mask, width = np.packbits(mask, axis=1), mask.shape[1]
            objects.append((label, class_index, packed_mask))
        return PackedPrediction(
            result.scores, result.object_scores, result.is_outlier, objects, width
        )

    @cached_property
    def _inline_predictor(self) -> Predictor:
        """A predictor whose steps share these steps' arrays, but have no cache, workers or bars."""
        return replace(self, steps=[_copy_inline(step) for step in self.steps])

    def _detect_novelty(self, record: Record, scores: NDArray) -> Novelty:
        if self.reject_unknown and (found := find_novelty_step(reversed(self.steps), scores)):
            step, step_scores = found
            return step._detect_novelty(record, step_scores)
        return Novelty()


def iterate_batch_slices(records: Sized) -> Iterator[slice]:
    """Yield slices that bound the number of transformed records in memory."""
    return (slice(start, start + _BATCH_SIZE) for start in range(0, len(records), _BATCH_SIZE))


def _copy_inline(step: Any) -> Any:
    if not isinstance(step, Step):
        return step
    step = copy(step)
    return step.set_params(**{k: v for k, v in _INLINE_PARAMETERS.items() if hasattr(step, k)})
