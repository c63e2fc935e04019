"""The pipelines that the benchmarks compare, by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from _protocol import MAX_TEST_A_CLASS, Result, evaluate, remember, split_caltech
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from sksubrec import make_paper_recognizer, make_recognizer
from sksubrec._core.masks import decode_mask
from sksubrec._core.records import Record, Selection
from sksubrec._core.segments import Segments
from sksubrec.recognition._describe import describe_photos

Factory = Callable[..., Pipeline]


def changed(factory: Factory, **parameters: Any) -> Factory:
    return lambda **common: factory(**common).set_params(**parameters)


def without_segmentation(factory: Factory) -> Factory:
    def make(**common: Any) -> Pipeline:
        model = factory(**common).set_params(classify__sources="auto")
        return Pipeline([(name, model[name]) for name in ("encode", "classify")])

    return make


class RidgeProbe(RidgeClassifierCV):
    """Ridge regression on each photo's own vector, with alpha chosen by leaving one out."""

    def fit(self, X: list[Record], y: np.ndarray) -> RidgeProbe:
        return super().fit(np.hstack(describe_photos(X)), y)

    def decision_function(self, X: list[Record]) -> np.ndarray:
        return super().decision_function(np.hstack(describe_photos(X)))


def probe(factory: Factory) -> Factory:
    def make(**common: Any) -> Pipeline:
        ridge = RidgeProbe(alphas=tuple(np.logspace(-3, 2, 11)))
        return Pipeline([("encode", factory(**common)["encode"]), ("classify", ridge)])

    return make


def with_mask(factory: Factory, choose: Callable[[Record], Segments]) -> Factory:
    """Replace the selection by the segment that `choose` gives."""

    def select(records: list[Record]) -> list[Record]:
        empty = Selection([], [], np.zeros(0, np.float32), records[0].proposals)
        return [r.with_result("selection", replace(empty, mask=choose(r)), "") for r in records]

    return changed(factory, select=FunctionTransformer(select))


def top_segment(record: Record) -> Segments:
    """The proposal with the highest quality plus class score."""
    best = record.scores.candidates[record.scores.merits().argmax()]
    return record.proposals.take([best])


def _true_mask(record: Record) -> np.ndarray:
    """An oracle: it reads the masks of test photos. The background class gets the whole frame."""
    if record.sample.mask is None:
        return np.ones(record.proposals.photo_shape, bool)
    return decode_mask(record.sample.mask).object


def true_segment(record: Record) -> Segments:
    return Segments.from_mask(_true_mask(record), record.proposals.superpixels.shape)


def best_proposal(record: Record) -> Segments:
    best = record.proposals.overlaps(_true_mask(record)).argmax()
    return record.proposals.take([best])


_ORACLE = changed(make_paper_recognizer, regress="passthrough")
_ours = partial(changed, make_recognizer)

_DINOV2 = partial(make_recognizer, "dinov2")

PAPER_ROWS = {
    "whole image": without_segmentation(make_paper_recognizer),
    "GT": with_mask(_ORACLE, true_segment),
    "BS": with_mask(_ORACLE, best_proposal),
    "FL": changed(make_paper_recognizer, select__entropy_weight=0),
    "FL+EN": make_paper_recognizer,
}
ABLATIONS = {
    "top segment alone": with_mask(make_recognizer, top_segment),
    "max_selected=1": _ours(select__max_selected=1),
    "FL alone": _ours(select__entropy_weight=0),
    "literal entropy term": _ours(select__entropy="class_numbers"),
    "no client weights": _ours(select__temperature=None),
    "no mask source": _ours(classify__sources=("photo", "cues", "regressors")),
    "no photo source": _ours(classify__sources=("mask", "cues", "regressors")),
    "no cues source": _ours(classify__sources=("mask", "photo", "regressors")),
    "no regressors source": _ours(classify__sources=("mask", "cues", "photo")),
    "no foreground": _ours(regress__foreground=False),
    "no layout": _ours(regress__layout=False),
    "no quality": _ours(regress__quality=False),
    "no outline": _ours(regress__outline=False, classify__outline=False),
    "no mining": _ours(regress__n_mining_rounds=0),
    "all proposals as candidates": _ours(regress__n_candidates=None),
    "SVR regressors": _ours(regress__regressor="svr"),
    "one patch size": _ours(encode__patch_sizes=(16,)),
    "no colour": _ours(encode__color=False),
    "no residuals": _ours(encode__residuals=False),
    "no mirror in the codes": _ours(encode__mirror_weight=0),
    "no whitening": _ours(encode__whiten=False),
    "no soft cells": _ours(encode__soft_cells=False),
}
CONFIGURATIONS = {
    "default": make_recognizer,
    "whole-image pipeline": without_segmentation(make_recognizer),
    "dinov2": _DINOV2,
    "dinov2 probe": probe(_DINOV2),
    **PAPER_ROWS,
    **ABLATIONS,
}
# The oracles and ablations are for one label a photo.
PRESENCE_MODELS = ["whole image", "FL", "FL+EN", "whole-image pipeline", "default"]
PRETRAINED_MODELS = ["dinov2 probe", "dinov2"]


def run_caltech(
    options: Any,
    name: str,
    per_class: int,
    seed: int,
    n_masks: int | None = None,
    n_test: int = MAX_TEST_A_CLASS,
) -> Result:
    """Measure a configuration on one split of Caltech-101."""
    model = CONFIGURATIONS[name](memory=options.cache, n_jobs=options.jobs)
    split = split_caltech(options.data, per_class, seed, n_masks, n_test)
    title = (
        f"{name}, {per_class} a class, {'all' if n_masks is None else n_masks} masks, seed {seed}"
    ) + ("" if n_test == MAX_TEST_A_CLASS else f", {n_test} test photos")
    return remember(options, title, model, partial(evaluate, model, split, options.jobs))
