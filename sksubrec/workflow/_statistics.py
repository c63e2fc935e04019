"""The figures of a report, from plain arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

_N_BINS = 15
_QUANTILE = 0.975


class Estimate(NamedTuple):
    """A figure between 0 and 1, with its 95% confidence interval."""

    value: float
    low: float
    high: float


def share_estimate(hits: NDArray[np.bool_], groups: ArrayLike | None = None) -> Estimate:
    """Return the fraction of True, with Wilson's interval for the effective sample size.

    That size is Korn and Graubard's: the number of samples divided by the design effect of
    `groups`, and adjusted for the degrees of freedom. It is at least the size for groups whose
    members are perfectly correlated, which also applies if all hits are equal.
    """
    values = hits.astype(np.float64)
    fraction, (variance, group_sizes) = float(values.mean()), _estimate_variance(values, groups)
    size = len(values) ** 2 / np.sum(group_sizes**2)
    if variance > 0:
        quantiles = stats.t.ppf(_QUANTILE, [len(values) - 1, len(group_sizes) - 1])
        ratio = stats.sem(values) ** 2 / variance * (quantiles[0] / quantiles[1]) ** 2
        size = max(size, len(values) * ratio)
    weight = stats.norm.ppf(_QUANTILE) ** 2 / size
    center = (fraction + weight / 2) / (1 + weight)
    radius = np.sqrt(weight * fraction * (1 - fraction) + weight**2 / 4) / (1 + weight)
    low, high = np.clip([center - radius, center + radius], [0, fraction], [fraction, 1]).tolist()
    return Estimate(fraction, low, high)


def mean_estimate(values: ArrayLike, groups: ArrayLike | None = None) -> Estimate:
    """Return the mean of values from 0 to 1, with Student's interval over the `groups`."""
    values = np.asarray(values, np.float64)
    mean, (variance, group_sizes) = float(values.mean()), _estimate_variance(values, groups)
    if len(group_sizes) == 1:
        return Estimate(mean, 0.0, 1.0)
    radius = float(stats.t.ppf(_QUANTILE, len(group_sizes) - 1) * np.sqrt(variance))
    return Estimate(mean, max(mean - radius, 0.0), min(mean + radius, 1.0))


def _estimate_variance(
    values: NDArray[np.float64], groups: ArrayLike | None
) -> tuple[float, NDArray[np.intp]]:
    """Return the cluster-robust variance of the mean, or 0 for one group, and the group sizes.

    The variance is at least that of independent samples.
    """
    groups = np.arange(len(values)) if groups is None else groups
    _, group_ids, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        return 0.0, sizes
    residuals = np.bincount(group_ids, values - values.mean()) / len(values)
    variance = len(sizes) / (len(sizes) - 1) * np.sum(residuals**2)
    return float(max(variance, values.var(ddof=1) / len(values))), sizes


def calibration_error(scores: ArrayLike, correct: ArrayLike) -> float:
    """The mean gap between score and accuracy, over bins of scores of equal width."""
    scores = np.asarray(scores, np.float64)
    bins = np.minimum(scores * _N_BINS, _N_BINS - 1).astype(np.intp)
    return float(np.abs(np.bincount(bins, scores - np.asarray(correct))).sum() / len(scores))


def confusion_counts(truth: NDArray[np.bool_], predicted: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Photos by true and predicted class, with a last row and column for "nothing".

    A class that was missed counts against each that was wrongly found in the same photo. With one
    label a photo, that is the usual confusion matrix.
    """
    missed, invented = (
        np.column_stack([wrong, ~wrong.any(axis=1)]).astype(np.float64)
        for wrong in (truth & ~predicted, predicted & ~truth)
    )
    counts = (missed.T @ invented).astype(np.intp)
    empty = ~(truth | predicted).any(axis=1)
    np.fill_diagonal(counts, [*(truth & predicted).sum(axis=0), empty.sum()])
    return counts
