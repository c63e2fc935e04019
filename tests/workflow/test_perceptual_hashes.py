"""The hashes by which a saved model recognizes copies of its training images."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from sksubrec.workflow import _perceptual_hashes
from sksubrec.workflow._perceptual_hashes import (
    compute_hashes,
    compute_match_thresholds,
    match_hashes,
)
from sksubrec.workflow._signatures import compute_signature

TRANSFORMS = {
    "resize": lambda image: image.resize((58, 51)),
    "gray": lambda image: image.convert("L"),
    "gamma": lambda image: image.point(lambda value: 255 * (value / 255) ** 0.6),
    **{each.name: lambda image, each=each: image.transpose(each) for each in Image.Transpose},
}


def hash_images(images):
    arrays = [np.asarray(image.convert("RGB")) for image in images]
    return compute_hashes(np.array([compute_signature(array) for array in arrays]))


@pytest.fixture(scope="module")
def images(scenes):
    return [Image.fromarray(sample.image) for sample in scenes.X]


@pytest.mark.parametrize("name", TRANSFORMS)
def test_only_copies_of_training_images_match(images, name):
    hashes = hash_images(images[:9])
    thresholds = compute_match_thresholds(hashes, np.arange(9))
    queries = hash_images(map(TRANSFORMS[name], images))
    assert_array_equal(match_hashes(queries, hashes, thresholds), np.arange(18) < 9)


def test_hash_layout_of_saved_models_is_stable():
    pixels = np.zeros((96, 96), np.uint8)
    pixels[:, 48:] = 255
    hashes = hash_images([Image.fromarray(pixels)])
    assert hashes.dtype == np.int8
    assert_array_equal(hashes, np.tile([0] * 5 + [-1] * 3 + [1] * 3 + [0] * 5, (1, 16, 1)))


def test_constant_images_match_nothing():
    hashes = hash_images([Image.new("L", (8, 8), value) for value in (0, 200)])
    assert not match_hashes(hashes, hashes, compute_match_thresholds(hashes, np.arange(2))).any()


@pytest.mark.parametrize(("cluster_ids", "expected"), [([0, 0], True), ([0, 1], False)])
def test_hash_that_distinct_images_share_does_not_match(images, cluster_ids, expected):
    hashes = hash_images(images[:1] * 2)
    thresholds = compute_match_thresholds(hashes, np.array(cluster_ids))
    assert match_hashes(hashes[:1], hashes, thresholds).tolist() == [expected]


def test_results_are_independent_of_the_batch_size(images, monkeypatch):
    def compute_results():
        hashes = hash_images(images)
        thresholds = compute_match_thresholds(hashes[:9], np.arange(9))
        return hashes, thresholds, match_hashes(hashes, hashes[:9], thresholds)

    expected_results = compute_results()
    monkeypatch.setattr(_perceptual_hashes, "_BATCH_SIZE", 3)
    for actual, expected in zip(compute_results(), expected_results, strict=True):
        assert actual == pytest.approx(expected, abs=1e-5)


def test_new_part_does_not_match_near_identical_training_parts():
    rng, (rows, columns) = np.random.default_rng(0), np.indices((96, 96))
    distances = [np.hypot(rows - y, columns - x) for y, x in rng.normal(48, 1, (40, 2))]
    hashes = hash_images([Image.fromarray(distance < 30) for distance in distances])
    thresholds = compute_match_thresholds(hashes[:10], np.arange(10))
    assert not match_hashes(hashes[10:], hashes[:10], thresholds).any()
