"""Saved models open and predict what they did. tools/save_models.py writes those of a format."""

import os
import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import Pipeline

import sksubrec
from sksubrec import Sample, recognize
from sksubrec._core.images import compute_pixel_digest
from sksubrec._core.step import MODEL_FORMAT
from sksubrec.datasets._classes import labelled_bunch
from sksubrec.metrics import mask_iou
from sksubrec.workflow import evaluate, load_model

COMMITTED = Path(__file__).parent / "saved_models"
FOLDERS = [COMMITTED / f"format-{number}" for number in range(1, MODEL_FORMAT + 1)]
# tools/check_versions.sh adds the models of an environment with other versions.
if other := os.environ.get("SKSUBREC_SAVED_MODELS"):
    FOLDERS.append(Path(other))
MODELS = [path for folder in FOLDERS for path in sorted(folder.glob("*.joblib"))]

# A changed feature moves the result of every photo, if only a little. Other rounding leaves a photo
# all but untouched, unless it tips the merging of two superpixels; a build without fused
# multiply-add does that to as many as two photos in three. So some photos must keep their result
# almost exactly, and the rest must keep it roughly.
N_EXACT, EXACT_CHANGE = 2, 1e-3
MEAN_CHANGE, SHARE_KEPT, USUAL_OVERLAP = 0.05, 0.8, 0.98

PREDICT = """
import joblib
from sksubrec import recognize

photos = joblib.load("photos.joblib")
results = []
for name, mmap_mode in [("default", None), ("paper", "r")]:
    model = joblib.load(f"{name}.joblib", mmap_mode=mmap_mode)
    found = [(each.label, each.scores, each.mask) for each in recognize(model, photos)]
    results.append((model.predict(photos), found))
joblib.dump(results, "results.joblib")
"""


def test_new_process_needs_neither_training_photos_nor_cache(
    make_model, scenes, save_samples, tmp_path
):
    X, photos = save_samples(scenes.X[:6]), [sample.image for sample in scenes.X_test[:3]]
    folder, expected = tmp_path / "cache", []
    for kind in ("default", "paper"):
        model = make_model(kind, memory=folder, propose__memory=folder).fit(X, scenes.y[:6])
        joblib.dump(model, tmp_path / f"{kind}.joblib")
        found = [(each.label, each.scores, each.mask) for each in recognize(model, photos)]
        expected.append((model.predict(photos), found))
    joblib.dump(photos, tmp_path / "photos.joblib")
    shutil.rmtree(folder)
    shutil.rmtree(X[0].image.parent)

    subprocess.run([sys.executable, "-c", PREDICT], cwd=tmp_path, check=True)
    assert_equal(joblib.load(tmp_path / "results.joblib"), expected)


@pytest.fixture(scope="module", params=MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def path(request):
    return request.param


@pytest.fixture(scope="module")
def model(path):
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return load_model(path)


def photos_of(path, model):
    if isinstance(model.named_steps["encode"], sksubrec.PretrainedEncoder):
        pytest.importorskip("transformers")
    return sorted((path.parent / "photos").glob("*.png"))


def assert_scores_agree(scores, recorded, same_objects=True):
    assert scores.shape == recorded.shape
    assert np.abs(scores - recorded).mean() < MEAN_CHANGE
    # As logarithms, since a confident model hides a large change in a probability near 0.
    changes = np.abs(np.log((scores + 1e-9) / (recorded + 1e-9))).max(axis=1)
    assert np.count_nonzero((changes < EXACT_CHANGE) & same_objects) >= N_EXACT


def state_of(value):
    """Every estimator and plain value that `value` holds, and itself."""
    if isinstance(value, BaseEstimator):
        yield value
        if type(value).__module__.startswith("sksubrec") or isinstance(value, Pipeline):
            yield from state_of(vars(value))
    elif type(value) in (dict, list, tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from state_of(item)
    else:
        yield value


def test_every_format_has_models_and_the_present_one_has_every_estimator():
    assert {path.parent for path in MODELS} == set(FOLDERS)
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        models = list(map(joblib.load, (COMMITTED / f"format-{MODEL_FORMAT}").glob("*.joblib")))
    public = [getattr(sksubrec, name) for name in sksubrec.__all__]
    estimators = {each for each in public if isinstance(each, type) and hasattr(each, "fit")}
    assert estimators <= set(map(type, state_of(models)))


def test_saved_model_reproduces_its_record(path, model):
    photos = photos_of(path, model)
    with np.load(path.with_suffix(".npz")) as file:
        record = dict(file)
    assert np.mean(model.predict(photos) == record["predictions"]) >= SHARE_KEPT
    assert_scores_agree(model.predict_proba(photos), record["probabilities"])
    if "baseline_probabilities" in record:
        assert_scores_agree(model.baseline_.predict_proba(photos), record["baseline_probabilities"])

    results = list(recognize(model, photos))
    found = {(i, each.label): each.mask for i, one in enumerate(results) for each in one.objects}
    keys = zip(record["photos"], record["labels"], strict=True)
    expected = dict(zip(keys, record["masks"], strict=True))
    overlaps = dict.fromkeys(found | expected, 0.0)
    overlaps |= {key: mask_iou(expected[key], found[key]) for key in found.keys() & expected.keys()}
    assert len(found.keys() & expected.keys()) >= SHARE_KEPT * max(len(found), len(expected))
    assert np.median(list(overlaps.values())) > USUAL_OVERLAP
    changed = [photo for (photo, _), overlap in overlaps.items() if overlap < 1 - EXACT_CHANGE]
    scores = np.array([result.scores for result in results])
    assert_scores_agree(scores, record["scores"], ~np.isin(np.arange(len(photos)), changed))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_saved_model_of_the_command_keeps_its_baseline_and_its_record_of_photos(folder):
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        model = load_model(folder / "command.joblib")
    result = evaluate(model, labelled_bunch([Sample(folder / "photos/00.png")], model.classes_[:1]))
    assert result.baseline is not None
    assert result.protocol == "A saved model on new photos"


def test_digests_stay_as_saved_models_hold_them():
    photo = Sample(COMMITTED / "format-1/photos/00.png")
    assert compute_pixel_digest(photo) == "d6143a44c1d15fd847f6d0a32c50607b"


def test_saved_state_is_arrays_and_builtins_in_public_classes(model):
    for value in state_of(model):
        kind = type(value)
        if kind.__module__.startswith("sksubrec"):
            assert (kind.__module__, kind.__name__ in sksubrec.__all__) == ("sksubrec", True)
        elif kind is np.ndarray:
            assert value.dtype.kind in "biufU"
        elif kind.__name__ not in ("Pipeline", "GaussianNB"):
            assert kind in (str, int, float, bool, type(None))
        if kind is str:
            assert not value.startswith(("/", "\\"))


def test_saved_steps_have_exactly_the_parameters_of_their_classes(model):
    for step in state_of(model):
        if type(step).__module__ == "sksubrec":
            saved = {name for name in vars(step) if name == name.strip("_")}
            assert saved == set(type(step)().get_params())


def test_saved_model_survives_being_saved_again(path, model):
    again = pickle.loads(pickle.dumps(model))
    photos = photos_of(path, model)[:1]
    assert_array_equal(again.predict_proba(photos), model.predict_proba(photos))
