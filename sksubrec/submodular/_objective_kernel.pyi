import numpy as np
from numpy.typing import NDArray

class SetFunction: ...

class Agreement(SetFunction):
    def __init__(self, agrees: NDArray[np.uint8]) -> None: ...

class ClassNumberEntropy(SetFunction):
    def __init__(self, numbers: NDArray[np.float64]) -> None: ...

class Coverage(SetFunction):
    first_gains: NDArray[np.float64]
    def __init__(self, similarity: NDArray[np.floating], weights: NDArray[np.float64]) -> None: ...

class Profit(SetFunction):
    def __init__(
        self,
        coverage: SetFunction,
        costs: NDArray[np.float64],
        purity: SetFunction,
        purity_weight: float,
    ) -> None: ...
