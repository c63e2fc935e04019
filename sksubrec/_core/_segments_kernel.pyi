import numpy as np
from numpy.typing import NDArray

def segment_boxes(
    superpixels: NDArray[np.uint16], members: NDArray[np.uint8]
) -> NDArray[np.int32]: ...
