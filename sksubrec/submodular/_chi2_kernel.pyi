import numpy as np
from numpy.typing import NDArray

def chi2_distances(
    histograms: NDArray[np.float32], bins: NDArray[np.intp]
) -> NDArray[np.float32]: ...
