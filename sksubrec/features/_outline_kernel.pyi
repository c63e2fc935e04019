import numpy as np
from numpy.typing import NDArray

def outline_histograms(
    superpixels: NDArray[np.uint16],
    members: NDArray[np.uint8],
    boxes: NDArray[np.int32],
    side: int,
    histograms: NDArray[np.float32],
) -> None: ...
