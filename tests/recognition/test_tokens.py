"""Token pooling and the layout that is read from patches, on made-up tokens."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksubrec._core.segments import resample
from sksubrec.recognition._regression._patch_prior import fit_patch_prior, predict_patch_prior
from sksubrec.recognition._regression._structures import TrainingImage
from sksubrec.recognition._token_encoding import TokenEncoding


@pytest.mark.parametrize("seed", range(20))
def test_a_segment_pools_the_token_under_each_of_its_pixels(random_segments, seed):
    rng = np.random.default_rng(seed)
    segments, grid = random_segments(rng, rng.integers(1, 40, 2)), tuple(rng.integers(1, 12, 2))
    patches = rng.normal(size=(*grid, 12)).astype(np.float32)
    encoding = TokenEncoding.quantize(np.ones(4, np.float32), patches, np.ones(2))
    assert_allclose(encoding.patches(), patches, atol=np.abs(patches).max() / 250)
    under = resample(encoding.patches()[..., :4], segments.superpixels.shape)
    sums = np.array([under[m].sum(axis=0) for m in segments.members[:, segments.superpixels]])
    lengths = np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)
    assert_allclose(encoding.pool(segments)[0], sums / lengths, atol=1e-4)
    positive, negative = np.hsplit(encoding.histograms(segments), 2)
    assert min(positive.min(), negative.min()) >= 0
    assert_allclose(positive - negative, sums, atol=1e-2)


def make_photos(records, tell, classes=(0,)):
    """Photos of each of `classes` in turn, whose tokens are noise plus `tell` times the mask."""
    rng, photos = np.random.default_rng(0), []
    for index, record in enumerate(records):
        number = classes[index % len(classes)]
        patches = rng.normal(size=(8, 9, 64)).astype(np.float32)
        patches[..., number:8:2] += tell * record.sample.mask.reshape(8, 8, 9, 8, 1).mean((1, 3))
        record = record.with_result(
            "encoding", TokenEncoding.quantize(patches[0, 0], patches, np.ones(2)), ""
        )
        truth = record.proposals.coverage(record.sample.mask)
        photos.append(
            TrainingImage(record, index % 10, ground_truth={number: truth}, weight=1.0, seed=index)
        )
    return photos


def fit(photos, n_classes=0):
    return fit_patch_prior(photos, n_classes, lambda work, items, title: map(work, items))


def agreement(model, photos, held_out, row=0):
    maps = [
        predict_patch_prior(model, p.record, p.excluded_fold if held_out else -1)[row]
        for p in photos
    ]
    truths = [next(iter(p.masks.values())).shares() for p in photos]
    return np.corrcoef(np.concatenate(maps), np.concatenate(truths))[0, 1]


def test_a_training_photo_is_mapped_by_a_perceptron_that_never_saw_it(inputs):
    photos = make_photos(inputs["regress"].train, tell=0)
    model = fit(photos)
    assert agreement(model, photos, held_out=False) > 0.4
    assert agreement(model, photos, held_out=True) < 0.15


def test_each_class_gets_its_own_map_and_one_without_masks_the_objects_left_over(inputs):
    photos = make_photos(inputs["regress"].train, tell=6, classes=(0, 1))
    model = fit(photos, n_classes=3)
    for number in (0, 1):
        assert agreement(model, photos[number::2], True, 1 + number) > 0.7
        maps = predict_patch_prior(model, photos[number].record, -1)
        assert maps[2 - number].max() < maps[1 + number].max() / 2
        assert maps[3].max() < maps[0].max() / 2
    unmasked = [replace(p, ground_truth={1: None}) if 1 in p.ground_truth else p for p in photos]
    maps = predict_patch_prior(fit(unmasked, 2), photos[0].record, -1)
    assert_array_equal(maps[2], np.maximum(maps[0] - maps[1], 0))


def test_photos_without_an_object_teach_what_is_none(inputs):
    photos = make_photos(inputs["regress"].train, tell=6, classes=(0, 1))
    lookalike, empty = photos[1].record, [replace(p, ground_truth={}) for p in photos[3::2]]
    without, taught = (fit(photos[::2] + more) for more in ([], empty))
    peaks = [predict_patch_prior(model, lookalike, -1).max() for model in (without, taught)]
    assert peaks[1] < peaks[0]


def test_a_class_that_is_present_without_a_mask_is_not_taken_for_absent(inputs):
    photos = make_photos(inputs["regress"].train, tell=6)
    # Two thirds of the photos call their object class 1, and say that class 0 is there too.
    photos = [
        replace(p, ground_truth={0: None, 1: p.ground_truth[0]}) if i % 3 else p
        for i, p in enumerate(photos)
    ]
    assert predict_patch_prior(fit(photos, 2), photos[1].record, -1)[1].max() > 0.7
