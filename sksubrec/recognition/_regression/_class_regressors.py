"""The third stage: one linear regressor per class predicts each candidate's IoU with its object.

It is trained on the ground truth segments, and again after each round of hard negative mining. An
object without a mask gets its best proposal as a pseudo-label.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec._core.labels import N_FOLDS
from sksubrec._core.records import SegmentScores
from sksubrec._core.segments import Coverage, Proposals, Segments
from sksubrec.recognition._describe import describe, fit_outline_map, stack_rows
from sksubrec.recognition._kernel_map import KernelMap
from sksubrec.recognition._regression._structures import (
    ImagePrediction,
    Models,
    StageSettings,
    TrainingImage,
    TrainingSet,
)
from sksubrec.recognition._ridge import Linear, predict_blocks


@dataclass(frozen=True, eq=False)
class _TrainingRows:
    """The segments of one image on which the regressors are trained."""

    proposals: Proposals
    # For the index of each class that is present, its mask or its pseudo-label.
    targets: dict[int, Coverage]
    proposal_indices: list[int]

    def get_target_segments(self) -> Segments:
        members = [target.nearest_segment() for target in self.targets.values()]
        return self.proposals.with_members(np.vstack([self.proposals.members[:0], *members]))

    def compute_ious(self, members: NDArray[np.bool_], class_count: int) -> NDArray[np.float64]:
        """Return each segment's IoU with each class's target: (n_segments, class_count)."""
        ious = np.zeros((len(members), class_count))
        for class_index, target in self.targets.items():
            ious[:, class_index] = target.overlaps(members)
        return ious

    def make_examples(self, class_count: int) -> tuple[Segments, NDArray[np.float64]]:
        """Return the targets followed by the chosen proposals, and their regression targets."""
        chosen = self.proposals.members[self.proposal_indices]
        members = np.vstack([self.get_target_segments().members, chosen])
        ious = self.compute_ious(members, class_count)
        ious[range(len(self.targets)), list(self.targets)] = 1
        return self.proposals.with_members(members), ious


def fit_class_regressors(training_set: TrainingSet, settings: StageSettings) -> Models:
    """Fit the regressors and, if they use contours, the kernel map that describes those."""
    rows = [_make_initial_rows(image) for image in training_set.images]
    contour_map = _fit_contour_map(training_set, rows) if settings.use_contours else None
    models = {} if contour_map is None else {"outline": contour_map}
    models["classes"] = _fit_regressors(training_set, rows, contour_map, settings)
    for _ in range(settings.n_mining_rounds):
        predict = partial(predict_class_ious, models=models, settings=settings)
        scored_images = training_set.update_images(predict, "Mining hard negatives").images
        rows = list(map(_mine_hard_negative, scored_images, rows, strict=True))
        # The coefficients of all folds can take a gigabyte, so two sets never coexist.
        del models["classes"]
        models["classes"] = _fit_regressors(training_set, rows, contour_map, settings)
    return models


def predict_class_ious[T: ImagePrediction](image: T, models: Models, settings: StageSettings) -> T:
    """Fill ``image.scores``, without its foreground."""
    record, quality = image.record, image.get_quality()
    candidates = _select_candidates(quality, settings)
    blocks = describe([(record.encoding, record.proposals.take(candidates))], models.get("outline"))
    ious = predict_blocks(models["classes"], blocks, image.excluded_fold)
    scores = SegmentScores(quality, candidates, ious, settings.classes, settings.is_multilabel)
    return replace(image, scores=scores)


def _select_candidates(quality: Floats, settings: StageSettings) -> NDArray[np.intp]:
    """Return the indices of the proposals to score, that of highest `quality` first."""
    ranking = np.argsort(-quality, kind="stable")
    if settings.is_multilabel and settings.n_candidates is not None:
        # Those of highest quality all cover one object, and the proposer's own order is diverse.
        ranking[-(-settings.n_candidates // 3) :].sort()
    return ranking[: settings.n_candidates]


def _make_initial_rows(image: TrainingImage) -> _TrainingRows:
    best_index = int(image.get_quality().argmax())
    targets = _make_targets(image, dict.fromkeys(image.ground_truth, best_index))
    return _TrainingRows(image.record.proposals, targets, [] if targets else [best_index])


def _mine_hard_negative(image: TrainingImage, rows: _TrainingRows) -> _TrainingRows:
    """Update the pseudo-labels, and add the candidate whose IoU is most overestimated."""
    scores = image.get_scores()
    best_indices = {
        class_index: scores.candidates[scores.merits(scores.overlaps[:, class_index]).argmax()]
        for class_index in image.ground_truth
    }
    rows = replace(rows, targets=_make_targets(image, best_indices))
    ious = rows.compute_ious(rows.proposals.members[scores.candidates], len(scores.classes))
    errors = (scores.overlaps - ious.astype(np.float32)).max(axis=1)
    hardest = scores.candidates[np.argsort(-errors, kind="stable")]
    # The top proposal resembles what the object will be in a new image.
    indices = rows.proposal_indices or [scores.candidates[0]]
    return replace(rows, proposal_indices=indices + [i for i in hardest if i not in indices][:1])


def _make_targets(image: TrainingImage, best_indices: dict[int, int]) -> dict[int, Coverage]:
    """Return the masks, and for each other class its proposal in `best_indices`."""
    proposals = image.record.proposals
    return image.masks | {
        class_index: Coverage(proposals.members[index] * proposals.areas, proposals.areas)
        for class_index, index in best_indices.items()
        if not image.ground_truth[class_index]
    }


def _fit_contour_map(training_set: TrainingSet, rows: list[_TrainingRows]) -> KernelMap:
    pairs = zip(training_set.images, rows, strict=True)
    targets = [each.get_target_segments() for image, each in pairs if image.weight > 0]
    return fit_outline_map([each.take([index]) for each in targets for index in range(len(each))])


def _fit_regressors(
    training_set: TrainingSet,
    rows: list[_TrainingRows],
    contour_map: KernelMap | None,
    settings: StageSettings,
) -> Linear:
    images = training_set.images
    examples = (each.make_examples(len(settings.classes)) for each in rows)
    segments, ious = zip(*examples, strict=True)
    row_counts = [len(each) for each in segments]
    blocks = training_set.map_batches(
        partial(describe, outline_map=contour_map),
        [(image.record.encoding, each) for image, each in zip(images, segments, strict=True)],
        "Pooling segments",
    )
    return settings.fit_regressor(
        stack_rows(blocks, sum(row_counts)),
        np.concatenate(ious, dtype=np.float32),
        np.repeat([image.weight for image in images], row_counts),
        np.repeat([image.excluded_fold for image in images], row_counts),
        N_FOLDS,
    )
