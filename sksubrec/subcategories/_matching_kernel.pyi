import numpy as np
from numpy.typing import NDArray

MAX_PARTS: int
MAX_REGIONS: int

def match_pairs(
    parents: NDArray[np.int32],
    placements: NDArray[np.float32],
    similarities: NDArray[np.float32],
    part_parents: NDArray[np.int32],
    part_placements: NDArray[np.float32],
    part_weights: NDArray[np.float32],
    patterns: NDArray[np.intp],
    roots: NDArray[np.intp],
) -> tuple[NDArray[np.float32], NDArray[np.int32]]: ...
