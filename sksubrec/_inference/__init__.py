"""Inference with a fitted pipeline: one `Predictor`, and the public functions built on it."""

from sksubrec._inference._explain import explain, get_subcategory_localizer
from sksubrec._inference._localizers import Localization, localize_selection
from sksubrec._inference._predictor import Classification, Predictor
from sksubrec._inference._recognize import FoundObject, Recognition, recognize, unpack_prediction

__all__ = [
    "Classification",
    "FoundObject",
    "Localization",
    "Predictor",
    "Recognition",
    "explain",
    "get_subcategory_localizer",
    "localize_selection",
    "recognize",
    "unpack_prediction",
]
