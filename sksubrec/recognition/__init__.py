"""The estimators of submodular object recognition."""

from sksubrec.recognition._bank import OverlapRegressorBank
from sksubrec.recognition._classifier import RidgeMaskClassifier
from sksubrec.recognition._encoder import SPMEncoder
from sksubrec.recognition._pooler import MaskPooler
from sksubrec.recognition._pretrained import PretrainedEncoder
from sksubrec.recognition._proposer import SegmentProposer
from sksubrec.recognition._selector import SubmodularSegmentSelector

__all__ = [
    "MaskPooler",
    "OverlapRegressorBank",
    "PretrainedEncoder",
    "RidgeMaskClassifier",
    "SPMEncoder",
    "SegmentProposer",
    "SubmodularSegmentSelector",
]
