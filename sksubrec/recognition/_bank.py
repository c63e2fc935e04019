"""The step that predicts how well each proposal overlaps an object of each class."""

from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from sksubrec._core.cache import MemoryLike, digest
from sksubrec._core.labels import Labels, check_labels, relative_weights
from sksubrec._core.parameters import check_flags, check_number, check_option
from sksubrec._core.public import public
from sksubrec._core.records import Record, SegmentScores
from sksubrec._core.step import RecordStep
from sksubrec.recognition._regression import (
    Models,
    StageSettings,
    TrainingSet,
    cross_fit_models,
    make_training_images,
    predict_segment_scores,
)
from sksubrec.recognition._ridge import fit_ridge
from sksubrec.recognition._svr import fit_svr
from sksubrec.recognition._truth import Annotation, annotate, check_polarity

_REGRESSORS = {"ridge": fit_ridge, "svr": fit_svr}


@public
class OverlapRegressorBank(RecordStep):
    """Predict each proposal's overlap with the object: for each class, and whatever the class.

    One linear regressor a class is trained on the true segments, then again with each photo's top
    proposal and its hard negatives. A photo without a mask (or with an empty one) is used too: its
    best proposal stands in for the mask.

    ``fit_transform(X, y)`` differs from ``fit(X, y).transform(X)``. It scores each photo with
    models that never saw it (10-fold cross-fitting), so that later steps train on honest scores.

    Parameters
    ----------
    regressor : {"ridge", "svr"}, default="ridge"
        Ridge regression, or the paper's linear support vector regression, which is slower.
    alpha : float, default=0.3
        The strength of the regularisation; 1 / C for ``"svr"``.
    n_candidates : int or None, default=30
        How many proposals of highest quality the class regressors judge. None for all. With
        presence/absence labels a third go by quality, and the rest in the proposer's varied order.
    n_mining_rounds : int, default=1
        How often to add a hard negative from each photo and train again.
    outline : bool, default=True
        Let the regressors see a segment's shape besides its content.
    layout : bool, default=True
        Learn where the object lies, as a cue for `quality` and `foreground`: from the masks of
        similar photos or, after a :class:`PretrainedEncoder`, from each patch's token.
    quality : bool, default=True
        Adapt the proposer's class-free ranking to your masks.
    foreground : bool, default=True
        Predict each superpixel's share of the object, which then weighs the selection.
    memory : path or joblib.Memory, default=None
        Where to keep each photo's result and, if `random_state` is an int, the fit.
    n_jobs : int, default=None
        Threads; -1 for one a core.
    random_state : int or RandomState, default=None
        Seeds what `layout`, `quality` and `foreground` learn from.
    verbose : bool, default=None
        Whether to show progress bars. By default long work shows one on a terminal.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted; for an indicator matrix, its column numbers.
    multilabel_ : bool
        Whether y was an indicator matrix.
    models_ : dict of dict of ndarray
        The fitted arrays of each model.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sksubrec import OverlapRegressorBank, SegmentProposer, SPMEncoder
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(4, n_classes=2, size=128, random_state=0)
    >>> steps = make_pipeline(SegmentProposer(), SPMEncoder(64), OverlapRegressorBank())
    >>> records = steps.fit_transform(scenes.data, scenes.target)
    >>> records[0].scores.overlaps.shape
    (30, 2)
    """

    _needs = ("proposals", "encoding")
    __metadata_request__fit: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        regressor: Literal["ridge", "svr"] = "ridge",
        *,
        alpha: float = 0.3,
        n_candidates: int | None = 30,
        n_mining_rounds: int = 1,
        outline: bool = True,
        layout: bool = True,
        quality: bool = True,
        foreground: bool = True,
        memory: MemoryLike = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.regressor = regressor
        self.alpha = alpha
        self.n_candidates = n_candidates
        self.n_mining_rounds = n_mining_rounds
        self.outline = outline
        self.layout = layout
        self.quality = quality
        self.foreground = foreground
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the records' masks and labels. See :meth:`fit_transform`."""
        self.fit_transform(X, y, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> list[Record]:
        """Learn, and add cross-fitted ``scores`` to each record.

        Parameters
        ----------
        X : list of Record
            With proposals and an encoding.
        y : array-like of shape (n_samples,) or (n_samples, n_classes)
            A label for each photo, or an indicator matrix, whose columns key the masks.
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        list of Record
        """
        self._check_parameters()
        records = self._as_records(X)
        labels = check_labels(y, len(records))
        weights = relative_weights(sample_weight, len(records))
        if not labels.present[weights > 0].any():
            raise ValueError("sample_weight is zero for every photo that holds an object.")
        annotations = annotate(records, labels)
        files = list(self._map(Annotation.files, annotations, "Checking masks"))
        inputs = digest(
            [record.key for record in records],
            files,
            list(self._map(Annotation.others, annotations, "Checking masks")),
            labels.fingerprint(),
            labels.present,
            weights,
        )
        train = partial(self._fit_models, annotations, files, labels, weights)
        self.models_, self._fingerprint, scores = self._cached_fit(inputs, train)
        self._note_new_fit()
        self.classes_, self._columns = np.sort(labels.classes), labels.classes
        self.multilabel_ = labels.presence
        key = self._key("held out", inputs, self._fingerprint)
        return [
            record.with_result("scores", each, digest(key, index))
            for index, (record, each) in enumerate(zip(records, scores, strict=True))
        ]

    def transform(self, X: Any) -> list[Record]:
        """Add ``scores`` to each record, from the models fitted on all training photos.

        Parameters
        ----------
        X : list of Record
            With proposals and an encoding.

        Returns
        -------
        list of Record
        """
        check_is_fitted(self)
        self._check_parameters()
        records = self._as_records(X)
        step_key = self._key(self._fingerprint)
        settings = self._make_stage_settings(self._columns, self.multilabel_)
        work = partial(predict_segment_scores, models=self.models_, settings=settings)
        return self._fill(
            "scores", work, records, lambda record: digest(step_key, record.key), "Scoring segments"
        )

    def _check_parameters(self) -> None:
        check_flags(self, "outline", "layout", "quality", "foreground")
        check_option(self.regressor, "regressor", tuple(_REGRESSORS))
        check_number(self.alpha, "alpha", zero=False)
        check_scalar(self.n_mining_rounds, "n_mining_rounds", Integral, min_val=0)
        if self.n_candidates is not None:
            check_scalar(self.n_candidates, "n_candidates", Integral, min_val=1)

    def _make_stage_settings(self, classes: NDArray, is_multilabel: bool) -> StageSettings:
        return StageSettings(
            classes,
            is_multilabel,
            fit_regressor=partial(_REGRESSORS[self.regressor], alpha=self.alpha),
            n_candidates=self.n_candidates,
            n_mining_rounds=self.n_mining_rounds,
            use_spatial_prior=self.layout,
            use_quality_model=self.quality,
            use_contours=self.outline,
            use_foreground=self.foreground,
        )

    def _fit_models(
        self,
        annotations: list[Annotation],
        files: list[dict[int, str]],
        labels: Labels,
        weights: NDArray[np.float64],
    ) -> tuple[Models, str, list[SegmentScores]]:
        results = self._map(Annotation.read_ground_truth, annotations, "Reading masks")
        ground_truth, border_coverages = zip(*results, strict=True)
        # The proposer checks this only if it is fitted with these labels.
        check_polarity(annotations, border_coverages)
        for annotation, before in zip(annotations, files, strict=True):
            if annotation.files() != before:
                name = annotation.record.name
                raise ValueError(f"A mask of {name} changed while it was being read. Run again.")
        records = [annotation.record for annotation in annotations]
        rng = check_random_state(self.random_state)
        images = make_training_images(records, ground_truth, labels, weights, rng)
        models, scores = cross_fit_models(
            TrainingSet(images, self._map, self._map_batches),
            self._make_stage_settings(labels.classes, labels.presence),
        )
        return models, digest(models, labels.fingerprint()), scores
