"""Figure-ground segments of one photo."""

from sksubrec._core.segments import Proposals, Segments
from sksubrec.segmentation._network import load_proposal_model
from sksubrec.segmentation._proposals import propose_segments

__all__ = ["Proposals", "Segments", "load_proposal_model", "propose_segments"]
