import numpy as np
from numpy.typing import NDArray

def assign_softly(
    descriptors: NDArray[np.float32],
    codebook: NDArray[np.float32],
    squared_norms: NDArray[np.float32],
    beta: float,
    atoms: NDArray[np.uint16],
    weights: NDArray[np.float32],
) -> None: ...
