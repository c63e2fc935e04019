"""With memory=, work is reused, and nothing that happens to files gives a wrong result."""

import copy
import shutil

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.base import clone

from sksubrec import OverlapRegressorBank, RidgeMaskClassifier, Sample, recognize
from sksubrec._core import masks
from sksubrec.recognition import _selector, _views


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def overlaps(records):
    return np.concatenate([record.scores.overlaps for record in records])


def cached_in(folder, fitted):
    return copy.deepcopy(fitted).set_params(
        propose__memory=folder, encode__memory=folder, regress__memory=folder
    )


@pytest.fixture
def few(inputs, scenes):
    """Records that are ready for the bank, and their labels."""
    return inputs["regress"].train[:6], scenes.y[:6]


@pytest.fixture
def bank(tmp_path):
    return OverlapRegressorBank(quality=False, foreground=False, memory=tmp_path, random_state=0)


@pytest.mark.parametrize("form", [str, joblib.Memory])
def test_second_run_repeats_no_work(make_model, scenes, tmp_path, calls, form):
    model = make_model(memory=form(tmp_path))
    model.fit(scenes.X[:6], scenes.y[:6]).predict(scenes.X_test[:2])
    assert calls["encode"] == 8
    calls.clear()
    again = clone(model).set_params(encode__n_jobs=2, regress__verbose=False)
    again.fit(scenes.X[:6], scenes.y[:6]).predict(scenes.X_test[:2])
    assert not calls


def test_another_selection_repeats_no_masks_similarities_or_photo_regression(
    make_model, scenes, tmp_path, save_samples, monkeypatch, outcome
):
    X, y, other = save_samples(scenes.X[:6]), scenes.y[:6], {"select__facility_cost": 50}
    expected = outcome(make_model(**other).fit(X, y), scenes.X_test)
    make_model(memory=tmp_path / "cache").fit(X, y)
    with monkeypatch.context() as patch:
        patch.delattr(masks, "decode_mask")
        patch.delattr(_selector, "chi2_similarity")
        patch.delattr(_views, "describe_photos")
        model = make_model(memory=tmp_path / "cache", **other).fit(X, y)
    assert_array_equal(outcome(model, scenes.X_test), expected)


@pytest.mark.parametrize("change", ["labels", "weights", "class_weight", "alpha", "sources"])
def test_changed_input_of_the_classifier_retrains(inputs, scenes, tmp_path, change):
    X, y, test = inputs["classify"].train, scenes.y, inputs["classify"].test
    classifier = RidgeMaskClassifier(sources=["photo"], memory=tmp_path).fit(X, y)
    arguments = {"labels": (np.roll(y, 1)[::-1],), "weights": (y, np.arange(1, 19))}.get(
        change, (y,)
    )
    settings = {"class_weight": {y[0]: 9}, "alpha": 7.0, "sources": ["photo", "cues"]}
    classifier.set_params(**{name: value for name, value in settings.items() if name == change})
    fresh = clone(classifier).set_params(memory=None).fit(X, *arguments)
    assert_array_equal(classifier.fit(X, *arguments).predict_proba(test), fresh.predict_proba(test))


def test_photo_edited_in_place_is_seen_afresh(fitted, scenes, tmp_path, outcome):
    model, path = cached_in(tmp_path / "cache", fitted), tmp_path / "photo.bmp"
    array = np.empty_like(scenes.X[0].image)
    for sample in scenes.X_test[:2]:
        array[:] = sample.image
        Image.fromarray(array).save(path)
        assert_array_equal(outcome(model, [path, array]), outcome(fitted, [sample] * 2))


def test_moved_photo_is_not_worked_on_again(fitted, scenes, tmp_path, save_samples, calls):
    model, (sample,) = cached_in(tmp_path / "cache", fitted), save_samples(scenes.X_test[:1])
    model.predict([sample])
    calls.clear()
    model.predict([sample.image.rename(tmp_path / "moved.png")])
    assert not calls


@pytest.mark.parametrize("edited", ["image", "mask"])
def test_training_file_edited_in_place_retrains(
    make_model, scenes, tmp_path, save_samples, outcome, edited
):
    X, y = save_samples(scenes.X[:5]), scenes.y[:5]
    model = make_model(memory=tmp_path / "cache")
    before = outcome(model.fit(X, y), scenes.X_test)
    shutil.copy(getattr(X[1], edited), getattr(X[0], edited))
    after = outcome(model.fit(X, y), scenes.X_test)
    assert not np.array_equal(after, before)
    assert_array_equal(after, outcome(make_model().fit(X, y), scenes.X_test))


@pytest.mark.parametrize("change", ["labels", "names", "weights", "order", "alpha", "seed"])
def test_changed_training_input_retrains(bank, few, inputs, calls, change):
    X, y = few
    test = inputs["regress"].test
    bank.fit(X, y).transform(test)
    arguments = {
        "labels": (X, np.roll(y, 1)),
        "names": (X, np.char.upper(y)),
        "weights": (X, y, np.arange(1, 7)),
        "order": (X[::-1], y[::-1]),
    }.get(change, few)
    bank.set_params(**{"alpha": {"alpha": 7.0}, "seed": {"random_state": 1}}.get(change, {}))
    cached = bank.fit(*arguments).transform(test)
    assert calls["train regressors"] == 2
    fresh = clone(bank).set_params(memory=None).fit(*arguments).transform(test)
    assert_array_equal(overlaps(cached), overlaps(fresh))
    assert_array_equal(cached[0].scores.classes, fresh[0].scores.classes)


@pytest.mark.parametrize("params", [{"propose__n_segments": 3}, {"encode__levels": (2,)}], ids=str)
def test_changed_earlier_step_is_seen_by_later_ones(make_model, scenes, tmp_path, outcome, params):
    X, y, test = scenes.X[:5], scenes.y[:5], scenes.X_test[:1]
    make_model(memory=tmp_path).fit(X, y).predict(test)
    cached, fresh = (make_model(memory=each, **params).fit(X, y) for each in (tmp_path, None))
    assert_array_equal(outcome(cached, test), outcome(fresh, test))


@pytest.mark.parametrize("seed", [None, np.random.RandomState(0)], ids=["none", "generator"])
def test_unseeded_fit_is_not_cached(make_model, bank, few, tmp_path, calls, seed):
    encoder = make_model(memory=tmp_path, encode__random_state=seed)["encode"]
    first, second = (encoder.fit(few[0]).transform(few[0][:1])[0].encoding for _ in range(2))
    assert not np.array_equal(first.pool_photo()[0], second.pool_photo()[0])
    bank.set_params(random_state=seed).fit(*few).fit(*few)
    assert calls["train regressors"] == 2


def test_fit_transform_and_transform_never_share_an_entry(bank, few):
    fresh = clone(bank).set_params(memory=None)
    held_out, seen = fresh.fit_transform(*few), fresh.transform(few[0])
    assert not np.allclose(overlaps(held_out), overlaps(seen))
    assert {record.key for record in held_out}.isdisjoint(record.key for record in seen)
    for _ in range(2):
        assert_array_equal(overlaps(bank.fit_transform(*few)), overlaps(held_out))
        assert_array_equal(overlaps(bank.transform(few[0])), overlaps(seen))


def test_cached_results_keep_the_callers_masks(fitted, scenes, tmp_path):
    steps, sample = cached_in(tmp_path, fitted)[:-1], scenes.X_test[0]
    steps.transform([sample])
    other = Sample(sample.image, ~sample.mask)
    assert steps.transform([other])[0].sample.mask is other.mask


@pytest.mark.filterwarnings("ignore:.*Exception while loading")
@pytest.mark.parametrize("damage", ["truncated", "deleted", "replaced by a file"])
def test_damaged_cache_changes_nothing(fitted, scenes, tmp_path, outcome, damage):
    folder, X = tmp_path / "cache", scenes.X_test[:2]
    model = cached_in(folder, fitted)
    model.predict(X)
    assert files_in(folder)
    if damage == "truncated":
        for path in folder.rglob("*.pkl"):
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    else:
        shutil.rmtree(folder)
    if damage == "replaced by a file":
        folder.touch()
    assert_array_equal(outcome(model, X), outcome(fitted, X))


def test_recognize_never_writes_to_the_cache(fitted, scenes, tmp_path):
    model = cached_in(tmp_path / "cache", fitted)
    assert len(list(recognize(model, scenes.X_test[:2]))) == 2
    assert not list(tmp_path.iterdir())
    model.predict(scenes.X_test[:1])
    assert files_in(tmp_path)
