"""From photos to labels, scores, masks and boxes."""

from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.decoding import is_path
from sksubrec._core.images import read_photo
from sksubrec._core.intensity import DecodingOptions
from sksubrec._core.parallel import progress_bar
from sksubrec._core.parameters import check_number
from sksubrec._core.public import public
from sksubrec._core.records import Record, new_record
from sksubrec._core.sample import Sample, iter_samples
from sksubrec._core.stream import stream
from sksubrec._fitted import execution, scoring_steps
from sksubrec._inference._predictor import PackedPrediction, Predictor


@public
@dataclass(frozen=True, eq=False)
class FoundObject:
    """An object in a photo.

    Attributes
    ----------
    label : object
        One of the model's ``classes_``: with presence/absence labels, a column number of y.
    score : float
        The probability of that class, allowing for the image being of no trained class.
    mask : ndarray of shape (height, width), dtype bool, or None
        The object's pixels in the EXIF-oriented image, at its own size. Never empty. None for a
        class whose training masks were all empty, such as a part without a defect.
    box : tuple of int, or None
        (top, left, bottom, right) of the mask, half-open.
    """

    label: Any
    score: float
    mask: NDArray[np.bool_] | None
    box: tuple[int, int, int, int] | None

    def __repr__(self) -> str:
        return f"FoundObject(label={self.label!r}, score={self.score:.3f}, box={self.box})"


@public
@dataclass(frozen=True, eq=False)
class Recognition:
    """What :func:`recognize` found in one photo.

    ``label``, ``score``, ``mask`` and ``box`` are those of the best object, or None without one.

    Attributes
    ----------
    scores : ndarray of shape (n_classes,)
        The model's ``predict_proba``, in the order of its ``classes_``. It assumes that the
        image is of a trained class.
    objects : list of FoundObject
        Best first. With presence/absence labels, one for each class that the model predicts.
        Empty if there is none, if none reached ``min_score``, or if the image is a clear outlier.
    """

    scores: NDArray[np.float64]
    objects: list[FoundObject]

    @property
    def label(self) -> Any:
        return self.objects[0].label if self.objects else None

    @property
    def score(self) -> float | None:
        return self.objects[0].score if self.objects else None

    @property
    def mask(self) -> NDArray[np.bool_] | None:
        return self.objects[0].mask if self.objects else None

    @property
    def box(self) -> tuple[int, int, int, int] | None:
        return self.objects[0].box if self.objects else None

    def __repr__(self) -> str:
        return f"Recognition({self.objects})"


def recognize(
    model: Any,
    X: Iterable[Any],
    *,
    min_score: float = 0.0,
    reject_unknown: bool = True,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Iterator[Recognition]:
    """Name the object in each photo, or each class that is present, and cut it out.

    Photos are read a batch at a time, as the results are consumed, so memory stays flat however
    many there are. The cache is neither read nor written, and masks in `X` are ignored.

    Parameters
    ----------
    model : Pipeline or search
        Fitted, and ending in a classifier with ``predict_proba``. Without a
        :class:`SubmodularSegmentSelector` or a :class:`SubcategoryEncoder` in it, each mask is the
        whole frame.
    X : iterable of Sample, path, ndarray or PIL image
        The photos. It may be a generator.
    min_score : float, default=0.0
        An object whose score is below this is left out.
    reject_unknown : bool, default=True
        Multiply each object's score by the probability that the image is of a trained class, and
        return no objects for a clear outlier. With False, scores are those of ``predict_proba``.
    n_jobs : int, default=None
        Worker processes. By default, as many as the model's first step is set to use, but none
        if its network is on a GPU.
    verbose : bool, default=None
        Whether to show a progress bar. By default, as the model's first step is set.

    Yields
    ------
    Recognition
        One for each photo, in order. A photo that cannot be read raises when its turn comes.

    Examples
    --------
    >>> from sksubrec import make_recognizer, recognize
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(10, n_classes=2, size=128, random_state=0)
    >>> model = make_recognizer().fit(scenes.data[:9], scenes.target[:9])
    >>> (found,) = recognize(model, [scenes.data[9].image])
    >>> found.label in model.classes_, found.mask.shape
    (True, (128, 128))
    """
    predictor = Predictor(scoring_steps(model), reject_unknown)
    check_number(min_score, "min_score", zero=True, at_most=1)
    records = (new_record(Sample(sample.image), i) for i, sample in enumerate(iter_samples(X)))
    predictor.check_fitted()
    n_jobs, verbose = execution(predictor.steps, n_jobs, verbose)
    predict = partial(predictor.predict_image, min_score=min_score)
    detach = partial(_detach, options=predictor.decoding_options)

    def generate_results() -> Iterator[Recognition]:
        with progress_bar("Recognising", len(X) if isinstance(X, Sized) else None, verbose) as bar:
            for packed in stream(predict, records, n_jobs, detach):
                if isinstance(packed, Exception):
                    raise packed
                bar.update()
                yield unpack_prediction(packed)

    return generate_results()


def _detach(record: Record, options: DecodingOptions) -> tuple[Record, int]:
    if is_path(record.sample.image):
        return record, 0
    # A copy, since a video reader fills the same buffer with its next frame.
    pixels = read_photo(record.sample, name=record.name, options=options).pixels
    return replace(record, sample=Sample(pixels)), pixels.nbytes


def unpack_prediction(packed: PackedPrediction) -> Recognition:
    """Return an image's result with Boolean masks and their bounding boxes."""
    objects = []
    for label, class_index, bits in packed.objects:
        mask = box = None
        if bits is not None:
            mask = np.unpackbits(bits, axis=1, count=packed.width).view(bool)
            rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
            box = (int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1)
        objects.append(FoundObject(label, float(packed.object_scores[class_index]), mask, box))
    return Recognition(packed.scores, objects)
