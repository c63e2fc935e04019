"""How each kind of pipeline turns the output of its transformers into masks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.images import photo_shape
from sksubrec._core.records import Record
from sksubrec._core.segments import Segments
from sksubrec.segmentation._refine import refine_mask
from sksubrec.subcategories import Explanation, RelevanceClassifier, SubcategoryEncoder


@dataclass(frozen=True, eq=False)
class Localization:
    """An image's record, and its masks on superpixels.

    `segments` has one row, or one per class. It is None if no step localizes the object.
    """

    record: Record
    segments: Segments | None

    def predict_full_size_mask(self, class_index: int = 0) -> NDArray[np.bool_]:
        """Refine a class's mask at the image's own size. Without `segments`, return the frame."""
        if self.segments is None:
            return np.ones(photo_shape(self.record.sample, name=self.record.name), bool)
        members = self.segments.members[class_index if len(self.segments) > 1 else 0]
        return refine_mask(members.take(self.segments.superpixels), self.record.read().pixels)


class Localizer(ABC):
    """The part of inference that differs between the methods."""

    @abstractmethod
    def localize(self, records: list[Record], features: Any) -> list[Localization]:
        """Localize the objects, given the `features` that the final estimator receives."""


def localize_selection(record: Record) -> Localization:
    """Return the masks that a selector added to `record`, if any."""
    return Localization(record, record.selection.mask if "selection" in record.results else None)


class SelectionLocalizer(Localizer):
    """Use the selected segments, or the whole frame if the pipeline has no selector."""

    def localize(self, records: list[Record], features: Any) -> list[Localization]:
        return [localize_selection(record) for record in records]


@dataclass(frozen=True, eq=False)
class SubcategoryLocalizer(Localizer):
    """Use the regions of the subcategories that are present, weighted by their posteriors."""

    encoder: SubcategoryEncoder

    def localize(self, records: list[Record], features: Any) -> list[Localization]:
        pairs = zip(records, self.explain(records, features), strict=True)
        return [Localization(record, each.select_relevant_regions()) for record, each in pairs]

    def explain(
        self, records: list[Record], features: Any, labels: Any = None
    ) -> list[Explanation]:
        """Explain `labels`, by default the predicted ones."""
        labels, weights = self._compute_weights(records, features, labels)
        detections = (record.results["detections"] for record in records)
        return [
            Explanation(label, each, row * each.present)
            for label, each, row in zip(labels, detections, weights, strict=True)
        ]

    def _compute_weights(
        self, records: list[Record], features: Any, labels: Any
    ) -> tuple[list[Any], NDArray[np.float64]]:
        """Return the explained labels, and a weight for each image and subcategory."""
        posteriors = [record.results["detections"].posteriors for record in records]
        return [None] * len(records), np.array(posteriors, np.float64)


@dataclass(frozen=True, eq=False)
class RelevanceLocalizer(SubcategoryLocalizer):
    """Weight each subcategory by its contribution to the class's score."""

    classifier: RelevanceClassifier

    def _compute_weights(
        self, records: list[Record], features: Any, labels: Any
    ) -> tuple[list[Any], NDArray[np.float64]]:
        labels = self.classifier.predict(features) if labels is None else labels
        return np.asarray(labels).tolist(), np.maximum(self.classifier.explain(features, labels), 0)


def make_localizer(steps: list[Any]) -> Localizer:
    """Choose the localizer for a pipeline's fitted `steps`."""
    match steps:
        case [*_, SubcategoryEncoder() as encoder, RelevanceClassifier() as classifier]:
            return RelevanceLocalizer(encoder, classifier)
    encoders = [step for step in steps if isinstance(step, SubcategoryEncoder)]
    return SubcategoryLocalizer(encoders[-1]) if encoders else SelectionLocalizer()
