"""The step that names the object."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sksubrec._core.arrays import Floats
from sksubrec._core.cache import MemoryLike
from sksubrec._core.labels import Labels, check_labels, relative_weights
from sksubrec._core.parameters import check_flags, check_number, check_option
from sksubrec._core.public import public
from sksubrec._core.records import Record, require
from sksubrec.recognition._describe import fit_outline_map
from sksubrec.recognition._mixing import mix_classes, mix_presence
from sksubrec.recognition._novelty_features import RecordNoveltyStep, get_likeliest_mask
from sksubrec.recognition._presence import add_context, choose_threshold, fit_context
from sksubrec.recognition._views import Fit, ViewTraining, blend, score_view

# For each source, what it needs besides an encoding, and the trust in it before any training.
_SOURCES = {
    "photo": ((), 0.7),
    "mask": (("selection",), 0.7),
    "cues": ((), 0.0),
    "regressors": (("scores",), 1.0),
}
# In clutter, some proposal gets a high score by chance. A real object gives one to several.
_N_BEST_IN_CLUTTER = 5


@public
class RidgeMaskClassifier(ClassifierMixin, RecordNoveltyStep):
    """Name the object from what lies under its mask, the whole photo and the regressors' scores.

    Each source of evidence gives a score for each class. How to mix them, and the probabilities,
    are learned from held-out scores (10-fold cross-fitting), since the best mixture differs
    between data sets. Directly after an encoder, this is whole-image spatial pyramid matching.

    ``fit`` also learns the out-of-distribution score that :func:`recognize` applies.

    Parameters
    ----------
    alpha : float, default=0.1
        The strength of the ridge regressions' regularisation (phi in the paper).
    sources : "auto" or sequence of str, default="auto"
        What to mix; by default, all that the steps before this one allow.

        - ``"mask"``: ridge regression on what lies under the selected mask, as in the paper.
        - ``"photo"``: ridge regression on the whole photo.
        - ``"cues"``: one for each cue (texture, colour, outline) of the first of those two that is
          used, so that classes may differ in one cue alone. With an indicator matrix, of the photo.
        - ``"regressors"``: each class regressor's best score on any proposal. With an indicator
          matrix, the mean of its five best.
    outline : bool, default=True
        Let the ``"mask"`` source see the mask's shape besides its content.
    context : bool, default=True
        With an indicator matrix, let each class's probability move those of the others, as the
        classes come together or are taken for each other. It needs training photos that hold
        several classes.
    class_weight : dict or "balanced", default=None
        Multiplies the weights of each class's photos. With an indicator matrix, "balanced" changes
        nothing, since each class has a threshold of its own, and a dict is refused.
    memory : path or joblib.Memory, default=None
        Where to keep the regression on the whole photo, which no selection changes.
    n_jobs : int, default=None
        Threads; -1 for one a core.
    verbose : bool, default=None
        Whether to show progress bars. By default long work shows one on a terminal.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted; for an indicator matrix, its column numbers.
    multilabel_ : bool
        Whether y was an indicator matrix.
    thresholds_ : ndarray of shape (n_classes,) or None
        With `multilabel_`, the probability above which each class is predicted. It aims at the
        best F1 of the held-out scores.
    context_ : ndarray of shape (n_classes + 1, n_classes) or None
        With `multilabel_` and `context`, what the probability of each row's class adds to the
        log-odds of each column's. The last row holds offsets.
    sources_ : list of str
        The sources in use.
    mixture_ : dict
        The weight of each source's scores in the logits, with ``"cue 0"`` and so on for the cues.
        With `multilabel_`, an array of one for each class.
    ridges_ : dict of dict of ndarray
        For ``"mask"`` and ``"photo"``, the weighted sum of the regressions on that vector.
    outline_map_ : dict of ndarray, or None
        The outlines with which a mask's is compared.

    Examples
    --------
    >>> from sksubrec import RidgeMaskClassifier, make_recognizer
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(4, n_classes=2, size=128, random_state=0)
    >>> records = make_recognizer()[:-1].fit_transform(scenes.data, scenes.target)
    >>> RidgeMaskClassifier().fit(records, scenes.target).sources_
    ['photo', 'mask', 'cues', 'regressors']
    """

    _needs = ("encoding",)
    __metadata_request__fit: ClassVar = {"sample_weight": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        alpha: float = 0.1,
        *,
        sources: Literal["auto"] | Sequence[str] = "auto",
        outline: bool = True,
        context: bool = True,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        memory: MemoryLike = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.alpha = alpha
        self.sources = sources
        self.outline = outline
        self.context = context
        self.class_weight = class_weight
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the ridge regressions and their mixture.

        Parameters
        ----------
        X : list of Record
        y : array-like of shape (n_samples,) or (n_samples, n_classes)
            A label for each photo, or an indicator matrix of the classes that it holds.
        sample_weight : array-like of shape (n_samples,), default=None
            Only their proportions matter. A photo of weight 0 is left out.

        Returns
        -------
        self
        """
        check_flags(self, "outline", "context")
        check_number(self.alpha, "alpha", zero=False)
        records = self._as_records(X)
        sources = self._resolve_sources(records)
        labels = check_labels(y, len(records))
        if labels.presence and "cues" in sources and "photo" not in sources:
            raise ValueError('With an indicator matrix as y, the source "cues" needs "photo".')
        weights = relative_weights(sample_weight, len(records))
        weights[weights > 0] *= labels.take(weights > 0).weigh(self.class_weight)
        used = weights > 0
        records, labels = list(compress(records, used)), labels.take(used)
        if (labels.present == labels.present[:1]).all():
            raise ValueError("The weights leave one class only. At least two are needed.")
        weights = relative_weights(weights[used], len(records))

        self._note_new_fit()
        self.sources_, self._columns, self.multilabel_ = sources, labels.classes, labels.presence
        self._check_needs(records, sources)
        fits = self._fit_views(records, labels, weights)
        held_out = {name: fit.held_out for each in fits.values() for name, fit in each.items()}
        if "regressors" in sources:
            held_out["regressors"] = np.array([self._best_overlaps(record) for record in records])
        self._fit_mixture(held_out, labels, weights)
        self.ridges_ = {view: blend(each, view, self.mixture_) for view, each in fits.items()}
        self._fit_novelty_on_records(records, labels)
        self.classes_ = np.sort(labels.classes)
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Logits of shape (n_samples, n_classes); with two classes, the second one's log-odds.

        With presence/absence labels, each class's log-odds less those of its threshold, so that a
        class is predicted where they are positive.
        """
        logits = self._logits(X)
        if self.multilabel_:
            return logits - logit(self.thresholds_)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Calibrated probabilities of shape (n_samples, n_classes), in the order of `classes_`.

        With presence/absence labels each class has its own, and a row need not sum to 1.
        """
        logits = self._logits(X)
        return expit(logits) if self.multilabel_ else softmax(logits, axis=1)

    def predict(self, X: Any) -> NDArray:
        """The most probable label of each photo, or an indicator matrix if y was one."""
        check_is_fitted(self, "classes_")
        if self.multilabel_:
            return (self.decision_function(X) > 0).astype(int)
        return self.classes_[self._logits(X).argmax(axis=1)]

    def _predict_from_probabilities(self, probabilities: NDArray[np.float64]) -> NDArray:
        if self.thresholds_ is not None:
            return probabilities > self.thresholds_
        return self.classes_[probabilities.argmax(axis=1)]

    def _get_novelty_inputs(self) -> tuple[bool, bool]:
        return "mask" in self.sources_, "regressors" in self.sources_

    def _resolve_sources(self, records: list[Record]) -> list[str]:
        if np.ndim(self.sources) == 0:
            if self.sources != "auto":
                raise ValueError(f'sources must be "auto" or a list; got {self.sources!r}.')
            have = records[0].results.keys()
            sources = [name for name, (needs, _) in _SOURCES.items() if have >= set(needs)]
        else:
            sources = list(self.sources)
        for name in sources:
            check_option(name, "Each source", tuple(_SOURCES))
        if not sources or ("cues" in sources and not {"mask", "photo"} & set(sources)):
            raise ValueError('sources must not be empty, and "cues" needs "mask" or "photo".')
        return sources

    def _check_needs(self, records: list[Record], sources: list[str]) -> None:
        needs = tuple(need for name in sources for need in _SOURCES[name][0])
        require(records, needs, type(self).__name__)
        first = records[0]
        if needs and "scores" in first.results:
            same = not self.multilabel_ or len(first.scores.classes) == len(self._columns)
            if first.scores.presence != self.multilabel_ or not same:
                raise ValueError(
                    "OverlapRegressorBank was trained on another kind or number of labels. Fit "
                    'both steps on the same y, or use sources=["photo"].'
                )

    def _settings(self) -> dict[str, Any]:
        # The class weights reach the cache's key as the photos' weights.
        return {"alpha": self.alpha}

    def _fit_views(
        self, records: list[Record], labels: Labels, weights: NDArray[np.float64]
    ) -> dict[str, dict[str, Fit]]:
        training = ViewTraining(records, labels, weights, self.alpha, self._map_batches)
        cues, fits, self.outline_map_ = "cues" in self.sources_, {}, None
        if "mask" in self.sources_:
            if self.outline:
                self.outline_map_ = fit_outline_map([get_likeliest_mask(each) for each in records])
            fits["mask"] = training.fit_masks(self.outline_map_, cues)
            cues &= labels.presence
        if "photo" in self.sources_:
            encodings = [record.keys["encoding"] for record in records]
            inputs = (encodings, labels.present, weights, cues)
            fits["photo"] = self._cached_fit(inputs, partial(training.fit_photos, cues))
        return fits

    def _best_overlaps(self, record: Record) -> Floats:
        n_best = _N_BEST_IN_CLUTTER if self.multilabel_ else 1
        classes = record.scores.classes
        best = np.sort(record.scores.overlaps, axis=0)[-n_best:].mean(axis=0)
        if np.array_equal(classes, self._columns):
            return best
        by_label = dict(zip(classes.tolist(), best, strict=True))
        if unknown := [label for label in self._columns.tolist() if label not in by_label]:
            raise ValueError(
                f"OverlapRegressorBank was not trained on class {unknown[0]!r}. Fit both steps on "
                'the same labels, or leave "regressors" out of sources.'
            )
        return np.array([by_label[label] for label in self._columns.tolist()])

    def _fit_mixture(
        self, held_out: dict[str, Floats], labels: Labels, weights: NDArray[np.float64]
    ) -> None:
        trust = np.array([_SOURCES.get(name, _SOURCES["cues"])[1] for name in held_out])
        scores = np.stack([*held_out.values()], axis=-1)
        mix = mix_presence if labels.presence else mix_classes
        mixture, self._offsets = mix(scores, labels, weights, trust / trust.sum())
        rows = mixture if labels.presence else mixture.tolist()
        self.mixture_ = dict(zip(held_out, rows, strict=True))
        self.context_ = self.thresholds_ = None
        if labels.presence:
            logits = np.einsum("ncs,sc->nc", scores, mixture) + self._offsets
            # Photos of one object each say how they were collected, not what comes together.
            if self.context and labels.present.sum(axis=1).max() > 1:
                self.context_ = fit_context(logits, labels.present, weights)
                logits = add_context(logits, self.context_)
            columns = zip(logits.T, labels.present.T, strict=True)
            self.thresholds_ = np.array([choose_threshold(*each, weights) for each in columns])

    def _logits(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self, "classes_")
        records = self._as_records(X)
        self._check_needs(records, self.sources_)
        logits = np.array(list(self._map(self._photo_logits, records, "Classifying")))
        return logits[:, self._columns.argsort()]

    def _photo_logits(self, record: Record) -> NDArray[np.float64]:
        logits = self._offsets.copy()
        for view, linear in self.ridges_.items():
            logits += score_view(record, view, linear, self.outline_map_)
        if "regressors" in self.sources_:
            logits += self.mixture_["regressors"] * self._best_overlaps(record)
        return logits if self.context_ is None else add_context(logits, self.context_)
