"""A training photo's masks: which class each shows, and what it covers of the superpixels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from sksubrec._core.cache import Cache, digest
from sksubrec._core.decoding import is_path, name_of
from sksubrec._core.images import photo_digest, photo_shape
from sksubrec._core.labels import Labels
from sksubrec._core.masks import (
    LazyMask,
    Mask,
    check_mask_polarity,
    measure_border_coverage,
    read_mask,
)
from sksubrec._core.records import Record
from sksubrec._core.sample import Sample
from sksubrec._core.segments import Coverage, resample
from sksubrec._core.step import ALGORITHM_VERSION

# The key of a lone mask on a photo without any class.
_NO_CLASS = -1

# The `measure_border_coverage` of each of an image's masks, by class index.
type BorderCoverages = dict[int, float | None]


@dataclass(frozen=True, eq=False)
class Annotation:
    """A photo's masks as they were given, by class number, and the classes that y says it holds."""

    record: Record
    masks: dict[int, Any]
    present: list[int]

    def read(self, shape: tuple[int, int]) -> dict[int, Mask]:
        """Decode the masks, and check them against the photo's `shape` and its labels."""
        found = {}
        for number, given in self.masks.items():
            mask = read_mask(Sample(self.record.sample.image, given), shape, name=self.record.name)
            if mask is None or not mask.object.any():
                continue
            if number not in self.present:
                absent = "any class" if number == _NO_CLASS else f"class {number}"
                raise ValueError(
                    f"{self.record.name} has a mask that shows an object, but y says that it does "
                    f"not hold {absent}. Correct y, or leave the mask out."
                )
            found[number] = mask
        return found

    def read_ground_truth(self) -> tuple[dict[int, Coverage | None], BorderCoverages]:
        """Return each present class's mask on the superpixels (or None), and its polarity."""
        proposals = self.record.proposals
        shape, masks = proposals.superpixels.shape, self.read(proposals.photo_shape)
        coverages: dict[int, Coverage | None] = dict.fromkeys(self.present)
        for class_index, mask in masks.items():
            void = None if mask.void is None else resample(mask.void, shape)
            coverage = proposals.coverage(resample(mask.object, shape), void)
            coverages[class_index] = coverage if coverage.inside.any() else None
        return coverages, _measure_border_coverages(self, masks)

    def files(self) -> dict[int, str]:
        """A digest of each mask that is a file."""
        return {
            number: photo_digest(given, name=f"The mask {given} of {self.record.name}")
            for number, given in self.masks.items()
            if is_path(given)
        }

    def others(self) -> dict[int, str]:
        """A digest of each mask that is no file, which has to be decoded for it."""
        rest = {number: given for number, given in self.masks.items() if not is_path(given)}
        masks = Annotation(self.record, rest, self.present).read(self.record.proposals.photo_shape)
        return {
            number: digest([np.packbits(p) for p in (mask.object, mask.void) if p is not None])
            for number, mask in masks.items()
        }


def annotate(records: list[Record], labels: Labels) -> list[Annotation]:
    """Match each photo's masks with its classes, without decoding any."""
    rows = (np.flatnonzero(row).tolist() for row in labels.present)
    return [
        Annotation(record, _by_class(record, present, labels), present)
        for record, present in zip(records, rows, strict=True)
    ]


def check_annotations(annotations: list[Annotation], cache: Cache) -> None:
    """Raise `ValueError` for an invalid mask, or for masks that look inverted."""
    check_polarity(annotations, [_fetch_border_coverages(each, cache) for each in annotations])


def check_polarity(annotations: list[Annotation], coverages: Sequence[BorderCoverages]) -> None:
    """Raise `ValueError` for masks that look inverted."""
    names = [
        name_of(annotation.masks[class_index], f"the mask of {annotation.record.name}")
        for annotation, by_class in zip(annotations, coverages, strict=True)
        for class_index in by_class
    ]
    check_mask_polarity(names, [value for by_class in coverages for value in by_class.values()])


def _fetch_border_coverages(annotation: Annotation, cache: Cache) -> BorderCoverages:
    """Decode and validate an image's masks, unless `cache` has the result for the same files."""

    def measure() -> BorderCoverages:
        shape = photo_shape(annotation.record.sample, name=annotation.record.name)
        return _measure_border_coverages(annotation, annotation.read(shape))

    sources = annotation.masks.values()
    if not cache.is_on or not all(is_path(s) or isinstance(s, LazyMask) for s in sources):
        return measure() if sources else {}
    # A lazy mask has an explicit polarity, and the bank validates it again.
    files = annotation.files()
    key = digest(ALGORITHM_VERSION, "border coverages", annotation.record.content, files)
    if key in cache:
        return cache.fetch(key, measure)
    coverages = {index: coverage for index, coverage in measure().items() if index in files}
    if annotation.files() == files:
        cache.store(key, coverages)
    return coverages


def _measure_border_coverages(annotation: Annotation, masks: dict[int, Mask]) -> BorderCoverages:
    return {
        class_index: measure_border_coverage(annotation.masks[class_index], mask)
        for class_index, mask in masks.items()
    }


def _by_class(record: Record, present: list[int], labels: Labels) -> dict[int, Any]:
    given = record.sample.mask
    if given is None:
        return {}
    # With one label a photo, a mapping is refused when it is decoded.
    if not labels.presence or not isinstance(given, Mapping):
        if len(present) > 1:
            raise ValueError(
                f"{record.name} holds classes {present} but has one mask. Pass a mapping from each "
                f"class's column in y to its mask, such as {{{present[0]}: mask}}."
            )
        return {present[0] if present else _NO_CLASS: given}
    for key in given:
        if not isinstance(key, Integral) or not 0 <= int(key) < len(labels.classes):
            raise ValueError(
                f"{record.name} has a mask for {key!r}, but masks are keyed by the columns of y, "
                f"from 0 to {len(labels.classes) - 1}."
            )
    return {int(key): mask for key, mask in given.items()}
