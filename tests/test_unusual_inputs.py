"""Odd but valid photos, masks and containers give a sensible result."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksubrec import Sample, recognize


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


PHOTOS = {
    "black": np.zeros((40, 50, 3), np.uint8),
    "white": np.full((40, 50), 255, np.uint8),
    "one pixel": noise(1, 1, 3),
    "8 x 8": noise(8, 8, 3),
    "wide strip": noise(20, 5000, 3),
    "tall line": noise(300, 1, 3),
}


def assert_sensible(model, X):
    records = model[:-1].transform(X)
    assert all(record.selection.mask.to_masks().any() for record in records)
    assert_allclose(model[-1].predict_proba(records).sum(axis=1), np.ones(len(X)))


@pytest.mark.parametrize("kind", ["default", "paper"])
@pytest.mark.parametrize("name", PHOTOS)
def test_odd_photo_gets_a_label_and_a_mask_of_its_size(fitted_model, kind, name):
    (found,) = recognize(fitted_model(kind), [PHOTOS[name]], reject_unknown=False)
    assert found.scores.sum() == pytest.approx(1)
    assert found.mask.shape == PHOTOS[name].shape[:2]
    assert found.mask.any()


@pytest.mark.parametrize("kind", ["default", "paper"])
def test_odd_photos_can_be_trained_on(make_model, scenes, kind):
    X = [Sample(photo, np.ones(photo.shape[:2], bool)) for photo in PHOTOS.values()]
    assert_sensible(make_model(kind).fit(X, [0, 1] * 3), X + scenes.X_test)


@pytest.mark.parametrize("kind", ["default", "paper"])
def test_identical_blank_photos_give_even_odds(make_model, scenes, kind):
    X = [PHOTOS["black"]] * 4
    model = make_model(kind).fit(X, [0, 1, 0, 1])
    assert_sensible(model, X + scenes.X_test[:1])
    assert_allclose(model.predict_proba(X), 0.5, atol=0.1)


def test_objects_that_fill_the_frame_teach_large_masks(make_model, fitted, scenes):
    X = [Sample(sample.image, np.ones_like(sample.mask)) for sample in scenes.X[:6]]

    def area(model):
        records = model[:-1].transform(scenes.X_test)
        return np.mean([record.selection.mask.to_masks() for record in records])

    assert area(make_model().fit(X, scenes.y[:6])) > 1.5 * area(fitted)


@pytest.mark.parametrize("masked", ["none", "one", "two", "all but a class"])
def test_photos_without_masks_are_learned_too(make_model, scenes, masked):
    X, y = scenes.X[:9], scenes.y[:9]
    kept = {"none": [], "one": [0], "two": [0, 1]}.get(masked, np.flatnonzero(y != y[0]))
    X = [sample if i in kept else sample.image for i, sample in enumerate(X)]
    model = make_model().fit(X, y)
    assert_sensible(model, scenes.X_test)
    assert model.score(X, y) > 0.8


def test_empty_and_wholly_void_masks_count_as_absent(make_model, scenes, outcome):
    X, y, mask = scenes.X[:4], scenes.y[:4], scenes.X[0].mask
    first, *others = (
        outcome(make_model().fit([Sample(X[0].image, each), *X[1:]], y), scenes.X_test)
        for each in (None, np.zeros_like(mask), np.ma.array(mask, mask=True))
    )
    assert_array_equal(others, [first, first])


@pytest.mark.parametrize("counts", [(1, 1), (1, 1, 1), (4, 1), (3, 3, 1)], ids=str)
def test_class_with_one_photo_is_recognised_in_it(make_model, scenes, counts):
    by_class = [np.flatnonzero(scenes.y == label) for label in np.unique(scenes.y)]
    rows = np.concatenate([by_class[i][:n] for i, n in enumerate(counts)])
    X, y = [scenes.X[i] for i in rows], scenes.y[rows]
    assert_array_equal(make_model().fit(X, y).predict(X), y)


def test_rare_class_survives_fifty_to_two(make_model, scenes):
    rare = np.flatnonzero(scenes.y == scenes.y[0])[:2]
    common = np.flatnonzero(scenes.y != scenes.y[0])
    X = [scenes.X[i] for i in np.r_[rare, np.resize(common, 50)]]
    y = ["rare"] * 2 + ["common"] * 50
    assert make_model().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("kind", ["default", "paper"])
def test_fewer_descriptors_than_atoms_shrink_the_codebook(make_model, scenes, kind):
    model = make_model(kind, encode__n_atoms=2048, encode__step=24).fit(scenes.X[:2], [0, 1])
    assert len(model["encode"].codebooks_["sift"]["atoms"]) < 2048
    assert model.predict(scenes.X[:2]).tolist() == [0, 1]


def test_single_proposal_is_the_mask(make_model, scenes):
    model = make_model(propose__n_segments=1).fit(scenes.X[:2], [0, 1])
    for record in model[:-1].transform(scenes.X[:2]):
        assert_array_equal(record.selection.mask.to_masks(), record.proposals.to_masks())


def test_series_with_any_index_train_as_lists_do(make_model, fitted, scenes, outcome):
    index = np.arange(len(scenes.y))[::-1] + 5
    model = make_model().fit(pd.Series(scenes.X, index), pd.Series(scenes.y, index))
    assert_array_equal(outcome(model, scenes.X_test), outcome(fitted, scenes.X_test))


@pytest.mark.parametrize("container", [tuple, np.array, pd.Series, "stack"])
def test_any_container_predicts_as_a_list_does(fitted, scenes, container):
    X = scenes.X_test[:3]
    given = np.stack([sample.image for sample in X]) if container == "stack" else container(X)
    assert_array_equal(fitted.predict_proba(given), fitted.predict_proba(X))
