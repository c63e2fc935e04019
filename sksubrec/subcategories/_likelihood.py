"""From the scores of a photo's best matches to the posteriors of the subcategories.

A photo's scores rise and fall together with its clutter, its sharpness and the quality of its
tree. Those common swings show as the leading axes of the scores' variation within classes, and are
shrunk first. What is left of subcategory i's score is taken to be Gaussian, around ``means[i]``
with deviation ``scales[i]`` in photos without it, and `separation` deviations higher in photos
with it. Bayes' rule gives the posterior.

The prior is the subcategory's frequency if the classes that have it are together as likely as those
that lack it. Its plain frequency would fall with every class that is added, and push all posteriors
towards 0.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.utils.extmath import randomized_svd

from sksubrec._core.arrays import Floats

Likelihood = dict[str, NDArray[np.float64]]

_N_SWINGS = 128
# An axis of variance v is scaled by (1 + v / _SWING_VARIANCE) ** -_SWING_POWER.
_SWING_VARIANCE = 2.0
_SWING_POWER = 0.7
_LEAST_SPREAD = 1e-3
_LEAST_SEPARATION = 2.0
# How many photos' worth of the overall spread a subcategory's own estimate starts from.
_PRIOR_PHOTOS = 2


def learn_likelihood(
    scores: Floats, present: NDArray[np.bool_], classes: NDArray[np.intp]
) -> tuple[Likelihood, NDArray[np.float64]]:
    """The likelihoods and the priors, from held-out `scores` (n_photos, n_subcategories)."""
    model = {
        "centres": scores.mean(axis=0, dtype=np.float64),
        "spreads": scores.std(axis=0, dtype=np.float64) + _LEAST_SPREAD,
    }
    deviations = (scores - model["centres"]) / model["spreads"]
    by_class = np.unique(classes)[:, None] == classes
    for rows in by_class:
        deviations[rows] -= deviations[rows].mean(axis=0)
    _, lengths, axes = randomized_svd(deviations, min(_N_SWINGS, *scores.shape), random_state=0)
    model["swings"] = np.ascontiguousarray(axes)
    model["shrinkage"] = 1 - (1 + lengths**2 / len(scores) / _SWING_VARIANCE) ** -_SWING_POWER

    steady = np.array([_steady(row, model) for row in scores])
    n_absent = (~present).sum(axis=0) + _PRIOR_PHOTOS
    model["means"] = (steady * ~present).sum(axis=0) / n_absent
    squares = ((steady - model["means"]) ** 2 * ~present).sum(axis=0)
    variances = (squares + _PRIOR_PHOTOS * steady.var(axis=0)) / n_absent
    model["scales"] = np.sqrt(variances) + _LEAST_SPREAD
    # Few photos give a poor estimate of one subcategory's separation, so all share one.
    raised = _standardize(steady, model)[present & (present.mean(axis=0) <= 0.5)]
    separation = max(_LEAST_SEPARATION, raised.sum() / max(len(raised), 1))
    model["separation"] = np.array(separation)
    # Now the photos with it tell the mean too. They are all there is for a part that all share.
    model["means"] = steady.mean(axis=0) - separation * model["scales"] * present.mean(axis=0)
    eligible = sum(present[rows].any(axis=0) * rows.sum() for rows in by_class)
    frequencies = (present.sum(axis=0) + 1) / (eligible + 2)
    return model, np.where(eligible < len(present), frequencies / 2, frequencies)


def posteriors(
    scores: Floats, model: Likelihood, priors: NDArray[np.float64], temperature: float
) -> Floats:
    """The probability that one photo holds each subcategory, with tempered log-odds."""
    separation = model["separation"]
    log_ratios = separation * (_standardize(_steady(scores, model), model) - separation / 2)
    return expit((log_ratios + logit(priors)) / temperature).astype(np.float32)


def _steady(scores: Floats, model: Likelihood) -> NDArray[np.float64]:
    deviations = (scores - model["centres"]) / model["spreads"]
    return deviations - (model["shrinkage"] * (model["swings"] @ deviations)) @ model["swings"]


def _standardize(steady: NDArray[np.float64], model: Likelihood) -> NDArray[np.float64]:
    return (steady - model["means"]) / model["scales"]
