import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage.color import rgb2gray, rgb2hsv
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sksubrec.datasets import make_scenes


@pytest.mark.parametrize("size", [32, 97, 160, 400])
def test_each_scene_holds_one_whole_object(size):
    bunch = make_scenes(10, n_classes=10, size=size, random_state=size)
    assert len(bunch.target_names) == 10
    for sample in bunch.data:
        assert (sample.image.shape, sample.image.dtype) == ((size, size, 3), np.uint8)
        assert (sample.mask.shape, sample.mask.dtype) == ((size, size), bool)
        assert 0.09 < sample.mask.mean() < 0.25
        assert sample.mask[1:-1, 1:-1].sum() == sample.mask.sum()
        assert ndimage.label(sample.mask, np.ones((3, 3)))[1] == 1


def test_the_mask_is_where_the_vivid_object_is():
    for sample in make_scenes(10, n_classes=10, random_state=0).data:
        vivid = rgb2hsv(sample.image)[..., 1] > 0.5
        assert (vivid & sample.mask).sum() / (vivid | sample.mask).sum() > 0.93


def test_classes_are_balanced_and_shuffled():
    bunch = make_scenes(23, n_classes=5, size=32, random_state=0)
    names, counts = np.unique(bunch.target, return_counts=True)
    assert_array_equal(names, bunch.target_names)
    assert sorted(counts) == [4, 4, 5, 5, 5]
    assert (bunch.target[5:] != bunch.target[:-5]).any()


def test_the_seed_decides_the_scenes():
    first, again, other = (
        [sample.image for sample in make_scenes(3, size=48, random_state=seed).data]
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_texture_tells_the_class_inside_the_mask_far_better_than_over_the_photo():
    def describe(sample, masked):
        down, across = np.gradient(rgb2gray(sample.image))
        region = ndimage.binary_erosion(sample.mask, iterations=2) if masked else slice(None)
        gradients = (across + 1j * down)[region].ravel()
        directions = gradients / (np.abs(gradients) + 0.01)
        moments = [np.mean(directions**power) for power in (2, 4)]
        return [*np.real(moments), *np.abs(moments), np.abs(directions).mean()]

    # Two seeds, so that this also shows that a class does not depend on the seed.
    train, test = (make_scenes(60, random_state=seed) for seed in (0, 1))
    inside, whole = (
        make_pipeline(StandardScaler(), LogisticRegression())
        .fit([describe(sample, masked) for sample in train.data], train.target)
        .score([describe(sample, masked) for sample in test.data], test.target)
        for masked in (True, False)
    )
    assert inside > 0.9
    assert whole < inside - 0.25


@pytest.mark.parametrize(
    "options", [{"n_samples": 0}, {"n_classes": 1}, {"n_classes": 11}, {"size": 8}]
)
def test_parameters_out_of_range_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_scenes(**options)


def test_crowded_scenes_have_a_separate_mask_for_each_class_that_is_present():
    scenes = make_scenes(12, n_classes=4, size=64, max_objects=3, random_state=0)
    assert np.bincount(scenes.target.sum(axis=1)).tolist() == [3, 3, 3, 3]
    assert scenes.target_names.tolist() == ["fish", "heart", "star", "tree"]
    for sample, row in zip(scenes.data, scenes.target, strict=True):
        assert list(sample.mask) == np.flatnonzero(row).tolist()
        assert all(mask.mean() > 0.01 for mask in sample.mask.values())
        assert np.max(sum(sample.mask.values())) <= 1
