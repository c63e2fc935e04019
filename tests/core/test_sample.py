import dataclasses
import pickle
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sksubrec._core.sample import Sample, as_samples, photo_name

PHOTO = np.zeros((8, 10, 3), np.uint8)


def object_array(items):
    array = np.empty(len(items), dtype=object)
    for index, item in enumerate(items):
        array[index] = item
    return array


def shuffled_series(items):
    return pd.Series(object_array(items), index=range(len(items), 0, -1))


@pytest.mark.parametrize("container", [list, tuple, iter, object_array, shuffled_series])
def test_ragged_collections_keep_their_items_and_order(container):
    sample = Sample("a.jpg", "a.png")
    bare = [PHOTO, np.zeros((8, 5)), "b.jpg", Path("c.jpg"), Image.new("L", (4, 4))]
    first, *rest = as_samples(container([sample, *bare]))
    assert first is sample
    for wrapped, item in zip(rest, bare, strict=True):
        assert wrapped.image is item
        assert wrapped.mask is None


@pytest.mark.parametrize("shape", [(2, 8, 10, 3), (2, 8, 10), (1, 8, 10, 4)])
def test_a_stack_is_split_along_its_first_axis(shape):
    stack = np.random.default_rng(0).random(shape)
    np.testing.assert_array_equal([sample.image for sample in as_samples(stack)], stack)


@pytest.mark.parametrize("container", [np.array, pd.Series])
def test_a_column_of_paths_is_a_list_of_photos(container):
    samples = as_samples(container(["a.jpg", "b.jpg"]))
    assert [photo_name(sample, 0) for sample in samples] == ["a.jpg", "b.jpg"]


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ("cat.jpg", ValueError, "single path, cat.jpg"),
        (Path("cat.jpg"), ValueError, "single path, cat.jpg"),
        (Sample("cat.jpg"), ValueError, "single photo"),
        (Image.new("RGB", (8, 8)), ValueError, "single photo"),
        (PHOTO, ValueError, "single photo"),
        (PHOTO[..., 0], ValueError, "single photo"),
        ([], ValueError, "empty"),
        (np.zeros((0, 8, 8, 3)), ValueError, "empty"),
        (np.array([["a.jpg"], ["b.jpg"]]), ValueError, "column"),
        (pd.DataFrame({"path": ["a.jpg"]}), TypeError, "column"),
        ({"a.jpg": "cat"}, TypeError, "dict"),
        ({"a.jpg", "b.jpg"}, TypeError, "set"),
        (None, TypeError, "NoneType"),
        (["a.jpg", None], TypeError, r"X\[1\] holds a NoneType"),
        ([("a.jpg", "a.png")], TypeError, r"X\[0\] holds a tuple.*Sample\(photo, mask\)"),
    ],
)
def test_what_is_not_a_list_of_photos_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        as_samples(X)


def test_a_photo_is_named_by_its_path_or_its_position():
    assert photo_name(Sample(Path("猫 1.jpg")), 3) == "猫 1.jpg"
    assert photo_name(Sample(PHOTO), 3) == "X[3]"


def test_a_sample_is_one_frozen_item():
    sample = Sample(PHOTO, PHOTO[..., 0])
    assert not isinstance(sample, Sequence)
    assert np.asarray([sample, sample]).shape == (2,)
    assert sample != Sample(PHOTO, PHOTO[..., 0])
    with pytest.raises(dataclasses.FrozenInstanceError):
        sample.mask = None


def test_a_sample_pickles_under_its_public_name():
    stored = pickle.dumps(Sample("a.jpg", "a.png"))
    assert b"_core" not in stored
    assert repr(pickle.loads(stored)) == "Sample('a.jpg', mask='a.png')"


def test_repr_leaves_out_the_pixels():
    sample = Sample(PHOTO, {2: Image.new("L", (10, 8))})
    assert repr(sample) == "Sample(<uint8 array (8, 10, 3)>, mask={2: <L image 10 x 8>})"
