"""Greedy facility location, and the similarity of histograms that it runs on."""

from sksubrec.submodular._chi2 import chi2_similarity
from sksubrec.submodular._selection import select_facilities

__all__ = ["chi2_similarity", "select_facilities"]
