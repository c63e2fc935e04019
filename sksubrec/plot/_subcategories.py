"""Which regions decided a photo's class, and what a subcategory looks like."""

from collections.abc import Sequence
from heapq import nlargest
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from sksubrec._core.records import as_records
from sksubrec._core.segments import Segments, resample
from sksubrec._inference import Predictor, explain, get_subcategory_localizer
from sksubrec.plot._panels import make_panels, read_displayed_pixels, show, show_masked
from sksubrec.subcategories import Explanation

_MARGIN = 0.15


class RelevanceDisplay:
    """A photo, its map of relevance, and its most and least relevant regions.

    Make one with :meth:`from_estimator`. The regions are among those where a subcategory, or a
    part of one, is present. The whole frame is never given as the least relevant.

    Parameters
    ----------
    photo : ndarray of shape (height, width, 3)
        At any size.
    explanation : Explanation
        The photo's, from :func:`~sksubrec.explain`.
    n_regions : int, default=1
        How many regions to show of each kind.

    Attributes
    ----------
    most_relevant_, least_relevant_ : ndarray of int
        The regions shown, extremes first. There are fewer if few subcategories are present.
    figure_ : matplotlib Figure
        The figure that was drawn on.
    axes_ : ndarray of shape (2 + 2 * n_regions,) of matplotlib Axes
        The panels.

    Examples
    --------
    >>> from sksubrec import make_subcategory_recognizer
    >>> from sksubrec.datasets import make_carts
    >>> from sksubrec.plot import RelevanceDisplay
    >>> carts = make_carts(6, n_classes=2, size=96, random_state=0)
    >>> model = make_subcategory_recognizer().fit(carts.data, carts.target)
    >>> display = RelevanceDisplay.from_estimator(model, carts.data[0])
    >>> len(display.axes_)
    4
    """

    def __init__(
        self, photo: NDArray[np.uint8], explanation: Explanation, *, n_regions: int = 1
    ) -> None:
        self.photo = photo
        self.explanation = explanation
        self.n_regions = n_regions

    def plot(self, ax: Any = None, *, cmap: Any = "inferno") -> Self:
        """Draw the photo, the map and the regions.

        Parameters
        ----------
        ax : array-like of matplotlib Axes, default=None
            ``2 + 2 * n_regions`` of them. By default, those of a new figure.
        cmap : str or Colormap, default="inferno"
            The colours of the map.

        Returns
        -------
        RelevanceDisplay
            This display.
        """
        count = check_scalar(self.n_regions, "n_regions", Integral, min_val=1)
        found, relevances = self.explanation.detections, self.explanation.region_relevances
        matches = found.matches[found.present]
        # Of equally relevant regions, the largest is the most telling, and has the lowest number.
        regions = np.unique(matches[matches >= 0])
        self.most_relevant_ = regions[np.argsort(-relevances[regions], kind="stable")[:count]]
        regions = np.setdiff1d(regions, [0, *self.most_relevant_])
        self.least_relevant_ = regions[np.argsort(relevances[regions], kind="stable")[:count]]

        self.axes_ = axes = make_panels(ax, 2 + 2 * count, 2 + 2 * count)
        self.figure_ = axes[0].figure
        show(axes[0], self.photo, str(self.explanation.label))
        heat = self.explanation.relevance_map((len(self.photo), self.photo.shape[1]))
        show(axes[1], heat, "relevance", cmap=cmap, vmin=0, vmax=heat.max() or 1)
        for panel in axes[2:]:
            panel.set_axis_off()
        for panels, chosen, title in [
            (axes[2:], self.most_relevant_, "most relevant"),
            (axes[2 + count :], self.least_relevant_, "least relevant"),
        ]:
            for panel, region in zip(panels, chosen, strict=False):
                mask = _draw(found.regions, region)
                show_masked(panel, self.photo, [mask], f"{title}: {relevances[region]:.0%}")
        return self

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        photo: Any,
        *,
        label: Any = None,
        n_regions: int = 1,
        ax: Any = None,
        cmap: Any = "inferno",
    ) -> Self:
        """Explain one photo, and draw it.

        Parameters
        ----------
        model : Pipeline or search
            A fitted :func:`~sksubrec.make_subcategory_recognizer`.
        photo : Sample, path, ndarray or PIL image
            The photo.
        label : object, default=None
            The class to explain. By default, the predicted one.
        n_regions : int, default=1
            How many regions to show of each kind.
        ax : array-like of matplotlib Axes, default=None
            As for :meth:`plot`.
        cmap : str or Colormap, default="inferno"
            The colours of the map.

        Returns
        -------
        RelevanceDisplay
            It has been drawn.
        """
        records = as_records([photo])
        (explanation,) = explain(model, records, None if label is None else [label])
        pixels = read_displayed_pixels(records[0], model)
        return cls(pixels, explanation, n_regions=n_regions).plot(ax, cmap=cmap)


class SubcategoryDisplay:
    """A subcategory's members in some photos, and the classes that share it.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    photos : sequence of ndarray of shape (height, width, 3)
        The photos, as uint8.
    masks : sequence of ndarray of bool
        The member in each photo. It is stretched over the photo.
    titles : sequence of str
        One for each photo.
    classes : sequence
        The model's classes.
    sharing, relevances : ndarray of shape (n_classes,)
        The share of each class's training photos that gave it a member, and its relevance there.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure that was drawn on.
    axes_ : ndarray of shape (n_photos + 1,) of matplotlib Axes
        The last holds the bars.

    Examples
    --------
    >>> from sksubrec import make_subcategory_recognizer
    >>> from sksubrec.datasets import make_carts
    >>> from sksubrec.plot import SubcategoryDisplay
    >>> carts = make_carts(6, n_classes=2, size=96, random_state=0)
    >>> model = make_subcategory_recognizer().fit(carts.data, carts.target)
    >>> display = SubcategoryDisplay.from_estimator(model, carts.data, subcategory=0, n_members=3)
    >>> len(display.photos)
    3
    """

    def __init__(
        self,
        photos: Sequence[NDArray[np.uint8]],
        masks: Sequence[NDArray[np.bool_]],
        titles: Sequence[str],
        *,
        classes: Sequence[Any],
        sharing: NDArray[np.floating],
        relevances: NDArray[np.floating],
    ) -> None:
        self.photos = photos
        self.masks = masks
        self.titles = titles
        self.classes = classes
        self.sharing = sharing
        self.relevances = relevances

    def plot(self, ax: Any = None, *, max_classes: int = 6) -> Self:
        """Draw the members, and the bars of the classes.

        Parameters
        ----------
        ax : array-like of matplotlib Axes, default=None
            One for each photo, and one for the bars. By default, those of a new figure.
        max_classes : int, default=6
            The most classes to draw bars for: those that have the subcategory most often.

        Returns
        -------
        SubcategoryDisplay
            This display.
        """
        check_scalar(max_classes, "max_classes", Integral, min_val=1)
        self.axes_ = make_panels(ax, len(self.photos) + 1, 6)
        *panels, bars = self.axes_
        self.figure_ = bars.figure
        for member in zip(panels, self.photos, self.masks, self.titles, strict=True):
            _show_member(*member)
        shown = np.lexsort((-self.relevances, -self.sharing))[:max_classes]
        rows = np.arange(len(shown))
        bars.barh(rows - 0.2, self.sharing[shown], 0.4, label="share of photos")
        bars.barh(rows + 0.2, self.relevances[shown], 0.4, label="relevance")
        bars.set_yticks(rows, [str(self.classes[i]) for i in shown], parse_math=False)
        bars.set(xlim=(0, 1), ylim=(len(shown) - 0.5, -0.5))
        bars.legend(loc="lower center", bbox_to_anchor=(0.5, 1), fontsize="small", frameon=False)
        return self

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        y: Any = None,
        *,
        subcategory: int,
        n_members: int = 5,
        ax: Any = None,
        max_classes: int = 6,
    ) -> Self:
        """Find a subcategory's likeliest members, and draw them.

        Parameters
        ----------
        model : Pipeline or search
            A fitted :func:`~sksubrec.make_subcategory_recognizer`. It keeps no photos.
        X : list of Sample, path, ndarray or PIL image
            The photos to look in, such as the training photos.
        y : array-like of shape (n_samples,), default=None
            Their classes, for the titles.
        subcategory : int
            A column of the encoder's output.
        n_members : int, default=5
            The most members to show.
        ax : array-like of matplotlib Axes, default=None
            As for :meth:`plot`.
        max_classes : int, default=6
            The most classes to draw bars for.

        Returns
        -------
        SubcategoryDisplay
            It has been drawn.
        """
        localizer = get_subcategory_localizer(Predictor.from_model(model))
        encoder, classifier = localizer.encoder, localizer.classifier
        last = encoder.n_subcategories_ - 1
        check_scalar(subcategory, "subcategory", Integral, min_val=0, max_val=last)
        check_scalar(n_members, "n_members", Integral, min_val=1)
        records = as_records(X)
        if y is not None and len(y) != len(records):
            raise ValueError(f"X holds {len(records)} photos but y holds {len(y)} labels.")
        names = [""] * len(records) if y is None else [f"{label}: " for label in y]
        found = (explanation.detections for explanation in explain(model, records))
        best = nlargest(n_members, enumerate(found), lambda each: each[1].posteriors[subcategory])
        # A class whose photos all had a weight of 0 is known to the encoder alone.
        known = np.isin(encoder.classes_, classifier.classes_)
        return cls(
            [read_displayed_pixels(records[i], model) for i, _ in best],
            [_draw(each.regions, each.matches[subcategory, 0]) for _, each in best],
            [f"{names[i]}{each.posteriors[subcategory]:.2f}" for i, each in best],
            classes=classifier.classes_,
            sharing=encoder.sharing_[known, subcategory],
            relevances=classifier.relevances_[:, subcategory],
        ).plot(ax, max_classes=max_classes)


def _draw(regions: Segments, region: int) -> NDArray[np.bool_]:
    return regions.members[region].take(regions.superpixels)


def _show_member(ax: Any, photo: NDArray[np.uint8], mask: NDArray[np.bool_], title: str) -> None:
    """Draw a region, and zoom in on it."""
    mask = resample(mask, (len(photo), photo.shape[1]))
    rows, columns = np.nonzero(mask)
    margin = round(_MARGIN * max(np.ptp(rows), np.ptp(columns)))
    window = tuple(slice(max(v.min() - margin, 0), v.max() + margin + 1) for v in (rows, columns))
    show_masked(ax, photo[window], [mask[window]], title)
