"""The base of the steps that learn which images, and which classes, have no object to report."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.labels import Labels
from sksubrec._core.masks import decode_mask
from sksubrec._core.novelty import (
    Novelty,
    NoveltyFeatures,
    NoveltyModel,
    detect_novelty,
    fit_novelty_model,
)
from sksubrec._core.records import Record
from sksubrec._core.step import Step


class NoveltyStep(Step, ABC):
    """A step whose fit also yields an out-of-distribution detector and the background classes.

    A background class is the absence of an object, such as a part without a defect. Neither affects
    ``transform`` or ``predict``: only `recognize` and the commands read them.
    """

    # The defaults are those of a format-1 model, which rejects nothing.
    _novelty_model: NoveltyModel | None = None
    # Like the detector's, these class indices refer to the sorted labels.
    _background_indices: tuple[int, ...] = ()

    @abstractmethod
    def _extract_novelty_features(self, record: Record) -> NoveltyFeatures:
        """Return the detector's input for a record that has the results of all steps."""

    def _fit_novelty_model(
        self, features: list[NoveltyFeatures], records: list[Record], labels: Labels
    ) -> None:
        present = labels.present[:, labels.classes.argsort()]
        self._novelty_model = fit_novelty_model(features, present)
        self._background_indices = _find_background_indices(records, present)

    def _detect_novelty(self, record: Record, scores: NDArray) -> Novelty:
        """Test `record` against the class with the highest of the final classifier's `scores`."""
        if self._novelty_model is None:
            return Novelty()
        return detect_novelty(self._novelty_model, self._extract_novelty_features(record), scores)


def _find_background_indices(records: list[Record], present: NDArray[np.bool_]) -> tuple[int, ...]:
    """Return the indices of the classes that have training masks, all of which are empty.

    A class's masks are read up to the first that is not empty.
    """
    has_object: dict[int, bool] = {}
    for record, row in zip(records, present, strict=True):
        masks = record.sample.mask
        for index in np.flatnonzero(row).tolist():
            source = masks.get(index) if isinstance(masks, Mapping) else masks
            if source is not None and not has_object.get(index):
                has_object[index] = not _is_empty_mask(source)
    return tuple(sorted(index for index, found in has_object.items() if not found))


def _is_empty_mask(source: Any) -> bool:
    try:
        return not decode_mask(source).object.any()
    except OSError, TypeError, ValueError:
        # Only the steps that learn from masks validate them.
        return False
