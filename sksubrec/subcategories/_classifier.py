"""The classifier that learns how relevant each feature is to each class."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from sksubrec._core.arrays import Floats, row_keys
from sksubrec._core.labels import check_weights
from sksubrec._core.parameters import check_flags, check_number, check_option
from sksubrec._core.public import public
from sksubrec._core.step import Step
from sksubrec.subcategories._relief import Points, best_weights, learn_relevances
from sksubrec.subcategories._rules import RULES, NeighborRule, Rule, thin

_N_FOLDS = 3
_HELD_OUT_A_FOLD = 500
# Far beyond the training samples, and far below where sums overflow single precision.
_FARTHEST = 1e15
# An outlier lies this many times the spread of the middle nine tenths beyond them.
_FENCE = 2
_STANDARD_ERRORS = 2.5


@public
class RelevanceClassifier(ClassifierMixin, Step):
    """Learn how relevant each feature is to each class, and classify by those relevances.

    A class's relevances w weigh the distance ``w @ abs(x - x')``. They are learned by
    expectation-maximisation, so that its samples lie nearer to each other than to the rest
    (Todorovic and Ahuja, 2008). A feature that all classes share, or that is noise, gets little
    weight. It takes any dense matrix.

    Parameters
    ----------
    rule : {"neighbor", "linear"}, default="neighbor"
        "neighbor" picks the class with the nearest training sample, each class measuring with its
        own relevances, relative to the mean distance to all classes' samples. "linear" picks the
        largest ``w @ x``. That is the published rule, and is wrong wherever a low value marks a
        class, since such a feature is relevant too.
    kernel_width : float, default=1.0
        How far beyond the nearest neighbours the E-step looks (sigma), in standard deviations of
        a sample's distances to the other classes. When wide, every start gives the same result.
    scale : bool, default=True
        Bring each feature's training range to 0..1, once far outliers are clipped. Turn it off if
        the features share a unit.
    init : array-like of shape (n_features,) or (n_classes, n_features), default=None
        Non-negative relevances to start from. By default they are equal.
    max_iter : int, default=100
        The most rounds for a class. With 0 the relevances stay as they start.
    tol : float, default=1e-3
        Stop when a round moves the relevances by no more than this distance.
    max_samples : int, default=500
        A class learns from at most this many of its samples and as many of the others, which
        bounds the time of a round. Prediction uses all samples.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    relevances_ : ndarray of shape (n_classes, n_features), dtype float32
        Non-negative, and each row of unit length. They apply to the scaled features. They are left
        equal if learning them makes held-out samples clearly worse.
    n_iter_ : ndarray of shape (n_classes,)
        The rounds that each class took.
    samples_ : ndarray of shape (n_distinct_samples, n_features), dtype float32
        The training samples, as ``(X - offsets_) / ranges_``.
    sample_classes_ : ndarray of shape (n_distinct_samples,)
        The index in `classes_` of each.
    sample_weights_ : ndarray of shape (n_distinct_samples,)
        The summed weight of each one's copies, which settles ties between classes.
    bounds_ : ndarray of shape (2, n_features) or (2, 1)
        Features are first clipped to these. They are infinite where there were no far outliers.
    offsets_, ranges_ : ndarray of shape (n_features,)
    sharpness_ : float
        The factor from scores to logits, fitted on held-out samples.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if X had names for its columns.

    Examples
    --------
    >>> from sksubrec import RelevanceClassifier
    >>> X = [[0.0, 0.1], [0.1, 0.9], [0.0, 0.5], [1.0, 0.1], [0.9, 0.9], [1.0, 0.5]]
    >>> model = RelevanceClassifier().fit(X, ["a", "a", "a", "b", "b", "b"])
    >>> model.relevances_.tolist()
    [[1.0, 0.0], [1.0, 0.0]]
    >>> model.predict([[0.8, 0.2]]).tolist()
    ['b']
    """

    def __init__(
        self,
        rule: Literal["neighbor", "linear"] = "neighbor",
        *,
        kernel_width: float = 1.0,
        scale: bool = True,
        init: ArrayLike | None = None,
        max_iter: int = 100,
        tol: float = 1e-3,
        max_samples: int = 500,
    ) -> None:
        self.rule = rule
        self.kernel_width = kernel_width
        self.scale = scale
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.max_samples = max_samples

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        tags.input_tags.string = False
        tags.classifier_tags.poor_score = self.rule == "linear"
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn each class's relevances.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 is the same as giving the sample twice, and 0 as leaving it out. A copy
            is never a sample's own nearest neighbour.

        Returns
        -------
        self
        """
        self._check_parameters()
        table, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        weights = check_weights(sample_weight, len(table))
        table, labels, weights = (each[weights > 0] for each in (table, labels, weights))
        classes, numbers = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y holds one class, {classes[0]}. At least two are needed.")
        starts = self._starts(len(classes))

        self.bounds_ = _fences(table, weights) if self.scale else np.array([[-np.inf], [np.inf]])
        low, high = np.clip([table.min(axis=0), table.max(axis=0)], *self.bounds_)
        self.offsets_, spans = low, high - low
        if not self.scale:
            # Distances ignore an offset, which would use up single precision. Products do not.
            self.offsets_ = low if self.rule == "neighbor" else 0 * low
            spans[:] = np.abs([low, high] - self.offsets_).max()
        self.ranges_ = np.where(spans > 0, spans, 1)
        points, numbers = _merge_copies(self._scaled(table), numbers, weights)
        self.classes_, self.samples_, self.sample_classes_ = classes, points.rows, numbers
        self.relevances_, self.n_iter_, converged = self._learn(points, numbers, starts)
        self.sample_weights_, trials = points.mass, self._hold_out(points, numbers, starts)
        # A class that surrounds another has few positive margins, and those by chance.
        uniform = np.full_like(starts, self.n_features_in_**-0.5)
        if self.max_iter and _is_clearly_worse(trials, points, numbers, uniform):
            self.relevances_, converged = uniform, np.ones_like(converged)
            trials = [(rows, replace(rule, relevances=uniform)) for rows, rule in trials]
        self.sharpness_ = _fit_sharpness(trials, points, numbers)
        self._fix_settings()
        if self.max_iter and not converged.all():
            warnings.warn(
                f"The relevances of {np.sum(~converged)} classes still moved after max_iter="
                f"{self.max_iter} rounds. Raise kernel_width or max_iter.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Each class's score under the rule, of shape (n_samples, n_classes).

        With two classes, the second's less the first's, of shape (n_samples,).
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Calibrated probabilities, of shape (n_samples, n_classes)."""
        scores = self._scores(X)
        return softmax(self.sharpness_ * scores, axis=1)

    def predict(self, X: ArrayLike) -> NDArray:
        """The class of highest score for each sample."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def explain(self, X: ArrayLike, y: ArrayLike | None = None) -> NDArray[np.float64]:
        """Split each sample's score for a class into what each feature adds to it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), default=None
            The class to explain for each sample. By default, the predicted one.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Each row sums to the score, but for a class that lost a tie. A negative term speaks
            against the class.
        """
        rows, rule = self._read(X), self._rule()
        if y is None:
            return rule.terms(rows, self._scores(X).argmax(axis=1))
        if np.shape(y) != (len(rows),) or not np.isin(y, self.classes_).all():
            raise ValueError(f"y must name one of classes_ for each of the {len(rows)} samples.")
        return rule.terms(rows, np.searchsorted(self.classes_, y))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "sharpness_")

    def _predict_from_probabilities(self, probabilities: NDArray[np.float64]) -> NDArray:
        return self.classes_[probabilities.argmax(axis=1)]

    def _settings(self) -> dict[str, Any]:
        # The only one that is read after fit. The probabilities are calibrated for it.
        return {"rule": self.rule}

    def _check_parameters(self) -> None:
        check_option(self.rule, "rule", tuple(RULES))
        check_number(self.kernel_width, "kernel_width", zero=False)
        check_flags(self, "scale")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=0)
        check_number(self.tol, "tol", zero=True)
        check_scalar(self.max_samples, "max_samples", Integral, min_val=2)

    def _starts(self, n_classes: int) -> Floats:
        shape = (n_classes, self.n_features_in_)
        init = np.ones(shape) if self.init is None else np.asarray(self.init, np.float64)
        if init.shape not in (shape, shape[1:]):
            raise ValueError(f"init must have shape {shape[1:]} or {shape}; got {init.shape}.")
        if not (np.isfinite(init).all() and (init >= 0).all() and init.any(axis=-1).all()):
            raise ValueError("init must be finite, non-negative and not all zero for any class.")
        return np.array([best_weights(row) for row in np.broadcast_to(init, shape)])

    def _scaled(self, table: NDArray[np.floating]) -> Floats:
        scaled = ((table.clip(*self.bounds_) - self.offsets_) / self.ranges_).clip(
            -_FARTHEST, _FARTHEST
        )
        return scaled.astype(np.float32, order="C")

    def _read(self, X: Any) -> Floats:
        self._check_fitted()
        return self._scaled(validate_data(self, X, reset=False, dtype=[np.float64, np.float32]))

    def _rule(self) -> Rule:
        return RULES[self.rule](
            self.relevances_, self.samples_, self.sample_classes_, self.sample_weights_
        )

    def _scores(self, X: Any) -> NDArray[np.float64]:
        rows, rule = self._read(X), self._rule()
        scores = rule.scores(rows)
        return scores + rule.break_ties(rows, scores) / self.sharpness_

    def _learn(self, points: Points, numbers: NDArray[np.intp], starts: Floats) -> list[NDArray]:
        """The results of `learn_relevances`, each as an array over the classes."""
        results = []
        for number, start in enumerate(starts):
            sides = (np.flatnonzero(side) for side in (numbers == number, numbers != number))
            own, others = (points.take(thin(rows, self.max_samples)) for rows in sides)
            results.append(
                learn_relevances(own, others, start, self.kernel_width, self.max_iter, self.tol)
            )
        return [np.array(each) for each in zip(*results, strict=True)]

    def _hold_out(
        self, points: Points, numbers: NDArray[np.intp], starts: Floats
    ) -> list[tuple[NDArray[np.intp], Rule]]:
        """For each fold, some of its rows, and a rule whose relevances and samples lack them."""
        folds, trials = np.full(len(numbers), -1), []
        for number in np.flatnonzero(np.bincount(numbers) > 1):
            rows = np.flatnonzero(numbers == number)
            folds[rows] = np.arange(len(rows)) % _N_FOLDS
        for fold in np.unique(folds[folds >= 0]):
            rest, rows = folds != fold, thin(np.flatnonzero(folds == fold), _HELD_OUT_A_FOLD)
            relevances, *_ = self._learn(points.take(rest), numbers[rest], starts)
            rule = RULES[self.rule](relevances, points.rows[rest], numbers[rest], points.mass[rest])
            trials.append((rows, rule))
        return trials


def _fences(table: NDArray[np.floating], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The bounds (2, n_features) to which a feature with far outliers is clipped."""
    ends = np.quantile(table, [0.05, 0.95], axis=0, weights=weights, method="inverted_cdf")
    low, high = ends.astype(np.float64)
    fences = np.array([low - _FENCE * (high - low), high + _FENCE * (high - low)])
    # A flag that is seldom set has no spread, and is kept.
    crossed = (high > low) & [table.min(axis=0) < fences[0], table.max(axis=0) > fences[1]]
    return np.where(crossed, fences, [[-np.inf], [np.inf]])


def _is_clearly_worse(
    trials: list[tuple[NDArray[np.intp], Rule]], points: Points, numbers: NDArray, other: Floats
) -> bool:
    """Whether held-out neighbours are right less often than under `other`, by a sign test."""
    lost = won = 0
    for rows, rule in trials:
        ours, theirs = (
            NeighborRule(each, rule.samples, rule.numbers, rule.mass).scores(points.rows[rows])
            for each in (rule.relevances, other)
        )
        gain = (ours.argmax(axis=1) == numbers[rows]) * 1 - (theirs.argmax(axis=1) == numbers[rows])
        lost, won = lost + np.sum(gain < 0), won + np.sum(gain > 0)
    return bool(lost - won > _STANDARD_ERRORS * (lost + won) ** 0.5)


def _merge_copies(
    rows: Floats, numbers: NDArray[np.intp], weights: NDArray[np.float64]
) -> tuple[Points, NDArray[np.intp]]:
    """The distinct samples and their classes, in an order that ignores the order given."""
    _, groups = np.unique(row_keys(rows + np.float32(0)), return_inverse=True)
    keys = groups * (numbers.max() + 1) + numbers
    _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
    return Points(rows[first], np.bincount(copies, weights).astype(np.float64)), numbers[first]


def _fit_sharpness(
    trials: list[tuple[NDArray[np.intp], Rule]], points: Points, numbers: NDArray[np.intp]
) -> float:
    if not trials:
        return 1.0
    parts = []
    for rows, rule in trials:
        found = rule.scores(points.rows[rows])
        parts.append((rows, found, rule.break_ties(points.rows[rows], found)))
    rows, scores, ties = map(np.concatenate, zip(*parts, strict=True))
    # One imagined sample of no particular class keeps a perfect record from giving certainty.
    targets = np.eye(scores.shape[1])[numbers[rows]] * len(scores) + 1 / scores.shape[1]
    targets *= (points.mass[rows] / points.mass[rows].sum())[:, None]

    def loss(logarithm: float) -> float:
        return -np.sum(targets * log_softmax(np.exp(logarithm) * scores + ties, axis=1))

    return float(np.exp(minimize_scalar(loss, bounds=(-3, 8), method="bounded").x))
