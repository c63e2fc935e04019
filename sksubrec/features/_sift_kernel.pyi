import numpy as np
from numpy.typing import NDArray

def describe_grid(
    image: NDArray[np.float32],
    top: int,
    left: int,
    step: int,
    cell_size: int,
    window: NDArray[np.float32],
    contrast_threshold: float,
    root: bool,
    descriptors: NDArray[np.float32],
) -> None: ...
