"""Choose a few segments that between them come close to every likely object."""

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec.submodular import select_facilities

# How much likelier a candidate is to be the main object, in log-odds for each unit of its score.
CONFIDENCE = 7
# The share of the clients' weight that goes to objects other than the main one.
OTHER_OBJECTS = 0.3
# The weight of the guess that the object fills the frame, which leaves no outline to score.
WHOLE_PHOTO = 0.005
# The share of a segment's prominence that comes from the other candidates.
CONSENSUS = 0.8


def pairwise_overlaps(members: NDArray[np.bool_], areas: Floats) -> Floats:
    """The intersection over union of each pair of non-empty segments."""
    weighted: NDArray = members * np.sqrt(areas)
    shared = weighted @ weighted.T
    sizes = shared.diagonal()
    return shared / (sizes[:, None] + sizes - shared)


def choose_segments(
    overlaps: Floats, scores: Floats, n_segments: int
) -> tuple[NDArray[np.intp], Floats]:
    """Greedily maximise the expected squared overlap of an object with its best proposal.

    Every candidate is a guess at an object, and so a client in a facility location problem.

    Parameters
    ----------
    overlaps : ndarray of shape (n_candidates, n_candidates)
        The intersection over union of each pair of distinct candidates. The first is the whole
        photo.
    scores : ndarray of shape (n_candidates, 2)
        Each one's predicted overlap with the main object and with any, in (0, 1].
    n_segments : int
        The most to choose. A longer choice starts with the shorter one.

    Returns
    -------
    chosen : ndarray of shape (n_chosen,)
        Candidates in the order of choice.
    prominence : ndarray of shape (n_chosen,)
        The expected overlap of each with the main object.
    """
    similarity = overlaps * overlaps
    # Near copies share their weight in part: that a segment was found often is some evidence.
    crowding = np.sqrt(np.einsum("ij,ij->i", similarity, similarity))
    main, other = np.exp(CONFIDENCE * scores[:, 0]) / crowding, scores[:, 1] ** 2 / crowding
    main, other = main / main.sum(), other / other.sum()
    weights = (1 - OTHER_OBJECTS) * main + OTHER_OBJECTS * other
    weights[0] += WHOLE_PHOTO
    chosen, _ = select_facilities(similarity, n_segments, client_weights=weights)
    prominence = CONSENSUS * (overlaps[chosen] @ main) + (1 - CONSENSUS) * scores[chosen, 0]
    return chosen, prominence
