import numpy as np
from numpy.typing import NDArray

def solve_lassos(
    correlations: NDArray[np.float32],
    gram: NDArray[np.float32],
    penalty: float,
    atoms: NDArray[np.uint16],
    weights: NDArray[np.float32],
) -> int: ...
