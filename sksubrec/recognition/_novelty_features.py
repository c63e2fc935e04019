"""The features by which a record is tested for being out of distribution."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from sksubrec._core.arrays import Floats, unit_rows
from sksubrec._core.labels import Labels
from sksubrec._core.novelty import Descriptor, NoveltyFeatures
from sksubrec._core.novelty_step import NoveltyStep
from sksubrec._core.records import Record
from sksubrec._core.segments import Segments
from sksubrec.features._outline import describe_outlines

# Relative to the weights of an encoding's own descriptors, which sum to about 1.
_CONTOUR_WEIGHT = 0.65
_GEOMETRY_WEIGHT = 0.27
_PREDICTED_IOU_WEIGHT = 1.5
# Soft bins of the logarithms of a mask's aspect ratio, side and fill ratio.
_GEOMETRY_BINS = (np.linspace(-2.4, 2.4, 13), np.linspace(-3.2, 0, 9), np.linspace(-2, 0, 6))
_GEOMETRY_BIN_VARIANCE = 0.075


def get_likeliest_mask(record: Record) -> Segments:
    """Choose a selected mask without the labels, which would leak into the held-out scores."""
    masks = record.selection.mask
    return masks if len(masks) == 1 else masks.take([record.scores.overlaps.max(axis=0).argmax()])


class RecordNoveltyStep(NoveltyStep):
    """A step that tests a record's encoding, selected mask and predicted IoU."""

    @abstractmethod
    def _get_novelty_inputs(self) -> tuple[bool, bool]:
        """Return whether the fitted step reads the selected mask, and whether the scores."""

    def _fit_novelty_on_records(self, records: list[Record], labels: Labels) -> None:
        features = list(
            self._map(self._extract_novelty_features, records, "Fitting the outlier detector")
        )
        self._fit_novelty_model(features, records, labels)

    def _extract_novelty_features(self, record: Record) -> NoveltyFeatures:
        uses_mask, uses_scores = self._get_novelty_inputs()
        mask = get_likeliest_mask(record) if uses_mask else None
        features = record.encoding.extract_novelty_features(mask)
        if mask is not None:
            features.descriptors["object"] += [
                Descriptor(unit_rows(describe_outlines(mask))[0], _CONTOUR_WEIGHT),
                Descriptor(_describe_geometry(mask), _GEOMETRY_WEIGHT),
            ]
        predicted_iou = float(record.scores.overlaps.max()) if uses_scores else 0.0
        return replace(features, object_offset=_PREDICTED_IOU_WEIGHT * predicted_iou)


def _describe_geometry(mask: Segments) -> Floats:
    """Embed a mask's proportions, so that dot products approximate a Gaussian kernel."""
    top, left, bottom, right = mask.boxes[0].tolist()
    height, width, area = bottom - top, right - left, mask.members[0] @ mask.areas
    values = np.log([height / width, (area / mask.superpixels.size) ** 0.5, area / height / width])
    memberships = [
        np.exp(-((np.clip(value, bins[0], bins[-1]) - bins) ** 2) / (2 * _GEOMETRY_BIN_VARIANCE))
        for value, bins in zip(values, _GEOMETRY_BINS, strict=True)
    ]
    return unit_rows(np.einsum("i,j,k->ijk", *memberships).reshape(1, -1).astype(np.float32))[0]
