"""One photo's codes for all its cues."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats, unit_rows
from sksubrec._core.novelty import Descriptor, NoveltyFeatures
from sksubrec._core.records import Encoding
from sksubrec._core.segments import Segments
from sksubrec.features._cues import Codebook, Cue, CueCodes, Grids, code_cue, describe_cue
from sksubrec.features._pooling import count_atoms
from sksubrec.features._residuals import mirror_residuals, pool_residuals
from sksubrec.features._structure import measure_structure

_WHOLE_FRAME = Segments(np.zeros((1, 1), np.uint16), np.ones((1, 1), bool), (1, 1))
_RESIDUAL_WEIGHT = 0.7
_TEMPLATE_SIDE = 4


@dataclass(frozen=True, eq=False)
class PyramidEncoding(Encoding):
    """Sparse codes on grids, pooled on demand, and the photo's pooled residuals as int8."""

    cues: list[CueCodes]
    residuals: list[NDArray[np.int8]]
    structure: Floats

    def pool(self, segments: Segments) -> list[Floats]:
        return [cue.pool(segments) for cue in self.cues]

    def pool_photo(self) -> list[Floats]:
        return self.pool(_WHOLE_FRAME) + [
            unit_rows(vector[None].astype(np.float32), _RESIDUAL_WEIGHT**0.5)
            for vector in self.residuals
        ]

    def histograms(self, segments: Segments) -> Floats:
        return count_atoms(self.cues[0].grids, self.cues[0].n_atoms, segments)

    def extract_novelty_features(self, mask: Segments | None) -> NoveltyFeatures:
        sift = replace(self.cues[0], levels=(_TEMPLATE_SIDE,), soft_cells=True)
        cells = sift.pool(_WHOLE_FRAME if mask is None else mask).reshape(sift.n_atoms, -1)
        # Any two textured regions share most atoms. Only their arrangement identifies a class.
        template = unit_rows((cells - cells.mean(axis=1, keepdims=True)).reshape(1, -1))[0]
        histograms = [
            unit_rows(np.sqrt(count_atoms(cue.grids, cue.n_atoms, _WHOLE_FRAME)))[0]
            # Plain colors, the last descriptor type, change too much with the lighting.
            for cue in self.cues[:2]
        ]
        descriptors = {
            "object": [Descriptor(template, 1.0)],
            "image": [Descriptor(histogram, 1.0) for histogram in histograms],
        }
        return NoveltyFeatures(descriptors, self.structure)


def encode(
    pixels: NDArray[np.uint8], cues: dict[str, Cue], codebooks: dict[str, Codebook]
) -> PyramidEncoding:
    """Describe and code an RGB photo at its working size."""
    codes, residuals = [], []
    for name, cue in cues.items():
        codebook = codebooks[name]
        grids = describe_cue(cue, codebook, pixels)
        codes.append(code_cue(cue, codebook, grids))
        if cue.residuals:
            residuals.append(_residuals(cue, codebook, grids))
    return PyramidEncoding(codes, residuals, measure_structure(pixels))


def _residuals(cue: Cue, codebook: Codebook, grids: Grids) -> NDArray[np.int8]:
    atoms = codebook["residual_atoms"]
    positions = np.concatenate([at for at, _ in grids])
    leading = np.concatenate([each[:, : atoms.shape[1]] for _, each in grids])
    vector = pool_residuals(positions, unit_rows(leading), atoms)
    if cue.mirror_weight:
        vector += cue.mirror_weight * (
            mirror_residuals(vector, codebook["residual_mirror"]) - vector
        )
    return np.rint(vector * (127 / (np.abs(vector).max() + 1e-9))).astype(np.int8)
