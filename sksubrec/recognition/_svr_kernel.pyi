import numpy as np
from numpy.typing import NDArray

def descend(
    gram: NDArray[np.float32],
    residuals: NDArray[np.float32],
    bounds: NDArray[np.float32],
    order: NDArray[np.intp],
    epsilon: float,
    least_move: float,
    duals: NDArray[np.float32],
) -> float: ...
