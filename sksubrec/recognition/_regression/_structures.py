"""The immutable values that the stages read and return."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec._core.labels import Labels
from sksubrec._core.records import Record, SegmentScores
from sksubrec._core.segments import Coverage
from sksubrec.recognition._ridge import Linear

# The keys are part of the model format: "classes" and, if they were learned, "layout" or "patches"
# (the spatial prior), "quality", "outline" (the contour kernel map) and "foreground".
type Models = dict[str, dict[str, Floats]]
# Takes a function, its inputs and the title of a progress bar.
type Mapper = Callable[[Callable[[Any], Any], Sequence[Any], str], Iterator[Any]]

# As an excluded fold, it selects the models that were fitted on all training images.
NO_FOLD = -1


@dataclass(frozen=True, eq=False)
class StageSettings:
    """The bank's parameters, and the classes in the column order of its regressors."""

    classes: NDArray
    is_multilabel: bool
    fit_regressor: Callable[..., Linear]
    n_candidates: int | None
    n_mining_rounds: int
    use_spatial_prior: bool
    use_quality_model: bool
    use_contours: bool
    use_foreground: bool


@dataclass(frozen=True, eq=False)
class ImagePrediction:
    """An image, and the output of the stages so far. Each stage fills one more field.

    Attributes
    ----------
    record : Record
    excluded_fold : int
        The fold that the models must not have been fitted on: that of a training image, or
        `NO_FOLD`.
    spatial_prior : ndarray of shape (n_maps, n_superpixels), or None
        The foreground probability of any object and, in any further rows, of each class.
    quality : ndarray of shape (n_proposals,), or None
        The class-agnostic predicted IoU.
    scores : SegmentScores or None
    """

    record: Record
    excluded_fold: int = NO_FOLD
    spatial_prior: Floats | None = None
    quality: Floats | None = None
    scores: SegmentScores | None = None

    def get_quality(self) -> Floats:
        assert self.quality is not None, "The quality stage has not run."
        return self.quality

    def get_scores(self) -> SegmentScores:
        assert self.scores is not None, "The class regressor stage has not run."
        return self.scores


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingImage(ImagePrediction):
    """An image with its ground truth and its held-out predictions."""

    # For the index of each class that is present, its mask or None.
    ground_truth: dict[int, Coverage | None]
    weight: float
    seed: int

    @property
    def masks(self) -> dict[int, Coverage]:
        """The ground truth of the classes that have a mask."""
        return {index: mask for index, mask in self.ground_truth.items() if mask}

    @property
    def is_fully_annotated(self) -> bool:
        """Whether every object has a mask, so that the background is known."""
        return all(self.ground_truth.values())


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The training images, and how to map a function over single items or over batches of them."""

    images: list[TrainingImage]
    map_items: Mapper
    map_batches: Mapper

    @property
    def weighted_images(self) -> list[TrainingImage]:
        """The images of positive weight."""
        return [image for image in self.images if image.weight > 0]

    @property
    def annotated_images(self) -> list[TrainingImage]:
        """The images of positive weight that have objects, all with masks."""
        return [each for each in self.weighted_images if each.masks and each.is_fully_annotated]

    def update_images(
        self, func: Callable[[TrainingImage], TrainingImage], title: str
    ) -> TrainingSet:
        """Return a copy in which each image is replaced by ``func(image)``."""
        # A fold's images are consecutive, so that its coefficients stay in the processor's cache.
        order = np.argsort([image.excluded_fold for image in self.images], kind="stable")
        updated = list(self.map_items(func, [self.images[index] for index in order], title))
        return replace(self, images=[updated[index] for index in order.argsort()])


def make_training_images(
    records: list[Record],
    ground_truth: Sequence[dict[int, Coverage | None]],
    labels: Labels,
    weights: NDArray[np.float64],
    rng: np.random.RandomState,
) -> list[TrainingImage]:
    """Assign each image a cross-fitting fold, and a seed for the rows that are sampled from it."""
    folds = labels.folds(np.array([not all(masks.values()) for masks in ground_truth]))
    seeds = rng.randint(2**31, size=len(records))
    return [
        TrainingImage(record, fold, ground_truth=masks, weight=weight, seed=seed)
        for record, fold, masks, weight, seed in zip(
            records, folds, ground_truth, weights, seeds, strict=True
        )
    ]
