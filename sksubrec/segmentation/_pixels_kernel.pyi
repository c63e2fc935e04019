import numpy as np
from numpy.typing import NDArray

def to_lab(pixels: NDArray[np.uint8]) -> NDArray[np.float32]: ...
def cluster_pixels(
    lab: NDArray[np.float32], n_down: int, n_across: int, spatial: float, n_iter: int
) -> NDArray[np.int32]: ...
def connect_clusters(
    lab: NDArray[np.float32], clusters: NDArray[np.int32], min_area: int
) -> NDArray[np.int32]: ...
def measure_regions(
    lab: NDArray[np.float32], labels: NDArray[np.int32], n_regions: int
) -> tuple[NDArray[np.float32], NDArray[np.float32]]: ...
def measure_boundaries(
    lab: NDArray[np.float32],
    gradient: NDArray[np.float32],
    labels: NDArray[np.int32],
    n_regions: int,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]: ...
