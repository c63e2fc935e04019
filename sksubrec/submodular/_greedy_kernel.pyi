import numpy as np
from numpy.typing import NDArray

from sksubrec.submodular._objective_kernel import SetFunction

def maximize(
    objective: SetFunction, n_items: int, n_rounds: int, lazy: bool
) -> tuple[NDArray[np.intp], NDArray[np.float64]]: ...
