from dataclasses import FrozenInstanceError

import numpy as np
import pytest

from sksubrec import Sample
from sksubrec._core.records import as_records, is_records

PHOTO = np.zeros((8, 8, 3), np.uint8)


@pytest.fixture
def record():
    return as_records(["cat.jpg"])[0]


def test_records_are_named_by_path_or_position_without_opening_files():
    sample = Sample(PHOTO, "mask.png")
    first, second = as_records(["cat.jpg", sample])
    assert (first.name, second.name) == ("cat.jpg", "X[1]")
    assert second.sample.image is sample.image


def test_adding_a_result_leaves_the_record_as_it_was(record):
    fuller = record.with_result("proposals", 1, "a").with_result("encoding", 2, "b")
    assert (fuller.proposals, fuller.encoding) == (1, 2)
    assert repr(fuller) == "<Record of cat.jpg: proposals, encoding>"
    assert not record.results
    with pytest.raises(FrozenInstanceError):
        record.key = "other"


def test_key_depends_on_every_step_so_far(record):
    def key(first, second):
        return record.with_result("proposals", 0, first).with_result("encoding", 0, second).key

    assert key("a", "b") == key("a", "b")
    assert len({key("a", "b"), key("c", "b"), key("a", "c"), key("b", "a")}) == 4


def test_absent_result_names_the_step_that_gives_it(record):
    with pytest.raises(AttributeError, match="no scores before OverlapRegressorBank"):
        _ = record.scores


@pytest.mark.parametrize("container", [list, tuple, np.array])
def test_records_pass_through_in_any_container(record, container):
    assert as_records(container([record, record])) == [record, record]


@pytest.mark.parametrize("X", [[], [PHOTO], np.zeros((2, 3)), "cat.jpg", None])
def test_other_input_is_not_taken_for_records(X):
    assert not is_records(X)


def test_photos_mixed_with_records_are_refused(record):
    for X in ([record, PHOTO], [PHOTO, record]):
        with pytest.raises(TypeError, match=r"mixes photos|Record in place of a photo"):
            as_records(X)


def test_every_record_must_hold_what_is_needed(record):
    X = [record.with_result("encoding", 0, "a"), record]
    with pytest.raises(ValueError, match="Reader needs the output of SPMEncoder"):
        as_records(X, needs=("encoding",), reader="Reader")
