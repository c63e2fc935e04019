"""What each region of a tree looks like: local codes pooled in its own box, and its outline."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec._core.segments import Segments
from sksubrec.features._cues import COLOR_PATCHES, Codebook, Cue, code_cue, describe_cue, sift_cue
from sksubrec.features._outline import describe_outlines

_MIRROR_WEIGHT = 0.25
_OUTLINE_LENGTH = 0.6


def region_cues(n_atoms: int) -> list[Cue]:
    """SIFT over `n_atoms`, and coloured texture over half as many."""
    cues = [
        sift_cue(6, (16, 24), whitened=True, n_atoms=n_atoms, levels=(1, 4)),
        replace(COLOR_PATCHES, n_atoms=n_atoms // 2, levels=(1, 2), n_neighbors=5),
    ]
    return [replace(cue, mirror_weight=_MIRROR_WEIGHT) for cue in cues]


def pool_regions(
    pixels: NDArray[np.uint8], regions: Segments, cues: list[Cue], codebooks: list[Codebook]
) -> Floats:
    """Each cue's pyramid and then the outline, side by side: (n_regions, n_features)."""
    blocks = [
        code_cue(cue, codebook, describe_cue(cue, codebook, pixels)).pool(regions)
        for cue, codebook in zip(cues, codebooks, strict=True)
    ]
    return np.hstack([*blocks, _OUTLINE_LENGTH * describe_outlines(regions)])
