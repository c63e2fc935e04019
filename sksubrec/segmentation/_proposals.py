"""Ranked figure-ground segments of one photo."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from sksubrec._core.images import PER_IMAGE_OPTIONS, Photo, read_photo
from sksubrec._core.segments import Proposals
from sksubrec.segmentation._candidates import find_candidates
from sksubrec.segmentation._coverage import choose_segments, pairwise_overlaps
from sksubrec.segmentation._figure import appearance, find_cues
from sksubrec.segmentation._graph import POSITION
from sksubrec.segmentation._hierarchy import build_hierarchy
from sksubrec.segmentation._maps import predict_maps
from sksubrec.segmentation._network import (
    Model,
    load_proposal_model,
    predict_logits,
    sigmoid,
    standardize,
)
from sksubrec.segmentation._ranking import describe_segments


def propose_segments(
    image: Any, n_segments: int = 100, *, max_side: int = 300, model: Model | None = None
) -> Proposals:
    """Propose segments of a photo that may be objects.

    Parametric min-cuts on a graph of superpixels, and the regions of a merge hierarchy, give
    several hundred candidates. A learned ranker scores them, and greedy facility location keeps
    those that between them come closest to every likely object. The result is deterministic.

    Parameters
    ----------
    image : path, ndarray, PIL image or Sample
        The photo. A sample's mask is ignored.
    n_segments : int, default=100
        The most segments to return. Asking for fewer gives the start of the same list, in about
        the same time.
    max_side : int, default=300
        A larger photo is shrunk to this many pixels on its longer side, though no side is worked
        on at fewer than 32. The shipped model is trained for 160 to 300.
    model : mapping of str to ndarray, default=None
        Arrays written by ``tools/train_proposer.py``. By default, those that
        `load_proposal_model` returns.

    Returns
    -------
    Proposals
        At least one segment; none is empty and no two are equal. Each is the best addition to
        those before it, so the first few are varied. ``prominence`` is each one's predicted
        overlap with the photo's main object, and ``objectness`` with any object.
        ``to_masks()`` draws them at the photo's size.

    See Also
    --------
    load_proposal_model : The default model.

    Notes
    -----
    The plan of cutting, ranking and diversifying is that of Carreira and Sminchisescu's
    constrained parametric min-cuts (CPMC). Only the superpixels take time in proportion to the
    number of pixels; the rest works on at most 500 regions.

    Examples
    --------
    >>> from sksubrec.datasets import make_scenes
    >>> from sksubrec.segmentation import propose_segments
    >>> scene = make_scenes(1, random_state=0).data[0]
    >>> proposals = propose_segments(scene.image, 20)
    >>> proposals.to_masks().shape
    (20, 160, 160)
    >>> bool(proposals.overlaps(scene.mask).max() > 0.9)
    True
    """
    check_scalar(n_segments, "n_segments", Integral, min_val=1)
    model = load_proposal_model() if model is None else model
    return propose_in(read_photo(image, max_side, options=PER_IMAGE_OPTIONS), n_segments, model)


def propose_in(photo: Photo, n_segments: int, model: Model) -> Proposals:
    """Do as `propose_segments`, in a photo that is at its working size already."""
    hierarchy = build_hierarchy(photo.pixels, model)
    cues = find_cues(hierarchy)
    maps = predict_maps(hierarchy, cues, model)
    members = find_candidates(hierarchy, cues, maps)
    properties = describe_segments(hierarchy, maps, members)
    scores = sigmoid(predict_logits(model, "ranker", properties))
    overlaps = pairwise_overlaps(members, hierarchy.graph.areas)
    chosen, prominence = choose_segments(overlaps, scores, n_segments)
    return Proposals(
        hierarchy.superpixels,
        members[chosen],
        photo.shape,
        objectness=scores[chosen, 1],
        prominence=prominence,
        properties=np.ascontiguousarray(standardize(model, "ranker", properties[chosen])),
        centres=((hierarchy.graph.means[:, POSITION] + 1) / 2).astype(np.float32),
        appearance=appearance(hierarchy.graph).astype(np.float16),
    )
