"""The confidence map of the selected segments, as in the paper's Figures 1, 4 and 5."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from sksubrec._core.drawing import TRUE_COLOUR, draw_masks
from sksubrec._core.records import Record
from sksubrec._core.segments import resample
from sksubrec._fitted import class_names
from sksubrec._inference import localize_selection
from sksubrec.plot._panels import (
    MAX_SIDE,
    make_panels,
    show,
    show_masked,
    transform_until,
    true_mask,
)

_SYMBOLS = {
    "entropy_weight": "\N{GREEK SMALL LETTER LAMDA}",
    "facility_cost": "\N{GREEK SMALL LETTER DELTA}",
}
_N_LIKELIEST = 3


class ConfidenceDisplay:
    """A photo and its true mask, then confidence maps, each above the mask that it gives.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    photo : ndarray of shape (height, width, 3)
        The photo.
    confidences : sequence of ndarray
        Maps from 0 to 1, each stretched over the photo, as the masks are.
    masks : sequence of ndarray of bool
        The mask that each map gives.
    titles : sequence of str
        One for each map.
    truth : ndarray of bool, default=None
        The true mask.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure that was drawn on.
    axes_ : ndarray of shape (2, 1 + n_maps) of matplotlib Axes
        The photo and the maps, above the masks.

    Examples
    --------
    >>> from sksubrec import make_recognizer
    >>> from sksubrec.datasets import make_scenes
    >>> from sksubrec.plot import ConfidenceDisplay
    >>> scenes = make_scenes(6, n_classes=2, size=96, random_state=0)
    >>> model = make_recognizer().fit(scenes.data[:4], scenes.target[:4])
    >>> settings = [{"entropy_weight": 0}, {}]
    >>> display = ConfidenceDisplay.from_estimator(model, scenes.data[4], settings=settings)
    >>> display.axes_.shape
    (2, 3)
    """

    def __init__(
        self,
        photo: NDArray[np.uint8],
        confidences: Sequence[NDArray[np.floating]],
        masks: Sequence[NDArray[np.bool_]],
        titles: Sequence[str],
        truth: NDArray[np.bool_] | None = None,
    ) -> None:
        self.photo = photo
        self.confidences = confidences
        self.masks = masks
        self.titles = titles
        self.truth = truth

    def plot(self, ax: Any = None, *, cmap: Any = "turbo", colorbar: bool = True) -> Self:
        """Draw the maps and their masks.

        Parameters
        ----------
        ax : array-like of matplotlib Axes, default=None
            Two rows, each of one more than there are maps. By default, those of a new figure.
        cmap : str or Colormap, default="turbo"
            The colours of the maps. By default, red is high.
        colorbar : bool, default=True
            Whether to add a colour bar.

        Returns
        -------
        ConfidenceDisplay
            This display.
        """
        n_columns = 1 + len(self.confidences)
        self.axes_ = make_panels(ax, 2 * n_columns, n_columns).reshape(2, n_columns)
        (first, *maps), (second, *results) = self.axes_
        show(first, self.photo, "photo")
        second.set_axis_off()
        if self.truth is not None:
            show(second, draw_masks(self.photo, [(self.truth, TRUE_COLOUR)]), "true mask")
        for panel, confidence, title in zip(maps, self.confidences, self.titles, strict=True):
            stretched = resample(confidence, (len(self.photo), self.photo.shape[1]))
            image = show(panel, stretched, title, cmap=cmap, vmin=0, vmax=1)
        for panel, mask in zip(results, self.masks, strict=True):
            show_masked(panel, self.photo, [mask], "mask")
        self.figure_ = first.figure
        if colorbar:
            self.figure_.colorbar(image, ax=self.axes_, label="confidence", shrink=0.6)
        return self

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        photo: Any,
        *,
        settings: Sequence[Mapping[str, Any]] = ({},),
        classes: Sequence[Any] | None = None,
        ax: Any = None,
    ) -> Self:
        """Select again under each of some settings, and draw the maps. Nothing is refitted.

        Parameters
        ----------
        model : Pipeline or search
            Fitted, with a :class:`~sksubrec.SubmodularSegmentSelector`. It is left unchanged.
        photo : Sample, path, ndarray or PIL image
            Its mask, if it has one, is drawn too.
        settings : sequence of dict, default=({},)
            For each map, the selector's parameters that differ from the model's. Figure 4 varies
            ``facility_cost``, and Figure 5 sets ``{"entropy_weight": 0}`` beside ``{}``.
        classes : sequence of int or str, default=None
            For a model of presence/absence, the columns or names of the classes to draw a map for,
            as in Figure 1. By default, the three that the regressors favour.
        ax : array-like of matplotlib Axes, default=None
            As for :meth:`plot`.

        Returns
        -------
        ConfidenceDisplay
            It has been drawn.
        """
        if isinstance(settings, Mapping) or not settings:
            raise ValueError('settings must be a list of dicts, such as [{"facility_cost": 4}].')
        selector, record = transform_until(model, photo, "selection")
        queries = _queries(model, record, classes)
        selected = [clone(selector).set_params(**each).transform([record])[0] for each in settings]
        pixels = record.read(MAX_SIDE).pixels
        confidences, masks, titles = [], [], []
        for (query, name), (chosen, again) in product(
            queries.items(), zip(settings, selected, strict=True)
        ):
            confidences.append(again.selection.confidence[query][record.proposals.superpixels])
            mask = localize_selection(again).predict_full_size_mask(query)
            masks.append(resample(mask, (len(pixels), pixels.shape[1])))
            words = [f"{_SYMBOLS.get(key, key)} = {value}" for key, value in chosen.items()]
            heading = ", ".join(filter(None, [name, *words])) or "the model's settings"
            titles.append(f"{heading}\n{len(again.selection.indices[query])} selected")
        truth = true_mask(record, record.proposals.photo_shape)
        return cls(pixels, confidences, masks, titles, truth.object if truth else None).plot(ax)


def _queries(model: Any, record: Record, classes: Sequence[Any] | None) -> dict[int, str]:
    """The selections to draw, with the names of their classes."""
    if not record.scores.presence:
        if classes is not None:
            raise ValueError("This model selects one object whatever its class. Omit classes.")
        return {0: ""}
    names = class_names(model)
    if classes is None:
        classes = np.argsort(-record.scores.overlaps.max(axis=0))[:_N_LIKELIEST].tolist()
    columns: dict[Any, int] = {key: i for i, name in enumerate(names) for key in (i, name)}
    if not len(classes) or any(each not in columns for each in classes):
        raise ValueError(f"classes must be a list of columns, or of names among {names}.")
    return {columns[each]: names[columns[each]] for each in classes}
