"""Recognition by the relevances of subcategories: parts that recur within and across classes."""

from sksubrec.subcategories._classifier import RelevanceClassifier
from sksubrec.subcategories._detections import Detections, Explanation
from sksubrec.subcategories._encoder import SubcategoryEncoder

__all__ = ["Detections", "Explanation", "RelevanceClassifier", "SubcategoryEncoder"]
