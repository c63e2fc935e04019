"""A photo's segment proposals."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from sksubrec._core.records import Record, as_records
from sksubrec._core.segments import Proposals
from sksubrec.plot._panels import MAX_SIDE, make_panels, show_masked, transform_until, true_mask
from sksubrec.recognition import SegmentProposer


class ProposalsDisplay:
    """Segments of one photo, one to a panel.

    Make one with :meth:`from_photo` or :meth:`from_estimator`.

    Parameters
    ----------
    photo : ndarray of shape (height, width, 3)
        The photo.
    masks : ndarray of shape (n_segments, rows, columns), dtype bool
        Each is stretched over the photo.
    titles : sequence of str
        One for each segment.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure that was drawn on.
    axes_ : ndarray of matplotlib Axes
        The panels.

    Examples
    --------
    >>> from sksubrec.datasets import make_scenes
    >>> from sksubrec.plot import ProposalsDisplay
    >>> (scene,) = make_scenes(1, random_state=0).data
    >>> ProposalsDisplay.from_photo(scene, n_shown=4).masks.shape
    (4, 160, 160)
    """

    def __init__(
        self, photo: NDArray[np.uint8], masks: NDArray[np.bool_], titles: Sequence[str]
    ) -> None:
        self.photo = photo
        self.masks = masks
        self.titles = titles

    def plot(self, ax: Any = None, *, n_columns: int = 4) -> Self:
        """Draw the segments.

        Parameters
        ----------
        ax : array-like of matplotlib Axes, default=None
            One for each segment. By default, those of a new figure.
        n_columns : int, default=4
            The panels in a row of a new figure.

        Returns
        -------
        ProposalsDisplay
            This display.
        """
        self.axes_ = make_panels(ax, len(self.masks), n_columns)
        for panel, mask, title in zip(self.axes_, self.masks, self.titles, strict=True):
            show_masked(panel, self.photo, [mask], title)
        self.figure_ = self.axes_[0].figure
        return self

    @classmethod
    def from_photo(cls, photo: Any, *, n_shown: int = 12, ax: Any = None) -> Self:
        """Draw the first proposals of the default proposer, which needs no training.

        Parameters
        ----------
        photo : Sample, path, ndarray or PIL image
            If it has a mask, each title gives the IoU, and the last panel shows the best proposal.
        n_shown : int, default=12
            The most panels.
        ax : array-like of matplotlib Axes, default=None
            One for each panel. By default, those of a new figure.

        Returns
        -------
        ProposalsDisplay
            It has been drawn.
        """
        (record,) = SegmentProposer().transform(as_records([photo]))
        return cls._from_record(record, n_shown).plot(ax)

    @classmethod
    def from_estimator(cls, model: Any, photo: Any, *, n_shown: int = 12, ax: Any = None) -> Self:
        """Draw the first proposals of a model's own proposer.

        Parameters
        ----------
        model : Pipeline or search
            Fitted, with a :class:`~sksubrec.SegmentProposer`.
        photo : Sample, path, ndarray or PIL image
            If it has a mask, each title gives the IoU, and the last panel shows the best proposal.
        n_shown : int, default=12
            The most panels.
        ax : array-like of matplotlib Axes, default=None
            One for each panel. By default, those of a new figure.

        Returns
        -------
        ProposalsDisplay
            It has been drawn.
        """
        return cls._from_record(transform_until(model, photo, "proposals")[1], n_shown).plot(ax)

    @classmethod
    def _from_record(cls, record: Record, n_shown: int) -> Self:
        check_scalar(n_shown, "n_shown", Integral, min_val=1)
        proposals: Proposals = record.proposals
        shown = np.arange(min(n_shown, len(proposals)))
        titles = [f"{rank + 1}" for rank in shown]
        if truth := true_mask(record, proposals.photo_shape):
            overlaps = proposals.overlaps(truth.object, truth.void)
            best = overlaps.argmax()
            shown[-1] = max(best, shown[-1])
            titles = [
                f"{i + 1}: IoU {overlaps[i]:.2f}{', the best' * int(i == best)}" for i in shown
            ]
        masks = proposals.members[shown][:, proposals.superpixels]
        return cls(record.read(MAX_SIDE).pixels, masks, titles)
