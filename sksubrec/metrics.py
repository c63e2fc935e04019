"""How well masks and scores agree with the truth."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import precision_recall_curve

from sksubrec._core.images import photo_shape
from sksubrec._core.labels import read_indicator
from sksubrec._core.masks import Mask, decode_mask
from sksubrec._core.parameters import check_option
from sksubrec._core.records import as_records
from sksubrec._core.segments import Segments
from sksubrec._inference import Predictor
from sksubrec.recognition._truth import Annotation, annotate

__all__ = ["best_overlap", "mask_iou", "mask_iou_scorer", "voc_average_precision"]


def mask_iou(true_mask: Any, predicted_mask: Any) -> float:
    """Intersection over union of two masks.

    Parameters
    ----------
    true_mask, predicted_mask : path, ndarray or PIL image
        Masks of one shape, in any form that :class:`~sksubrec.Sample` takes. Pixels that are void
        in either are ignored.

    Returns
    -------
    float
        From 0 to 1. Two empty masks agree, and score 1.

    Examples
    --------
    >>> import numpy as np
    >>> from sksubrec.metrics import mask_iou
    >>> mask_iou(np.array([[1, 1, 0, 0]]), np.array([[0, 1, 0, 0]]))
    0.5
    """
    truth = _decode(true_mask, "true_mask")
    predicted = _decode(predicted_mask, "predicted_mask")
    _check_shapes(truth, predicted.object.shape)
    either = truth.object | predicted.object
    for void in (truth.void, predicted.void):
        if void is not None:
            either &= ~void
    union = np.count_nonzero(either)
    return float(np.count_nonzero(truth.object & predicted.object) / union) if union else 1.0


def best_overlap(true_mask: Any, segments: Segments | Iterable[Any]) -> float:
    """The largest intersection over union between a true mask and any of several segments.

    Parameters
    ----------
    true_mask : path, ndarray or PIL image
        One object. Its void pixels are ignored.
    segments : result of propose_segments, or sequence of masks
        Such as a bool array of shape (n_segments, height, width).

    Returns
    -------
    float
        From 0 to 1; 0 if there are no segments.

    Examples
    --------
    >>> from sksubrec.datasets import make_scenes
    >>> from sksubrec.metrics import best_overlap
    >>> from sksubrec.segmentation import propose_segments
    >>> (scene,) = make_scenes(1, random_state=0).data
    >>> best_overlap(scene.mask, propose_segments(scene.image)) > 0.8
    True
    """
    truth = _decode(true_mask, "true_mask")
    if not isinstance(segments, Segments):
        return max((mask_iou(truth, mask) for mask in segments), default=0.0)
    _check_shapes(truth, segments.photo_shape)
    return float(segments.overlaps(truth.object, truth.void).max(initial=0))


def mask_iou_scorer(estimator: Any, X: Any, y: Any = None) -> float:
    """Mean intersection over union of a model's masks, for use as ``scoring=``.

    The masks are those that :func:`~sksubrec.recognize` gives, whether or not the label is right.
    An image that it reports as unknown, or as a class without an object, is segmented too.

    Parameters
    ----------
    estimator : Pipeline or search
        Fitted. Its cache is used.
    X : list of Sample
        Photos without a mask, or with an empty one, are skipped. At least one must remain.
    y : array-like of shape (n_samples, n_classes), default=None
        Needed, and read, only for a model of presence/absence. The mean is then over the true
        masks, each compared with the model's mask for its class.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> from sksubrec import make_recognizer
    >>> from sksubrec.datasets import make_scenes
    >>> from sksubrec.metrics import mask_iou_scorer
    >>> scenes = make_scenes(6, n_classes=2, size=96, random_state=0)
    >>> model = make_recognizer().fit(scenes.data[:4], scenes.target[:4])
    >>> mask_iou_scorer(model, scenes.data[4:]) > 0.5
    True
    """
    predictor, records = Predictor.from_model(estimator), as_records(X)
    steps = predictor.steps
    n_columns = [len(step.classes_) for step in steps if getattr(step, "multilabel_", False)]
    if n_columns or np.shape(y)[1:] > (1,):
        labels = read_indicator(y, len(records))
        if n_columns and n_columns[0] != len(labels.classes):
            raise ValueError(f"y has {len(labels.classes)} columns, the model {n_columns[0]}.")
        annotations = annotate(records, labels)
    else:
        annotations = [Annotation(record, {0: record.sample.mask}, [0]) for record in records]
    annotations = [each for each in annotations if each.record.sample.mask is not None]
    localizations = predictor.localize([annotation.record for annotation in annotations])
    overlaps = []
    for annotation, localization in zip(annotations, localizations, strict=True):
        shape = photo_shape(annotation.record.sample, name=annotation.record.name)
        overlaps += [
            mask_iou(mask, localization.predict_full_size_mask(class_index))
            for class_index, mask in annotation.read(shape).items()
        ]
    if not overlaps:
        raise ValueError(
            "No photo in X has a mask to compare with. Pass Sample(photo, mask); in "
            "cross-validation, every validation fold needs one."
        )
    return float(np.mean(overlaps))


def voc_average_precision(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    difficult: ArrayLike | None = None,
    average: Literal["macro"] | None = "macro",
) -> float | NDArray[np.float64]:
    """Average precision as PASCAL VOC 2007 defines it, over 11 levels of recall.

    It is the mean, for a recall of 0, 0.1 and so on up to 1, of the best precision at that recall
    or more. Photos with equal scores count together, so their order does not matter.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_classes)
        1 where the class is present, 0 where it is absent. Each class must be present somewhere.
    y_score : array-like of the same shape
        Higher for likelier, such as the result of ``decision_function``.
    difficult : array-like of bool of the same shape, default=None
        What to leave out, such as ``load_voc(...).difficult``.
    average : "macro" or None, default="macro"
        Give the mean over the classes, or with None an array of one value for each.

    Returns
    -------
    float or ndarray of shape (n_classes,)
        From 0 to 1.

    Examples
    --------
    >>> from sksubrec.metrics import voc_average_precision
    >>> round(voc_average_precision([1, 0, 1], [0.9, 0.8, 0.7]), 3)
    0.848
    """
    if average is not None:
        check_option(average, "average, unless None,", ("macro",))
    truth, scores = np.asarray(y_true), np.asarray(y_score, np.float64)
    counted = np.ones(truth.shape, bool) if difficult is None else ~np.asarray(difficult, bool)
    if truth.ndim not in (1, 2) or not truth.shape == scores.shape == counted.shape:
        raise ValueError(
            "y_true, y_score and difficult must share one shape, (n_samples,) or (n_samples, "
            f"n_classes); got {truth.shape}, {scores.shape} and {counted.shape}."
        )
    if not np.isin(truth, (0, 1)).all():
        raise ValueError("y_true must hold only 1 for present and 0 for absent.")
    precisions = []
    by_class = (np.atleast_2d(array.T) for array in (truth == 1, scores, counted))
    for column, (present, score, rows) in enumerate(zip(*by_class, strict=True)):
        if not present[rows].any():
            raise ValueError(f"No photo holds class {column}, so it has no average precision.")
        precision, recall, _ = precision_recall_curve(present[rows], score[rows])
        # The curve's last point, at a recall of 0, belongs to no threshold.
        reached = recall[:-1] >= np.arange(11)[:, None] / 10
        precisions.append((reached * precision[:-1]).max(axis=1).mean())
    return float(np.mean(precisions)) if average else np.array(precisions)


def _decode(mask: Any, name: str) -> Mask:
    return decode_mask(np.array(mask) if isinstance(mask, list) else mask, name=name)


def _check_shapes(truth: Mask, shape: tuple[int, ...]) -> None:
    if truth.object.shape != shape:
        raise ValueError(
            f"The true mask has shape {truth.object.shape}, but the prediction has {shape}."
        )
