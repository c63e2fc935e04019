import numpy as np
from numpy.typing import NDArray

def sum_groups(
    values: NDArray[np.float32], groups: NDArray[np.int32], n_groups: int
) -> NDArray[np.float32]: ...
def agglomerate(
    edges: NDArray[np.int32],
    strengths: NDArray[np.float32],
    lengths: NDArray[np.float32],
    areas: NDArray[np.float32],
    n_groups: int,
    size_power: float,
) -> NDArray[np.int32]: ...
def geodesic_distances(
    edges: NDArray[np.int32], costs: NDArray[np.float32], sources: NDArray[np.bool_]
) -> NDArray[np.float32]: ...
def largest_components(
    edges: NDArray[np.int32], areas: NDArray[np.float32], members: NDArray[np.bool_]
) -> NDArray[np.bool_]: ...
def member_maxima(
    members: NDArray[np.float32], values: NDArray[np.float32]
) -> NDArray[np.float32]: ...
