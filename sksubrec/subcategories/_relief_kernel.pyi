import numpy as np
from numpy.typing import NDArray

def manhattan(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]: ...
def sum_gaps(
    first: NDArray[np.float32], second: NDArray[np.float32], shares: NDArray[np.float32]
) -> NDArray[np.float64]: ...
