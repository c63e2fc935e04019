"""Pictures of what a model does, in the manner of scikit-learn's displays. They need matplotlib."""

from sksubrec.plot._confidence import ConfidenceDisplay
from sksubrec.plot._grid import SelectionGridDisplay
from sksubrec.plot._proposals import ProposalsDisplay
from sksubrec.plot._recognition import RecognitionDisplay
from sksubrec.plot._subcategories import RelevanceDisplay, SubcategoryDisplay

__all__ = [
    "ConfidenceDisplay",
    "ProposalsDisplay",
    "RecognitionDisplay",
    "RelevanceDisplay",
    "SelectionGridDisplay",
    "SubcategoryDisplay",
]
