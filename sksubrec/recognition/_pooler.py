"""The step that turns records into a plain matrix."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sksubrec._core.arrays import Floats
from sksubrec._core.labels import Labels, check_labels, make_single_class_labels
from sksubrec._core.parameters import check_flags, check_option
from sksubrec._core.public import public
from sksubrec._core.records import Record, require
from sksubrec.recognition._describe import describe_masks, fit_outline_map, stack_rows
from sksubrec.recognition._novelty_features import RecordNoveltyStep


@public
class MaskPooler(TransformerMixin, RecordNoveltyStep):
    """Pool each photo's codes into one row, so that any classifier can end the pipeline.

    Parameters
    ----------
    region : {"auto", "mask", "photo", "both"}, default="auto"
        Pool under the selected mask, over the whole photo, or both side by side. By default the
        mask if a selector before this step gives one mask a photo, and else the photo.
    outline : bool, default=True
        Also describe the mask's shape.
    n_jobs : int, default=None
        Threads; -1 for one a core.
    verbose : bool, default=None
        Whether to show a progress bar. By default long work shows one on a terminal.

    Attributes
    ----------
    region_ : str
        The region in use.
    outline_map_ : dict of ndarray, or None
        The outlines with which a mask's is compared.
    n_features_out_ : int
        The number of columns.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from sksubrec import MaskPooler, make_recognizer
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(4, n_classes=2, size=128, random_state=0)
    >>> model = make_pipeline(make_recognizer()[:-1], MaskPooler(), LogisticRegression())
    >>> model.fit(scenes.data, scenes.target).predict_proba(scenes.data).shape
    (4, 2)
    """

    _needs = ("encoding",)

    def __init__(
        self,
        region: str = "auto",
        *,
        outline: bool = True,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.region = region
        self.outline = outline
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the selected masks' contours, and the out-of-distribution score of `recognize`.

        Parameters
        ----------
        X : list of Record
        y : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
            Class labels improve that score. They do not change the output.

        Returns
        -------
        self
        """
        check_flags(self, "outline")
        check_option(self.region, "region", ("auto", "mask", "photo", "both"))
        records = self._as_records(X)
        one_mask = "selection" in records[0].results and len(records[0].selection.mask) == 1
        available = "mask" if one_mask else "photo"
        self.region_ = available if self.region == "auto" else self.region
        self._check_needs(records)
        self.outline_map_ = None
        if self.outline and self.region_ != "photo":
            self.outline_map_ = fit_outline_map([record.selection.mask for record in records])
        self._fit_novelty_on_records(records, _read_class_labels(y, len(records)))
        self.n_features_out_ = sum(block.shape[1] for block in self._pool(records[0]))
        return self

    def transform(self, X: Any) -> Floats:
        """Pool each record.

        Parameters
        ----------
        X : list of Record

        Returns
        -------
        ndarray of shape (n_samples, `n_features_out_`), dtype float32
        """
        check_is_fitted(self, "n_features_out_")
        records = self._as_records(X)
        self._check_needs(records)
        return stack_rows(self._map(self._pool, records, "Pooling"), len(records))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names "maskpooler0", "maskpooler1" and so on. `input_features` is ignored."""
        check_is_fitted(self, "n_features_out_")
        return np.array([f"maskpooler{i}" for i in range(self.n_features_out_)], dtype=object)

    def _get_novelty_inputs(self) -> tuple[bool, bool]:
        # A selection implies scores.
        return (self.region_ != "photo",) * 2

    def _check_needs(self, records: list[Record]) -> None:
        if self.region_ != "photo":
            require(records, ("selection",), type(self).__name__)
            if len(records[0].selection.mask) > 1:
                raise ValueError(
                    "With presence/absence labels a photo has a mask for each class, and not one "
                    'to pool under. Use region="photo", or end in a RidgeMaskClassifier.'
                )

    def _pool(self, record: Record) -> list[Floats]:
        blocks = []
        if self.region_ != "photo":
            blocks += describe_masks([record], self.outline_map_)
        if self.region_ != "mask":
            blocks += record.encoding.pool_photo()
        return blocks


def _read_class_labels(y: Any, n_samples: int) -> Labels:
    try:
        return check_labels(y, n_samples)
    except ValueError:
        # The final estimator validates y, which may be absent or the target of a regression.
        return make_single_class_labels(n_samples)
