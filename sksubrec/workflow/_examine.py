"""One labelled photo under a model: what was answered, and which stage went wrong."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.images import photo_shape
from sksubrec._core.masks import read_mask
from sksubrec._core.records import Record
from sksubrec._core.sample import Sample
from sksubrec._fitted import class_names, fitted_steps, is_presence, noted, scoring_steps
from sksubrec._inference import Classification, Predictor
from sksubrec.datasets._classes import Objects
from sksubrec.metrics import best_overlap, mask_iou
from sksubrec.workflow._thumbnails import shrink_mask

# From this IoU on, a segment counts as the object, as in PASCAL VOC.
GOOD_IOU = 0.5


@dataclass(frozen=True, eq=False)
class Case:
    """An object that a photo holds, or that the model saw in it.

    Attributes
    ----------
    name : str
        The photo's path.
    sample : Sample
        The photo, with the true mask of this object if it has one.
    true_label, label : str or None
        What is there, and what was answered. With presence/absence labels, either may be None.
    score : float
        The object score of the answer; for an object that was missed, that of its class.
    iou, best_proposal, frame_iou : float or None
        The overlap of the true mask with the model's, with its best proposal, and with the frame.
    is_taught : bool
        Whether the model knows the true class, as that of a fold may not.
    probability : float
        `score` without the allowance for the image being of no trained class.
    is_outlier : bool
        Whether the model rejected the image as unknown.
    """

    name: str
    sample: Sample
    true_label: str | None
    label: str | None
    score: float
    iou: float | None = None
    best_proposal: float | None = None
    frame_iou: float | None = None
    is_taught: bool = True
    # The model's mask from `shrink_mask`, or None if the model selects no region.
    small_mask: NDArray[np.uint8] | None = None
    probability: float = 0.0
    is_outlier: bool = False

    @property
    def is_right(self) -> bool:
        return self.label == self.true_label

    @property
    def stage(self) -> str | None:
        """The first stage that failed, if any: "training", "proposals", "selection" and so on.

        A wrong label is otherwise due to "classification", or without a true mask "undetermined".
        """
        if not self.is_taught:
            return "training"
        if self.is_outlier:
            return "rejection"
        if self.iou is not None and self.iou < GOOD_IOU:
            missed = self.best_proposal is not None and self.best_proposal < GOOD_IOU
            return "proposals" if missed else "selection"
        if self.is_right:
            return None
        unjudged = self.iou is None and self.small_mask is not None and self.true_label is not None
        return "undetermined" if unjudged else "classification"


@dataclass(frozen=True, eq=False)
class Answer:
    """A classifier's probability for each of its classes, and which of them it predicts."""

    scores: NDArray[np.float64]
    predicted: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a model and its baseline make of one photo."""

    answer: Answer
    baseline: Answer | None
    cases: list[Case]


class Examiner:
    """A fitted model, as a function from a photo and its true objects to an `Outcome`."""

    def __init__(self, model: Any, reject_unknown: bool) -> None:
        self.predictor = Predictor(scoring_steps(model), reject_unknown)
        self.names = class_names(model)
        self.presence = is_presence(model)
        self.baseline: Predictor | None = None
        if (baseline := noted(model, "baseline_", None)) is not None:
            # An encoder that the two share has done its work already.
            shared_ids = set(map(id, self.predictor.steps))
            steps = [step for step in fitted_steps(baseline) if id(step) not in shared_ids]
            self.baseline = Predictor(steps, reject_unknown=False)

    def __call__(self, photo: tuple[Record, Objects]) -> Outcome:
        record, objects = photo
        result = self.predictor.classify_image(record)
        record, answer, baseline = result.localization.record, _make_answer(result), None
        if self.baseline:
            baseline = _make_answer(self.baseline.classify_image(record))
        if self.presence:
            cases = [
                self._case(result, objects, column, name if name in objects else None)
                for column, name in enumerate(self.names)
                if name in objects or answer.predicted[column]
            ]
            # A fold's model lacks a class whose photos are all held out.
            cases += [
                Case(
                    record.name, Sample(record.sample.image, mask), name, None, 0.0, is_taught=False
                )
                for name, mask in objects.items()
                if name not in self.names
            ]
        else:
            cases = [self._case(result, objects, int(answer.scores.argmax()), *objects)]
        return Outcome(answer, baseline, cases)

    def _case(
        self, result: Classification, objects: Objects, column: int, true_label: str | None
    ) -> Case:
        record = result.localization.record
        sample = Sample(record.sample.image, None if true_label is None else objects[true_label])
        case = Case(
            record.name,
            sample,
            true_label,
            label=self.names[column] if column in result.predicted else None,
            score=float(result.object_scores[column]),
            is_taught=true_label in (None, *self.names),
            probability=float(result.scores[column]),
            is_outlier=result.is_outlier,
        )
        truth = read_mask(sample, photo_shape(sample, name=record.name), name=record.name)
        mask = result.localization.predict_full_size_mask(column)
        if result.localization.segments is None:
            return case
        if result.is_outlier or self.predictor.is_background_class(column):
            mask = np.zeros_like(mask)
        case = replace(case, small_mask=shrink_mask(mask))
        if truth is None or not truth.object.any():
            return case
        best = best_overlap(truth, record.proposals) if "proposals" in record.results else None
        frame = mask_iou(truth, np.ones_like(mask))
        return replace(case, iou=mask_iou(truth, mask), best_proposal=best, frame_iou=frame)


def _make_answer(result: Classification) -> Answer:
    return Answer(result.scores, np.isin(np.arange(len(result.scores)), list(result.predicted)))
