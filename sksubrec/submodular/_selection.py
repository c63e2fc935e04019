"""Facility location with opening costs and a reward for class purity."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sksubrec.submodular._greedy_kernel import maximize
from sksubrec.submodular._objective_kernel import (
    Agreement,
    ClassNumberEntropy,
    Coverage,
    Profit,
    SetFunction,
)

# Terms below this size can be added up without overflow.
_LARGEST = 1e300


def select_facilities(
    similarity: ArrayLike,
    max_selected: int,
    facility_cost: ArrayLike = 0.0,
    *,
    client_weights: ArrayLike | None = None,
    entropy_weight: float = 0.0,
    agrees: ArrayLike | None = None,
    class_numbers: ArrayLike | None = None,
    lazy: bool = True,
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Greedily open the few facilities that serve all clients best.

    The objective, over sets ``A`` of facilities, is::

        sum_i client_weights[i] * max_{j in A} similarity[i, j]
            - sum_{j in A} facility_cost[j] + entropy_weight * E(A)

    Each round opens the facility that raises it most; of equal gains, the lowest index wins. The
    first round always opens one, even at a loss. Later rounds stop when no gain is positive.

    Parameters
    ----------
    similarity : array-like of shape (n_clients, n_facilities)
        How well each facility serves each client. A client that nothing serves is worth 0, so
        negative values are refused: pass ``d.max() - d`` for distances ``d``. C-ordered float32
        and float64 arrays are read in place; anything else is copied.
    max_selected : int
        The most facilities to open (K in the paper). At least 1.
    facility_cost : float or array-like of shape (n_facilities,), default=0.0
        The price of opening a facility (delta). A negative price is a reward.
    client_weights : array-like of shape (n_clients,), default=None
        How much each client counts. Not negative; all 1 by default.
    entropy_weight : float, default=0.0
        The weight of ``E`` (lambda). Not negative. Needs `agrees` or `class_numbers`.
    agrees : array-like of bool of shape (n_facilities,), default=None
        Which facilities are of the wanted class. ``E(A)`` is then the logarithm of one plus the
        number in ``A`` that agree, which is submodular.
    class_numbers : array-like of shape (n_facilities,), default=None
        A positive class number for each facility. ``E(A)`` is then the paper's equations 5 and 6:
        the entropy of ``class_numbers[A] / sum(class_numbers[A])``. It changes when classes are
        renumbered and is not submodular, so it always runs under plain greedy.
    lazy : bool, default=True
        Whether to skip facilities whose gain is known to be too small. The result is identical.

    Returns
    -------
    indices : ndarray of shape (n_selected,), dtype intp
        Distinct facilities, in the order of opening.
    gains : ndarray of shape (n_selected,), dtype float64
        What each added to the objective, net of its cost.

    Notes
    -----
    With no costs and no `class_numbers` the objective is monotone and submodular, and the result
    is worth at least 1 - 1/e of the best set of its size. Otherwise there is no such guarantee.

    A plain round takes O(n_clients * n_facilities) time. A lazy round takes O(n_facilities) for
    each client that the last pick won over, and O(n_clients) for each facility that ties for best.

    Examples
    --------
    >>> from sksubrec.submodular import select_facilities
    >>> similarity = [[4, 3, 0], [3, 4, 0], [0, 0, 4]]
    >>> select_facilities(similarity, 3, facility_cost=2)
    (array([0, 2]), array([5., 2.]))
    """
    matrix = _check_similarity(similarity)
    n_clients, n_facilities = matrix.shape
    if not isinstance(max_selected, int | Integral) or max_selected < 1:
        raise ValueError(f"max_selected must be an integer of at least 1; got {max_selected!r}.")
    if np.ndim(facility_cost) == 0:
        facility_cost = np.full(n_facilities, facility_cost)
    costs = _check_vector(facility_cost, "facility_cost", n_facilities, "facility")
    if client_weights is None:
        weights = np.ones(n_clients)
    else:
        weights = _check_vector(client_weights, "client_weights", n_clients, "client")
        if weights.min() < 0:
            raise ValueError(f"client_weights must not be negative; got {weights.min()}.")
    purity = _purity_term(entropy_weight, agrees, class_numbers, n_facilities)

    coverage = Coverage(matrix, weights)
    # A bad entry spoils its column's sum, which saves a pass over the matrix to look for one.
    if not coverage.first_gains.max() < _LARGEST:
        raise ValueError(f"similarity {_describe_fault(matrix)}.")
    return maximize(
        Profit(coverage, costs, purity, entropy_weight),
        n_facilities,
        min(max_selected, n_facilities),
        lazy and class_numbers is None,
    )


def _check_similarity(similarity: ArrayLike) -> NDArray[np.floating]:
    matrix = np.asarray(similarity)
    if matrix.ndim != 2 or matrix.size == 0 or matrix.dtype.kind not in "biuf":
        raise ValueError(
            "similarity must be a dense, real matrix of at least one client by one facility; "
            f"got shape {matrix.shape} and dtype {matrix.dtype}."
        )
    return np.ascontiguousarray(matrix, np.float32 if matrix.dtype == np.float32 else np.float64)


def _describe_fault(matrix: NDArray[np.floating]) -> str:
    if not np.isfinite(matrix).all():
        return "must be finite, but holds NaN or infinity"
    if matrix.min() < 0:
        return f"must not be negative, but holds {matrix.min()}. Subtract its minimum"
    return "is too large to add up. Scale it or client_weights down"


def _check_vector(values: ArrayLike, name: str, length: int, owner: str) -> NDArray[np.float64]:
    vector = np.asarray(values, dtype=np.float64, order="C")
    if vector.shape != (length,):
        raise ValueError(
            f"{name} must have one value for each {owner}, {length} in all; "
            f"got shape {vector.shape}."
        )
    if not np.abs(vector).max() < _LARGEST:
        raise ValueError(f"{name} must be finite and smaller than {_LARGEST}.")
    return vector


def _purity_term(
    weight: float, agrees: ArrayLike | None, class_numbers: ArrayLike | None, n_facilities: int
) -> SetFunction:
    if not 0 <= float(weight) < _LARGEST:
        raise ValueError(f"entropy_weight must be finite and not negative; got {weight!r}.")
    if agrees is not None and class_numbers is not None:
        raise ValueError("agrees and class_numbers define different entropy terms. Pass only one.")
    if agrees is not None:
        flags = _check_vector(agrees, "agrees", n_facilities, "facility")
        if (flags != (flags > 0)).any():
            raise ValueError("agrees must hold only True and False.")
        return Agreement(flags.astype(np.uint8))
    if class_numbers is not None:
        numbers = _check_vector(class_numbers, "class_numbers", n_facilities, "facility")
        if numbers.min() <= 0:
            raise ValueError(f"class_numbers must be positive; got {numbers.min()}. Count from 1.")
        return ClassNumberEntropy(numbers)
    if weight:
        raise ValueError("entropy_weight has no effect without agrees or class_numbers. Pass one.")
    return SetFunction()
