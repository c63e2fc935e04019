"""One photo's tokens from a pretrained network, and how they are pooled."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats, unit_rows
from sksubrec._core.novelty import Descriptor, NoveltyFeatures
from sksubrec._core.records import Encoding
from sksubrec._core.segments import Segments

# Relative to the evidence from the mask's shape, which separates classes far less well.
_NOVELTY_WEIGHT = 2.0
_NOVELTY_THRESHOLD_SLACK = 2.3


@dataclass(frozen=True, eq=False)
class TokenEncoding(Encoding):
    """The class token, and the patches' tokens as int8 with a scale for each channel.

    The first channels, as many as the class token has, are those of the last layer.
    """

    summary: Floats
    codes: NDArray[np.int8]
    scales: Floats
    structure: Floats

    @classmethod
    def quantize(cls, summary: Floats, patches: Floats, structure: Floats) -> TokenEncoding:
        """Keep `patches` (rows, columns, n_channels) in a quarter of their bytes."""
        scales = np.maximum(np.abs(patches).max(axis=(0, 1)), 1e-6) / np.float32(127)
        return cls(summary, np.rint(patches / scales).astype(np.int8), scales, structure)

    def pool(self, segments: Segments) -> list[Floats]:
        return [unit_rows(self._sums(segments))]

    def pool_photo(self) -> list[Floats]:
        mean = self._last_layer().mean(axis=0, keepdims=True)
        return [unit_rows(self.summary[None].copy()), unit_rows(mean)]

    def histograms(self, segments: Segments) -> Floats:
        sums = self._sums(segments)
        return np.maximum(np.hstack([sums, -sums]), 0)

    def patches(self) -> Floats:
        return self.codes * self.scales

    def extract_novelty_features(self, mask: Segments | None) -> NoveltyFeatures:
        class_token, mean_token = self.pool_photo()
        vectors = [class_token, mean_token if mask is None else self.pool(mask)[0]]
        descriptors = {
            "object": [Descriptor(vector[0], _NOVELTY_WEIGHT) for vector in vectors],
            "image": [Descriptor(mean_token[0], 1.0)],
        }
        return NoveltyFeatures(
            descriptors, self.structure, threshold_slack=_NOVELTY_THRESHOLD_SLACK
        )

    def _last_layer(self) -> Floats:
        width = len(self.summary)
        return (self.codes[..., :width] * self.scales[:width]).reshape(-1, width)

    def _sums(self, segments: Segments) -> Floats:
        """Each segment's tokens, weighted by the pixels that it has in their patches."""
        pixels = segments.members.astype(np.float32) @ segments.count_cells(self.codes.shape[:2])
        return np.ascontiguousarray(pixels) @ self._last_layer()
