"""Turn several sources of class scores into one calibrated probability.

The logits are ``scores @ mixture + offsets``, fitted by maximum likelihood on held-out scores. With
one label a photo, the classes compete in a softmax and share the weight of each source. With
presence/absence labels, each class is a logistic regression of its own.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, logit

from sksubrec._core.arrays import Doubles
from sksubrec._core.labels import Labels

# Standard deviations of the Gaussian priors, which decide when photos are few. The first is
# relative to the largest expected weight.
_MIXTURE_SPREAD = 0.5
_OFFSET_SPREAD = 0.7
# How much of a class's excess share of the photos shows in its scores on new ones.
_LEAN = 0.75
# The log-odds that a unit of score is expected to be worth, for presence against absence.
_PRESENCE_SCALE = 12
# The logit of a class that the training photos always or never hold.
_CERTAIN = 30.0


def mix_classes(
    scores: NDArray[np.floating], labels: Labels, weights: Doubles, trust: Doubles
) -> tuple[Doubles, Doubles]:
    """The mixture (n_sources,) and offsets (n_classes,) for one label a photo.

    `scores` is as in `fit_mixture`, and `trust` gives each source's share before any training.
    """
    # More classes share the scores more thinly, so their logits need a larger factor.
    mixture = trust * (4 + 8 * np.log(len(labels.classes)))
    counts = labels.present.sum(axis=0)
    # A ridge that interpolates its photos all but ignores their weights, and leans towards the
    # classes that have most. The offsets start out by leaning back.
    excess = counts / counts.sum() - weights @ labels.present / weights.sum()
    offsets = np.where(counts > 0, -_LEAN * mixture.sum() * excess, -_CERTAIN)
    # A class's only photo, when held out, says nothing of how that class will be recognised.
    known = counts > 1
    if known.sum() > 1:
        rows = known[labels.numbers]
        cells = np.ix_(rows, known)
        mixture, offsets[known] = fit_mixture(
            scores[cells], labels.indicators()[cells], weights[rows], mixture, offsets[known]
        )
    return mixture, offsets


def mix_presence(
    scores: NDArray[np.floating], labels: Labels, weights: Doubles, trust: Doubles
) -> tuple[Doubles, Doubles]:
    """The mixture (n_sources, n_classes) and offsets (n_classes,) for presence/absence labels."""
    fits = [
        _mix_one_class(scores[:, column], present, weights, _PRESENCE_SCALE * trust)
        for column, present in enumerate(labels.present.T)
    ]
    mixtures, offsets = map(np.array, zip(*fits, strict=True))
    return mixtures.T, offsets


def _mix_one_class(
    scores: NDArray[np.floating], present: NDArray[np.bool_], weights: Doubles, prior: Doubles
) -> tuple[Doubles, float]:
    if present.all() or not present.any():
        return 0 * prior, _CERTAIN if present.all() else -_CERTAIN
    centre = np.average(scores, axis=0, weights=weights)
    odds = logit(np.average(present, weights=weights))
    if not is_learnable(present):
        return prior, odds - centre @ prior
    # A logistic regression is a softmax of two classes, of which one always scores 0.
    mixture, offsets = fit_mixture(
        np.stack([0 * scores, scores - centre], axis=1),
        np.column_stack([~present, present]).astype(np.float64),
        weights,
        prior,
        np.array([0, odds]),
    )
    return mixture, offsets[1] - offsets[0] - centre @ mixture


def is_learnable(present: NDArray[np.bool_]) -> bool:
    """A lone photo on either side, when held out, says nothing of how others will be scored."""
    return bool(min(present.sum(), (~present).sum()) >= 2)


def fit_mixture(
    scores: NDArray[np.floating],
    indicators: NDArray[np.floating],
    weights: NDArray[np.floating],
    prior: NDArray[np.floating],
    prior_offsets: NDArray[np.floating] | float = 0.0,
) -> tuple[Doubles, Doubles]:
    """Learn how much to trust each source.

    Parameters
    ----------
    scores : ndarray of shape (n_samples, n_classes, n_sources)
        From models that never saw the photo that they score.
    indicators : ndarray of shape (n_samples, n_classes)
        The true classes.
    weights : ndarray of shape (n_samples,)
    prior : ndarray of shape (n_sources,)
        The mixture to expect.
    prior_offsets : ndarray of shape (n_classes,) or float, default=0.0
        The offsets to expect.

    Returns
    -------
    mixture : ndarray of shape (n_sources,)
        Not negative.
    offsets : ndarray of shape (n_classes,)
    """
    _, n_classes, n_sources = scores.shape
    flat = scores.reshape(-1, n_sources).astype(np.float64)
    # By the rule of succession, n photos without an error still leave a chance of about 1 / n.
    doubt = 1 / (np.count_nonzero(weights) + 2)
    targets = (1 - doubt) * indicators.astype(np.float64) + doubt / n_classes
    centre = np.r_[prior, np.broadcast_to(prior_offsets, n_classes)]
    spread = np.repeat([_MIXTURE_SPREAD * prior.max(), _OFFSET_SPREAD], [n_sources, n_classes])

    def loss(deviations: Doubles) -> tuple[float, Doubles]:
        mixture, offsets = np.split(centre + spread * deviations, [n_sources])
        logs = log_softmax((flat @ mixture).reshape(-1, n_classes) + offsets, axis=1)
        errors = weights[:, None] * (np.exp(logs) - targets)
        value = deviations @ deviations / 2 - weights @ (targets * logs).sum(axis=1)
        return value, deviations + spread * np.r_[errors.ravel() @ flat, errors.sum(axis=0)]

    bounds = [(-mean / spread[0], None) for mean in prior] + [(None, None)] * n_classes
    best = minimize(loss, np.zeros(len(centre)), jac=True, method="L-BFGS-B", bounds=bounds).x
    mixture, offsets = np.split(centre + spread * best, [n_sources])
    return mixture, offsets
