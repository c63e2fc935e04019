from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksubrec import SubmodularSegmentSelector
from sksubrec.recognition import _selector
from sksubrec.submodular import select_facilities


@pytest.fixture(params=["with foreground", "without foreground"])
def records(request, inputs):
    given = inputs["select"].test
    return given if request.param == "with foreground" else rescored(given, foreground=None)


def rescored(records, **changes):
    return [r.with_result("scores", replace(r.scores, **changes), "") for r in records]


def select(records, y=None, **params):
    return [r.selection for r in SubmodularSegmentSelector(**params).fit_transform(records, y)]


def picks(records, y=None, **params):
    return [selection.indices[0].tolist() for selection in select(records, y, **params)]


def assert_valid(records, **params):
    selector = SubmodularSegmentSelector(**params)
    for record in selector.transform(records):
        selection = record.selection
        assert (
            1
            <= len(set(selection.indices[0]))
            == len(selection.indices[0])
            <= selector.max_selected
        )
        assert (selection.gains[0][1:] > 0).all()
        assert selection.confidence.min() >= 0
        assert selection.confidence.max() == 1
        assert selection.mask.to_masks().any()
        assert (
            selection.mask.members <= record.proposals.members[selection.indices[0]].any(0)
        ).all()


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"facility_cost": 1e9},
        {"facility_cost": 0, "entropy_weight": 1e6, "max_selected": 1000},
        {"max_selected": 1},
        {"threshold": 1},
        {"threshold": 1e-6},
        {"temperature": 1e-9},
        {"temperature": None, "entropy": "class_numbers"},
    ],
    ids=str,
)
def test_mask_is_a_nonempty_part_of_distinct_segments(records, params):
    assert_valid(records, **params)


@pytest.mark.parametrize("score", [0, -1])
def test_mask_is_not_empty_when_nothing_speaks_for_any_segment(records, score):
    scores = records[0].scores
    foreground = None if scores.foreground is None else np.zeros_like(scores.foreground)
    overlaps = np.full_like(scores.overlaps, score)
    assert_valid(rescored(records[:1], overlaps=overlaps, foreground=foreground))


def test_identical_proposals_are_never_selected_twice(records):
    proposals = records[0].proposals
    same = replace(proposals, members=proposals.members[[0] * len(proposals)])
    twins = [records[0].with_result("proposals", same, "")]
    assert_valid(twins, facility_cost=0)
    assert len(picks(twins, facility_cost=0, entropy_weight=0)[0]) == 1


def test_higher_cost_cuts_the_same_selection_shorter(records):
    cheap, dear = (picks(records, facility_cost=cost) for cost in (0.01, 20))
    assert dear != cheap
    assert all(few == many[: len(few)] for few, many in zip(dear, cheap, strict=True))


def test_entropy_weight_favours_segments_of_the_leading_class(records):
    def agreeing(entropy_weight):
        total, selected = 0, picks(records, entropy_weight=entropy_weight)
        for record, chosen in zip(records, selected, strict=True):
            overlaps = record.scores.overlaps
            agree = overlaps.argmax(axis=1) == overlaps.max(axis=0).argmax()
            total += np.isin(chosen, record.scores.candidates[agree]).sum()
        return total

    assert agreeing(100) > agreeing(0)


def test_literal_entropy_term_changes_the_selection(records):
    off, on = (picks(records, entropy="class_numbers", entropy_weight=w) for w in (0, 100))
    assert off == picks(records, entropy_weight=0)
    assert on != off


def test_higher_threshold_shrinks_the_mask(records):
    wide, narrow = (
        np.hstack([each.mask.members for each in select(records, threshold=threshold)])
        for threshold in (0.01, 1)
    )
    assert (narrow <= wide).all()
    assert narrow.sum() < wide.sum()


@pytest.mark.parametrize("params", [{}, {"temperature": None, "facility_cost": 0.1}], ids=str)
def test_lazy_greedy_picks_what_plain_greedy_picks(records, params, monkeypatch):
    lazy = select(records, **params)
    monkeypatch.setattr(_selector, "select_facilities", partial(select_facilities, lazy=False))
    plain = select(records, **params)
    for one, other in zip(lazy, plain, strict=True):
        assert_array_equal(one.indices, other.indices)
        assert_allclose(one.gains, other.gains)


def test_labels_are_never_read(records, scenes):
    assert picks(records, scenes.y_test) == picks(records, object()) == picks(records)
