import numpy as np
from numpy.typing import NDArray

CELL: int

def halve(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]: ...
def enlarge(field: NDArray[np.uint8], height: int, width: int) -> NDArray[np.uint8]: ...
def blur(field: NDArray[np.uint8], taps: NDArray[np.uint8]) -> NDArray[np.uint8]: ...
def colour_odds(
    pixels: NDArray[np.uint8],
    field: NDArray[np.uint8],
    prior: NDArray[np.uint8],
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    spacing: int,
) -> NDArray[np.float32]: ...
