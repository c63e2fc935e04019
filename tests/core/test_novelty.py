"""The out-of-distribution detector, on synthetic descriptors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksubrec._core.arrays import unit_rows
from sksubrec._core.novelty import (
    Descriptor,
    NoveltyFeatures,
    _fit_prototype,
    detect_novelty,
    fit_novelty_model,
)
from sksubrec.features._structure import measure_structure

FEATURE_COUNT = 200
TYPICAL_STRUCTURE = np.array([10, 0.5], np.float32)


def draw_features(rng, center, count, noise=0.8, structure=TYPICAL_STRUCTURE):
    vectors = center + noise * rng.normal(size=(count, FEATURE_COUNT))
    descriptors = [[Descriptor(vector, 1.0)] for vector in unit_rows(vectors.astype(np.float32))]
    return [NoveltyFeatures({"object": each, "image": each}, structure) for each in descriptors]


def fit_on_groups(groups):
    present = np.repeat(np.eye(len(groups), dtype=bool), list(map(len, groups)), axis=0)
    return fit_novelty_model([features for group in groups for features in group], present)


def detect_all(model, features, class_index):
    scores = np.eye(len(model["structure_bounds"]))[class_index]
    results = [detect_novelty(model, each, scores) for each in features]
    return np.array([(result.inlier_probability, result.is_outlier) for result in results]).T


@pytest.mark.parametrize("seed", range(5))
def test_held_out_similarities_match_refitting_without_each_vector(seed):
    rng = np.random.default_rng(seed)
    vectors = unit_rows(rng.normal(1, 2, (rng.integers(2, 12), 30)).astype(np.float32))
    expected = [
        vector @ _fit_prototype(np.delete(vectors, index, axis=0))[0]
        for index, vector in enumerate(vectors)
    ]
    assert_allclose(_fit_prototype(vectors)[1], expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_trained_classes_pass_and_unseen_class_is_an_outlier(seed):
    rng = np.random.default_rng(seed)
    centers = rng.normal(size=(4, FEATURE_COUNT))
    model = fit_on_groups([draw_features(rng, center, 20) for center in centers[:3]])
    probabilities, outliers = detect_all(model, draw_features(rng, centers[1], 100), 1)
    assert np.mean(probabilities > 0.5) > 0.9
    assert not outliers.any()
    probabilities, outliers = detect_all(model, draw_features(rng, centers[3], 100), 1)
    assert outliers.all()
    assert not probabilities.any()


def test_varied_class_among_uniform_classes_keeps_most_of_its_images():
    rng = np.random.default_rng(0)
    varied_center, *centers = rng.normal(size=(10, FEATURE_COUNT))
    groups = [draw_features(rng, center, 10, noise=0.3) for center in centers]
    model = fit_on_groups([draw_features(rng, varied_center, 10, noise=2), *groups])
    probabilities, outliers = detect_all(model, draw_features(rng, varied_center, 100, noise=2), 0)
    assert np.mean(probabilities > 0.5) > 0.85
    assert not outliers.any()


@pytest.mark.parametrize("image_counts", [(1, 1), (1, 30), (2, 2), (2, 50)])
def test_very_small_class_is_not_rejected(image_counts):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(2, FEATURE_COUNT))
    model = fit_on_groups(
        [draw_features(rng, *pair) for pair in zip(centers, image_counts, strict=True)]
    )
    probabilities, outliers = detect_all(model, draw_features(rng, centers[0], 100), 0)
    assert np.median(probabilities) > 0.5
    assert not outliers.any()


def test_repeated_training_images_do_not_change_the_model():
    rng = np.random.default_rng(0)
    groups = [draw_features(rng, center, 3) for center in rng.normal(size=(2, FEATURE_COUNT))]
    np.testing.assert_equal(fit_on_groups([5 * group for group in groups]), fit_on_groups(groups))


def test_blank_image_is_an_outlier_unless_its_class_had_one():
    rng = np.random.default_rng(0)
    center, blank = rng.normal(size=FEATURE_COUNT), np.zeros(2, np.float32)
    model = fit_on_groups(
        [draw_features(rng, center, 5), draw_features(rng, center, 5, structure=blank)]
    )
    features = draw_features(rng, center, 1, structure=blank)
    assert [detect_all(model, features, index)[1].item() for index in (0, 1)] == [True, False]


def test_structure_separates_content_from_gradient_and_noise(scenes):
    gradient = np.broadcast_to(np.linspace(0, 255, 128).astype(np.uint8)[:, None], (128, 128, 3))
    noise = np.random.default_rng(0).integers(256, size=(128, 128, 3), dtype=np.uint8)
    contrast, coarse_fraction = measure_structure(scenes.X[0].image)
    assert measure_structure(gradient.copy())[0] < contrast / 20
    assert measure_structure(noise)[1] < coarse_fraction / 20
