"""Photos with the objects that were found in them."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.records import as_records
from sksubrec._core.sample import as_samples
from sksubrec._core.segments import resample
from sksubrec._fitted import class_names, is_presence
from sksubrec._inference import Recognition, recognize
from sksubrec.plot._panels import make_panels, read_displayed_pixels, show_masked

_MAX_PHOTOS = 200


class RecognitionDisplay:
    """Photos, one to a panel, with their objects outlined and named.

    Make one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    photos : sequence of ndarray of shape (height, width, 3)
        The photos, as uint8.
    masks : sequence of list of ndarray of bool
        Each photo's objects, which are stretched over it.
    titles : sequence of str
        One for each panel.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure that was drawn on.
    axes_ : ndarray of matplotlib Axes
        The panels.

    Examples
    --------
    >>> from sksubrec import make_recognizer
    >>> from sksubrec.datasets import make_scenes
    >>> from sksubrec.plot import RecognitionDisplay
    >>> scenes = make_scenes(6, n_classes=2, size=96, random_state=0)
    >>> model = make_recognizer().fit(scenes.data[:4], scenes.target[:4])
    >>> display = RecognitionDisplay.from_estimator(model, scenes.data[4:])
    >>> len(display.axes_)
    2
    """

    def __init__(
        self,
        photos: Sequence[NDArray[np.uint8]],
        masks: Sequence[list[NDArray[np.bool_]]],
        titles: Sequence[str],
    ) -> None:
        self.photos = photos
        self.masks = masks
        self.titles = titles

    def plot(self, ax: Any = None, *, n_columns: int = 4) -> Self:
        """Draw the photos.

        Parameters
        ----------
        ax : array-like of matplotlib Axes, default=None
            One for each photo. By default, those of a new figure.
        n_columns : int, default=4
            The panels in a row of a new figure.

        Returns
        -------
        RecognitionDisplay
            This display.
        """
        self.axes_ = make_panels(ax, len(self.photos), n_columns)
        for each in zip(self.axes_, self.photos, self.masks, self.titles, strict=True):
            show_masked(*each)
        self.figure_ = self.axes_[0].figure
        return self

    @classmethod
    def from_estimator(cls, model: Any, X: Any, *, min_score: float = 0.0, ax: Any = None) -> Self:
        """Recognise up to 200 photos, and draw the results.

        Parameters
        ----------
        model : Pipeline or search
            Fitted.
        X : list of Sample, path, ndarray or PIL image
            The photos.
        min_score : float, default=0.0
            As for :func:`~sksubrec.recognize`.
        ax : array-like of matplotlib Axes, default=None
            One for each panel. By default, those of a new figure.

        Returns
        -------
        RecognitionDisplay
            It has been drawn.
        """
        samples, names = as_samples(X), class_names(model) if is_presence(model) else None
        results = recognize(model, samples, min_score=min_score)
        return cls._from_results(samples, results, names, model).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        X: Any,
        results: Iterable[Recognition],
        *,
        target_names: Sequence[str] | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw what :func:`~sksubrec.recognize` gave for up to 200 photos.

        Parameters
        ----------
        X : list of Sample, path, ndarray or PIL image
            The photos.
        results : iterable of Recognition
            One for each photo.
        target_names : sequence of str, default=None
            The names of labels that are column numbers.
        ax : array-like of matplotlib Axes, default=None
            One for each panel. By default, those of a new figure.

        Returns
        -------
        RecognitionDisplay
            It has been drawn.
        """
        return cls._from_results(X, results, target_names, None).plot(ax)

    @classmethod
    def _from_results(
        cls, X: Any, results: Iterable[Recognition], target_names: Sequence[str] | None, model: Any
    ) -> Self:
        records = as_records(X)
        if len(records) > _MAX_PHOTOS:
            raise ValueError(f"One figure holds {_MAX_PHOTOS} photos at most. Pass a slice of X.")
        photos, masks, titles = [], [], []
        for record, found in zip(records, results, strict=True):
            pixels = read_displayed_pixels(record, model)
            photos.append(pixels)
            shape = (len(pixels), pixels.shape[1])
            masks.append([resample(o.mask, shape) for o in found.objects if o.mask is not None])
            lines = [
                f"{o.label if target_names is None else target_names[o.label]} {o.score:.0%}"
                for o in found.objects
            ]
            titles.append("\n".join(lines) or "unknown")
        return cls(photos, masks, titles)
