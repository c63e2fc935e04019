"""Labels, weights and folds of the training samples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets

from sksubrec._core.arrays import Doubles
from sksubrec._core.cache import digest
from sksubrec._core.parameters import check_number, check_option

N_FOLDS = 10
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_INDICATOR = (
    "an indicator matrix: a column for each class, with 1 where it is present and 0 elsewhere. "
    "MultiLabelBinarizer makes one from lists of labels."
)


@dataclass(frozen=True, eq=False)
class Labels:
    """Classes numbered in the order of their first appearance, so that their names cannot matter.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The label of each number. With `presence`, the number of its column in y.
    present : ndarray of shape (n_samples, n_classes), dtype bool
        The classes of each photo.
    presence : bool
        Whether y was an indicator matrix. Otherwise each photo has exactly one class.
    """

    classes: NDArray
    present: NDArray[np.bool_]
    presence: bool = False

    @cached_property
    def numbers(self) -> NDArray[np.intp]:
        """The number of each photo's class; of several the rarest, and of none `n_classes`."""
        counts = np.where(self.present, self.present.sum(axis=0), np.inf)
        return np.where(self.present.any(axis=1), counts.argmin(axis=1), len(self.classes))

    def indicators(self) -> NDArray[np.float32]:
        """`present` as 1 and 0."""
        return self.present.astype(np.float32)

    def take(self, rows: NDArray[np.bool_]) -> Labels:
        """The labels of some of the photos."""
        return replace(self, present=self.present[rows])

    def fingerprint(self) -> str:
        """A digest of the classes, and of what kind of labels these are."""
        return digest(self.classes.tolist(), self.classes.dtype.str, self.presence)

    def folds(self, unmasked: NDArray[np.bool_] | None = None) -> NDArray[np.intp]:
        """Deal the photos of each class round the folds in turn; `unmasked` ones come last."""
        _, first, inverse = np.unique(self.numbers, return_index=True, return_inverse=True)
        unmasked = np.zeros(len(inverse), bool) if unmasked is None else unmasked
        folds = np.lexsort([unmasked, first[inverse]]).argsort() % N_FOLDS
        # Ten photos and one mask a class would put all masks in one fold. Then they go first.
        if 2 * np.bincount(folds[~unmasked], minlength=1).max() > np.count_nonzero(~unmasked):
            folds = np.lexsort([first[inverse], unmasked]).argsort() % N_FOLDS
        return folds

    def weigh(self, class_weight: Any) -> NDArray[np.float64]:
        """The weight of each photo's class, given None, "balanced" or a mapping from labels."""
        if not isinstance(class_weight, Mapping):
            if class_weight is not None:
                check_option(class_weight, "class_weight, unless None or a dict,", ("balanced",))
            # Each class of an indicator matrix has its own threshold, which does the balancing.
            return compute_sample_weight(None if self.presence else class_weight, self.numbers)
        if self.presence:
            raise ValueError(
                "A photo may hold several classes or none, so class_weight cannot be a dict when y "
                "is an indicator matrix. Weigh the photos with sample_weight."
            )
        # scikit-learn's own look-up would turn a class called "1" into the number 1.
        labels = self.classes.tolist()
        for label, weight in class_weight.items():
            check_number(weight, f"class_weight[{label!r}]", zero=True)
            # A fold may lack a class, but then all the others are listed too.
            if label not in labels and not class_weight.keys() >= set(labels):
                raise ValueError(f"class_weight names {label!r}, which is not a class in y.")
        return np.array([class_weight.get(label, 1) for label in labels], np.float64)[self.numbers]


def check_labels(y: Any, n_samples: int) -> Labels:
    """Check that `y` gives one of at least two classes to each photo, or is an indicator."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    items = _as_objects(y)
    if items.ndim not in (1, 2) or any(isinstance(item, _COLLECTIONS) for item in items.flat):
        raise ValueError(f"y must hold one label for each photo, or be {_INDICATOR}")
    if len(items) != n_samples:
        raise ValueError(f"X has {n_samples} photos but y has {len(items)} labels.")
    if items.ndim == 2 and items.shape[1] != 1:
        labels = read_indicator(items, n_samples)
        if (labels.present == labels.present[0]).all():
            raise ValueError("y gives every photo the same classes. Some must differ.")
        return labels
    items, y = items.ravel(), column_or_1d(np.asarray(y), warn=True)
    if not all(isinstance(label, str | bytes) for label in items):
        if not all(isinstance(label, Real | np.bool_) for label in items):
            raise ValueError("y mixes labels of several types, or lacks some. Use strings alone.")
        y = np.array(y.tolist()) if y.dtype == object else y
        assert_all_finite(y, input_name="y")
    if y.dtype.kind in "fc":
        check_classification_targets(y)
    classes, first, numbers = np.unique(y, return_index=True, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y holds one class only, {classes.item(0)!r}. At least two are needed.")
    order = first.argsort()
    return Labels(classes[order], numbers[:, None] == order)


def make_single_class_labels(n_samples: int) -> Labels:
    """Return the labels that assign all samples to class 0."""
    return Labels(np.zeros(1, np.intp), np.ones((n_samples, 1), bool))


def read_indicator(y: Any, n_samples: int) -> Labels:
    """Check that `y` says of each class whether each photo holds it."""
    items = _as_objects(y)
    if items.ndim != 2 or len(items) != n_samples:
        raise ValueError(f"y must have a row for each of {n_samples} photos, and be {_INDICATOR}")
    if not all(isinstance(item, Real | np.bool_) and item in (0, 1) for item in items.flat):
        raise ValueError(f"y has {items.shape[1]} columns, so it must be {_INDICATOR}")
    return Labels(np.arange(items.shape[1]), items.astype(bool), presence=True)


def _as_objects(y: Any) -> NDArray[np.object_]:
    # NumPy would otherwise turn a NaN among strings into a class called "nan".
    return np.asarray(y.toarray() if sparse.issparse(y) else y, dtype=object)


def check_weights(sample_weight: Any, n_samples: int) -> Doubles:
    """One weight for each sample, none negative and not all zero."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = np.asarray(sample_weight, np.float64)
    assert_all_finite(weights, input_name="sample_weight")
    if weights.shape != (n_samples,):
        raise ValueError(f"X has {n_samples} samples but sample_weight has shape {weights.shape}.")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, nor zero for every sample.")
    return weights


def relative_weights(sample_weight: Any, n_samples: int) -> Doubles:
    """Do as `check_weights`, and scale them so that the positive ones average 1."""
    weights = check_weights(sample_weight, n_samples)
    return weights / weights[weights > 0].mean()
