"""From each class's own log-odds to a decision on its presence, learned from held-out ones."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import precision_recall_curve

from sksubrec._core.arrays import Doubles
from sksubrec.recognition._mixing import is_learnable

# The standard deviation of the prior on what one class, when certain, adds to another's log-odds.
_CONTEXT_SPREAD = 2.0


def fit_context(logits: Doubles, present: NDArray[np.bool_], weights: Doubles) -> Doubles:
    """Learn which classes come together, and which are taken for each other.

    Returns a matrix (n_classes + 1, n_classes) for `add_context`: what each class's probability
    adds to the log-odds of each other class, and a last row of offsets.
    """
    n_classes = logits.shape[1]
    cues = np.column_stack([expit(logits), np.ones(len(logits))])
    learnable = np.array([is_learnable(column) for column in present.T])
    spread = _CONTEXT_SPREAD * np.outer(np.r_[learnable, True], learnable)
    spread[range(n_classes), range(n_classes)] = 0

    def loss(deviations: Doubles) -> tuple[float, Doubles]:
        moved = logits + cues @ (spread * deviations.reshape(spread.shape))
        value = weights @ (np.logaddexp(0, moved) - present * moved).sum(axis=1)
        slopes = spread * (cues.T @ (weights[:, None] * (expit(moved) - present)))
        return value + deviations @ deviations / 2, deviations + slopes.ravel()

    best = minimize(loss, np.zeros(spread.size), jac=True, method="L-BFGS-B").x
    return spread * best.reshape(spread.shape)


def add_context(logits: Doubles, context: Doubles) -> Doubles:
    """Move the log-odds (..., n_classes) of each class by the probabilities of the others."""
    return logits + expit(logits) @ context[:-1] + context[-1]


def choose_threshold(logits: Doubles, present: NDArray[np.bool_], weights: Doubles) -> float:
    """The probability above which to predict one class, for the best F1."""
    if not is_learnable(present):
        return 0.5
    # Calibrated probabilities give their best F1 when cut at half of it. That cut is steadier than
    # the one which happens to be best on a few photos.
    precision, recall, _ = precision_recall_curve(present, logits, sample_weight=weights)
    threshold = np.max(precision * recall / np.maximum(precision + recall, 1e-12))
    # For a class that cannot be told, the best F1 comes of predicting it everywhere. The floor asks
    # for a probability well above the class's frequency.
    return max(threshold, min(0.5, np.average(present, weights=weights) ** 0.5))
