"""What each way of putting the steps together promises."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.exceptions import NotFittedError

from sksubrec import Sample, recognize

# The other kinds read photos through the same first steps as these.
each_reader = pytest.mark.parametrize("kind", ["paper", "whole image"])


@pytest.fixture(params=["default", "paper", "whole image", "pooler"])
def kind(request):
    return request.param


@pytest.fixture
def model(fitted_model, kind):
    return fitted_model(kind)


@pytest.fixture
def expected(model, scenes, outcome):
    return outcome(model, scenes.X_test)


def test_model_learns_its_training_photos(model, scenes):
    assert model.score(scenes.X, scenes.y) > 0.8


def test_labels_probabilities_and_decisions_agree(model, scenes):
    probabilities, labels = model.predict_proba(scenes.X_test), model.predict(scenes.X_test)
    assert_array_equal(model.classes_, np.unique(scenes.y))
    assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-5)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], labels)
    assert_array_equal(model.classes_[model.decision_function(scenes.X_test).argmax(1)], labels)


def test_unfitted_model_raises(make_model, kind, scenes):
    with pytest.raises(NotFittedError):
        make_model(kind).predict(scenes.X_test)
    with pytest.raises(NotFittedError):
        recognize(make_model(kind), scenes.X_test)


def test_pickled_model_predicts_the_same(model, scenes, outcome, expected):
    assert_array_equal(outcome(pickle.loads(pickle.dumps(model)), scenes.X_test), expected)


def test_predictions_ignore_the_order_and_company_of_photos(model, scenes, outcome, expected):
    for rows in (slice(None, None, -1), slice(3, 4)):
        assert_allclose(outcome(model, scenes.X_test[rows]), expected[rows], atol=1e-5)


@pytest.mark.parametrize("masks", ["absent", "scrambled", "misshapen", "missing file"])
def test_predictions_ignore_masks_on_test_photos(model, scenes, outcome, expected, tmp_path, masks):
    mask = {
        "absent": None,
        "scrambled": np.random.default_rng(0).random(scenes.X[0].mask.shape) < 0.5,
        "misshapen": np.ones((3, 3), bool),
        "missing file": tmp_path / "nothing.png",
    }[masks]
    X = [Sample(sample.image, mask) for sample in scenes.X_test]
    assert_array_equal(outcome(model, X), expected)
    found, truth = recognize(model, [X[0], scenes.X_test[0]])
    assert_array_equal(found.scores, truth.scores)
    assert_array_equal(found.mask, truth.mask)


@each_reader
def test_paths_give_what_arrays_give(make_model, kind, scenes, save_samples, outcome, expected):
    model = make_model(kind).fit(save_samples(scenes.X), scenes.y)
    paths = [str(sample.image) for sample in save_samples(scenes.X_test, "test")]
    assert_array_equal(outcome(model, paths), expected)


def test_threads_change_nothing(make_model, kind, scenes, outcome, expected):
    model = make_model(kind)
    for _, step in model.steps:
        if type(step).__module__ == "sksubrec":
            step.set_params(n_jobs=2)
    assert_array_equal(outcome(model.fit(scenes.X, scenes.y), scenes.X_test), expected)


@pytest.mark.parametrize("kind", ["default", "paper", "whole image"])
def test_cold_and_warm_caches_change_nothing(make_model, kind, scenes, tmp_path, outcome, expected):
    for _ in range(2):
        model = make_model(kind, memory=tmp_path).fit(scenes.X, scenes.y)
        assert_array_equal(outcome(model, scenes.X_test), expected)


def test_renamed_and_reordered_classes_change_nothing(make_model, kind, scenes, outcome, expected):
    names = dict(zip(np.unique(scenes.y), ["猫", "=1+1", "a b"], strict=True))
    model = make_model(kind).fit(scenes.X, [names[label] for label in scenes.y])
    renamed = outcome(model, scenes.X_test)
    renamed[:, :3] = renamed[:, np.searchsorted(model.classes_, list(names.values()))]
    # A stock classifier's rounding may depend on the order of its classes.
    assert_allclose(renamed, expected, atol=0.01 if kind == "pooler" else 1e-12)


def test_forms_of_one_photo_give_one_result(fitted, scenes, outcome):
    pixels = scenes.X_test[0].image
    forms = [pixels / 255, np.asfortranarray(pixels), Image.fromarray(pixels), pixels.astype("f4")]
    assert_array_equal(outcome(fitted, forms), outcome(fitted, [pixels] * 4))
