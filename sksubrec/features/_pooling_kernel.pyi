import numpy as np
from numpy.typing import NDArray

def pool_codes(
    atoms: NDArray[np.uint16],
    weights: NDArray[np.uint8],
    shapes: NDArray[np.intp],
    rows: NDArray[np.float32],
    columns: NDArray[np.float32],
    superpixels: NDArray[np.uint16],
    members: NDArray[np.uint8],
    boxes: NDArray[np.int32],
    sides: NDArray[np.intc],
    margin: float,
    soft: bool,
    mirror_weight: float,
    pooled: NDArray[np.float32],
) -> None: ...
def count_codes(
    atoms: NDArray[np.uint16],
    weights: NDArray[np.uint8],
    labels: NDArray[np.uint16],
    members: NDArray[np.float32],
    counts: NDArray[np.float32],
) -> None: ...
