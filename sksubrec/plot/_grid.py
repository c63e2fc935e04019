"""A search's scores over lambda and delta, as in the paper's Figure 3."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sksubrec.plot._panels import pyplot


class SelectionGridDisplay:
    """A heat map of a score over the selector's `entropy_weight` and `facility_cost`.

    Make one with :meth:`from_estimator` or :meth:`from_cv_results`.

    Parameters
    ----------
    entropy_weights : ndarray of shape (n_rows,)
        The value of lambda in each row.
    facility_costs : ndarray of shape (n_columns,)
        The value of delta in each column.
    scores : ndarray of shape (n_rows, n_columns)
        NaN where there is none.
    score_name : str, default="score"
        The label of the colour bar.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure that was drawn on.
    ax_ : matplotlib Axes
        The axes that were drawn on.
    im_ : matplotlib AxesImage
        The heat map.

    Examples
    --------
    >>> from sksubrec.plot import SelectionGridDisplay
    >>> cv_results = {
    ...     "param_select__entropy_weight": [0, 0, 1.5, 1.5],
    ...     "param_select__facility_cost": [0.5, 2, 0.5, 2],
    ...     "mean_test_score": [0.6, 0.7, 0.8, 0.9],
    ... }
    >>> SelectionGridDisplay.from_cv_results(cv_results).scores
    array([[0.6, 0.7],
           [0.8, 0.9]])
    """

    def __init__(
        self,
        entropy_weights: NDArray[np.float64],
        facility_costs: NDArray[np.float64],
        scores: NDArray[np.float64],
        score_name: str = "score",
    ) -> None:
        self.entropy_weights = entropy_weights
        self.facility_costs = facility_costs
        self.scores = scores
        self.score_name = score_name

    def plot(self, ax: Any = None, *, cmap: Any = "viridis", colorbar: bool = True) -> Self:
        """Draw the heat map. The best score is in bold.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. By default, on a new figure.
        cmap : str or Colormap, default="viridis"
            The colours of the scores.
        colorbar : bool, default=True
            Whether to add a colour bar.

        Returns
        -------
        SelectionGridDisplay
            This display.
        """
        self.ax_ = ax = pyplot().subplots(layout="constrained")[1] if ax is None else ax
        self.figure_, self.im_ = ax.figure, ax.imshow(self.scores, cmap=cmap, origin="lower")
        ax.set_xticks(range(len(self.facility_costs)), [f"{x:g}" for x in self.facility_costs])
        ax.set_yticks(range(len(self.entropy_weights)), [f"{y:g}" for y in self.entropy_weights])
        ax.set(xlabel=r"facility_cost ($\delta$)", ylabel=r"entropy_weight ($\lambda$)")
        # The colour bar widens a range of no width, and so changes the colours.
        if colorbar:
            self.figure_.colorbar(self.im_, ax=ax, label=self.score_name)
        for row, column in np.argwhere(np.isfinite(self.scores)):
            score = self.scores[row, column]
            ink = "black" if np.mean(self.im_.to_rgba(score)[:2]) > 0.5 else "white"
            weight = "bold" if score == np.nanmax(self.scores) else "normal"
            ax.text(column, row, f"{score:.3f}", ha="center", va="center", color=ink, weight=weight)
        return self

    @classmethod
    def from_estimator(cls, search: Any, *, score: str | None = None, ax: Any = None) -> Self:
        """Draw a search's results, as :meth:`from_cv_results` does.

        Parameters
        ----------
        search : search or Pipeline
            A fitted search in which both parameters vary, or a model that
            :func:`~sksubrec.workflow.train` tuned.
        score : str, default=None
            Which of several scorers to draw; by default that of ``refit``, or else the first.
        ax : matplotlib Axes, default=None
            Where to draw. By default, on a new figure.

        Returns
        -------
        SelectionGridDisplay
            It has been drawn.
        """
        results = getattr(search, "cv_results_", None) or getattr(search, "tuning_", None)
        if results is None:
            raise ValueError("Expected a fitted search, or a model trained with tune=True.")
        if score is None and isinstance(refit := getattr(search, "refit", None), str):
            score = refit if f"mean_test_{refit}" in results else None
        return cls.from_cv_results(results, score=score, ax=ax)

    @classmethod
    def from_cv_results(
        cls, cv_results: Mapping[str, Any], *, score: str | None = None, ax: Any = None
    ) -> Self:
        """Draw the mean test scores. Where other parameters vary too, each cell shows their best.

        Parameters
        ----------
        cv_results : dict or DataFrame
            A search's ``cv_results_``, in which both parameters appear.
        score : str, default=None
            Which of several scorers to draw; by default the first.
        ax : matplotlib Axes, default=None
            Where to draw. By default, on a new figure.

        Returns
        -------
        SelectionGridDisplay
            It has been drawn.
        """
        names = [k.removeprefix("mean_test_") for k in cv_results if k.startswith("mean_test_")]
        score = next(iter(names), None) if score is None else score
        if score not in names:
            raise ValueError(f"score must be one of {names}; got {score!r}.")
        points = np.array(
            [_column(cv_results, name) for name in ("entropy_weight", "facility_cost")]
        )
        placed = np.isfinite(points).all(axis=0)
        (weights, rows), (costs, columns) = (
            np.unique(values, return_inverse=True) for values in points[:, placed]
        )
        scores = np.full((len(weights), len(costs)), np.nan)
        np.fmax.at(scores, (rows, columns), np.asarray(cv_results[f"mean_test_{score}"])[placed])
        return cls(weights, costs, scores, str(score)).plot(ax)


def _column(cv_results: Mapping[str, Any], parameter: str) -> NDArray[np.float64]:
    """A parameter's value for each candidate, and NaN where a candidate does not set it."""
    for key in cv_results:
        if key.startswith("param_") and key.endswith(f"_{parameter}"):
            return np.ma.filled(np.ma.asarray(cv_results[key], dtype=np.float64), np.nan)
    raise ValueError(f"The search does not vary {parameter}. Put select__{parameter} in its grid.")
