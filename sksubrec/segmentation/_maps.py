"""All that the networks say of a photo's base regions."""

from dataclasses import dataclass

from sksubrec._core.arrays import Floats
from sksubrec.segmentation._figure import Cues, figure_logits, growth_logits, place_seeds
from sksubrec.segmentation._hierarchy import Hierarchy
from sksubrec.segmentation._network import Model
from sksubrec.segmentation._windows import window_logits


@dataclass(frozen=True, eq=False)
class Maps:
    """Log-odds that each base region is in an object.

    Attributes
    ----------
    figure : ndarray of shape (n_regions, 2)
        In the main object, and in any.
    growth : ndarray of shape (n_seeds, n_regions)
        In the object that holds each seed.
    windows : ndarray of shape (n_windows, n_regions)
        In the object that about fills each window.
    """

    figure: Floats
    growth: Floats
    windows: Floats


def predict_maps(hierarchy: Hierarchy, cues: Cues, model: Model) -> Maps:
    """Apply the figure, growth and window networks."""
    figure = figure_logits(hierarchy, cues, model)
    growth = growth_logits(hierarchy, cues, figure, place_seeds(hierarchy, figure), model)
    return Maps(figure, growth, window_logits(hierarchy, cues, figure, model))
