"""Checks of estimators' parameters, beyond what scikit-learn's ``check_scalar`` does."""

from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar


def check_option(value: Any, name: str, options: tuple[str, ...]) -> None:
    """Refuse a parameter that is none of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_number(value: Any, name: str, *, zero: bool, at_most: float | None = None) -> None:
    """Refuse what is not a finite, positive number, or with `zero` a non-negative one."""
    closed = ["neither", "left", "right", "both"][zero + 2 * (at_most is not None)]
    check_scalar(value, name, Real, min_val=0, max_val=at_most, include_boundaries=closed)
    if not isfinite(value):
        raise ValueError(f"{name} must be finite; got {value}.")


def check_flags(estimator: object, *names: str) -> None:
    """Refuse switches that are not True or False, as the string "no" would count as True."""
    for name in names:
        check_scalar(getattr(estimator, name), name, (bool, np.bool_))
