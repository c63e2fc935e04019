"""Ready-made pipelines."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn.pipeline import Pipeline

from sksubrec._core.cache import MemoryLike
from sksubrec._core.parameters import check_option
from sksubrec.recognition import (
    OverlapRegressorBank,
    PretrainedEncoder,
    RidgeMaskClassifier,
    SegmentProposer,
    SPMEncoder,
    SubmodularSegmentSelector,
)
from sksubrec.subcategories import RelevanceClassifier, SubcategoryEncoder

__all__ = ["make_paper_recognizer", "make_recognizer", "make_subcategory_recognizer"]

FEATURES = ("sift", "dinov2")
_PAPER_SETTINGS = {
    "encode": {
        "n_atoms": 2048,
        "coder": "lasso",
        "patch_sizes": (16,),
        "whiten": False,
        "levels": (1, 2, 4),
        "soft_cells": False,
        "mirror_weight": 0.0,
        "color": False,
        "residuals": False,
    },
    "regress": {
        "regressor": "svr",
        "alpha": 1.0,
        "n_candidates": None,
        "outline": False,
        "layout": False,
        "quality": False,
        "foreground": False,
    },
    "select": {
        "max_selected": 10,
        "entropy": "class_numbers",
        "temperature": None,
        "threshold": 0.6,
    },
    "classify": {"sources": ("mask",), "outline": False, "context": False},
}


def make_recognizer(
    features: Literal["sift", "dinov2"] = "sift",
    *,
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = "balanced",
    memory: MemoryLike = None,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
    verbose: bool | None = None,
) -> Pipeline:
    """A pipeline that names the object in a photo and cuts it out, with the best known settings.

    Parameters
    ----------
    features : {"sift", "dinov2"}, default="sift"
        :class:`SPMEncoder`, which learns from your photos alone, or :class:`PretrainedEncoder`,
        which is more accurate on everyday objects and needs ``sksubrec[pretrained]``.
    class_weight : dict, "balanced" or None, default="balanced"
        Weights of the classes, for the classifier. By default all are taken to be equally likely,
        however many photos each has; with None, as likely as they are frequent in training.
    memory : path or joblib.Memory, default=None
        A folder in which the steps keep their fits and each photo's results. Give one
        for any search or cross-validation.
    n_jobs : int, default=None
        Workers for each step; -1 for one a core.
    random_state : int, RandomState or None, default=0
        Only fits that are seeded with an int are cached.
    verbose : bool, default=None
        Whether to show progress bars. By default long work shows one on a terminal.

    Returns
    -------
    Pipeline
        With the steps "propose", "encode", "regress", "select" and "classify".

    Examples
    --------
    >>> from sksubrec import make_recognizer
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(21, n_classes=2, size=128, random_state=0)
    >>> model = make_recognizer().fit(scenes.data[:20], scenes.target[:20])
    >>> bool(model.predict(scenes.data[20:]) == scenes.target[20:])
    True
    """
    check_option(features, "features", FEATURES)
    common: dict[str, Any] = {"memory": memory, "n_jobs": n_jobs, "verbose": verbose}
    sift = partial(SPMEncoder, random_state=random_state)
    encoder = sift if features == "sift" else PretrainedEncoder
    return Pipeline(
        [
            ("propose", SegmentProposer(**common)),
            ("encode", encoder(**common)),
            ("regress", OverlapRegressorBank(random_state=random_state, **common)),
            ("select", SubmodularSegmentSelector(**common)),
            ("classify", RidgeMaskClassifier(class_weight=class_weight, **common)),
        ]
    )


def make_paper_recognizer(
    *,
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = "balanced",
    memory: MemoryLike = None,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
    verbose: bool | None = None,
) -> Pipeline:
    """The same five steps, set as Zhu, Jiang and Shao (2014) describe.

    Lasso codes of plain SIFT over 2,048 atoms, linear SVRs, unweighted clients, the literal entropy
    term, and a ridge classifier on the mask alone. It is slower and less accurate than
    :func:`make_recognizer`, whose parameters it shares, and serves for comparison.

    Returns
    -------
    Pipeline

    Examples
    --------
    >>> from sksubrec import make_paper_recognizer
    >>> make_paper_recognizer()["classify"].sources
    ('mask',)
    """
    model = make_recognizer(
        class_weight=class_weight,
        memory=memory,
        n_jobs=n_jobs,
        random_state=random_state,
        verbose=verbose,
    )
    for step, settings in _PAPER_SETTINGS.items():
        model[step].set_params(**settings)
    return model


def make_subcategory_recognizer(
    *,
    memory: MemoryLike = None,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
    verbose: bool | None = None,
) -> Pipeline:
    """A pipeline that needs no masks, and can show which regions of a photo decided its class.

    It follows Todorovic and Ahuja, *Learning Subcategory Relevances for Category Recognition*
    (2008). The parameters are those of :func:`make_recognizer`.

    Returns
    -------
    Pipeline
        With the steps "encode", a :class:`SubcategoryEncoder`, and "classify", a
        :class:`RelevanceClassifier`.

    Examples
    --------
    >>> from sksubrec import make_subcategory_recognizer
    >>> make_subcategory_recognizer().set_params(encode__n_parts=3)["encode"]
    SubcategoryEncoder(n_parts=3, random_state=0)
    """
    encoder = SubcategoryEncoder(
        memory=memory, n_jobs=n_jobs, random_state=random_state, verbose=verbose
    )
    # Posteriors share a unit, and among hundreds of them the nearest neighbours say little.
    classifier = RelevanceClassifier(kernel_width=2.0, scale=False)
    return Pipeline([("encode", encoder), ("classify", classifier)])
