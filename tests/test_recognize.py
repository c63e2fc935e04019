import copy
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from PIL import Image
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from sksubrec import SegmentProposer, recognize
from sksubrec._core import images
from sksubrec._core.parallel import TASK_SIZE
from sksubrec._core.records import as_records
from sksubrec._inference import Predictor
from sksubrec.metrics import mask_iou


def summary(results):
    return [(found.label, found.scores, found.mask, found.box) for found in results]


@pytest.fixture(scope="module")
def results(fitted, scenes):
    return list(recognize(fitted, scenes.X_test))


@pytest.fixture(scope="module")
def quick(fitted_model):
    return fitted_model("whole image")


def test_labels_and_scores_are_the_pipelines_in_order(results, fitted, scenes):
    assert [found.label for found in results] == fitted.predict(scenes.X_test).tolist()
    assert_allclose([found.scores for found in results], fitted.predict_proba(scenes.X_test))
    for found in results:
        (best,) = found.objects
        assert 0 < found.score == best.score <= found.scores.max()
        assert type(found.label) is str
        assert found.label in repr(found)


def test_objects_in_new_photos_are_named_and_cut_out(results, scenes):
    assert np.mean([found.label for found in results] == scenes.y_test) > 0.6
    pairs = zip(scenes.X_test, results, strict=True)
    assert np.mean([mask_iou(sample.mask, found.mask) for sample, found in pairs]) > 0.7


def test_box_is_the_masks_half_open_bounds(results):
    for found in results:
        pixels = np.argwhere(found.mask)
        assert found.box == (*pixels.min(axis=0), *pixels.max(axis=0) + 1)
        assert all(type(side) is int for side in found.box)


def test_mask_has_the_photos_own_size(fitted, scenes, results):
    size = (301, 267)
    (found,) = recognize(fitted, [Image.fromarray(scenes.X_test[0].image).resize(size)])
    assert found.mask.dtype == bool
    assert mask_iou(Image.fromarray(results[0].mask).resize(size), found.mask) > 0.6


def test_rotated_file_gives_the_upright_result(fitted, scenes, results, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(scenes.X_test[0].image)).save(tmp_path / "turned.png", exif=exif)
    assert_equal(summary(recognize(fitted, [tmp_path / "turned.png"])), summary(results[:1]))


def test_without_a_selector_the_mask_is_the_frame(quick, scenes):
    (found,) = recognize(quick, scenes.X_test[:1])
    assert found.mask.all()
    assert found.box == (0, 0, *scenes.X_test[0].mask.shape)


def test_stock_classifier_keeps_the_selected_masks(fitted_model, scenes, results):
    (found,) = recognize(fitted_model("pooler"), scenes.X_test[:1])
    assert_array_equal(found.mask, results[0].mask)


def test_nested_and_skipped_steps_are_followed(fitted, scenes, results):
    nested = Pipeline([("front", fitted[:2]), ("skipped", "passthrough"), ("back", fitted[2:])])
    assert_equal(summary(recognize(nested, scenes.X_test[:1])), summary(results[:1]))


def test_endless_generator_is_read_as_results_are_taken(quick, scenes):
    taken = count()
    photos = (scenes.X_test[i % 9] for i in taken)
    stream = recognize(quick, photos)
    assert next(taken) == 0
    assert len(list(islice(stream, 3))) == 3
    assert next(taken) <= 4 + TASK_SIZE


def test_no_photos_give_no_results(quick):
    assert list(recognize(quick, [])) == []


def test_object_below_min_score_is_left_out(quick, scenes):
    X = scenes.X_test[:1]
    (plain,) = recognize(quick, X)
    (kept,) = recognize(quick, X, min_score=plain.score)
    (dropped,) = recognize(quick, X, min_score=np.nextafter(plain.score, 1))
    assert kept.label == plain.label
    assert dropped.objects == []
    assert (dropped.label, dropped.score, dropped.mask, dropped.box) == (None,) * 4
    assert_array_equal(dropped.scores, plain.scores)


def test_worker_processes_change_nothing(fitted, scenes, results):
    assert len(scenes.X_test) > TASK_SIZE
    assert_equal(summary(recognize(fitted, iter(scenes.X_test), n_jobs=2)), summary(results))


def test_proposals_from_worker_processes_change_nothing(fitted, scenes, outcome):
    model = copy.deepcopy(fitted).set_params(propose__n_jobs=2, propose__memory=None)
    assert_array_equal(outcome(model, scenes.X_test), outcome(fitted, scenes.X_test))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("bad", ["missing.jpg", np.full((40, 40, 3), np.nan), None])
def test_bad_photo_raises_by_name_when_its_turn_comes(quick, scenes, bad, n_jobs):
    stream = recognize(quick, [*scenes.X_test, bad, scenes.X_test[0]], n_jobs=n_jobs)
    assert len(list(islice(stream, 9))) == 9
    with pytest.raises((OSError, ValueError, TypeError), match=r"missing\.jpg|X\[9\]"):
        next(stream)


def test_one_bar_counts_all_photos(quick, scenes, capsys):
    list(recognize(copy.deepcopy(quick).set_params(encode__verbose=True), scenes.X_test[:3]))
    printed = capsys.readouterr().err
    assert "3/3" in printed
    assert "1/1" not in printed


def test_single_photo_is_refused_before_iterating(quick, scenes):
    for X in ("cat.jpg", scenes.X[0], scenes.X[0].image):
        with pytest.raises(ValueError, match="list of photos"):
            recognize(quick, X)


@pytest.mark.parametrize("min_score", [-0.1, 50, "high", np.nan])
def test_bad_min_score_is_refused(quick, min_score):
    with pytest.raises((ValueError, TypeError), match="min_score"):
        recognize(quick, [], min_score=min_score)


def test_what_is_no_classifying_pipeline_is_refused(fitted):
    for model in ("model.joblib", SegmentProposer()):
        with pytest.raises(TypeError, match="Expected a fitted Pipeline"):
            recognize(model, [])
    ridge = RidgeClassifier().fit([[0], [1]], [0, 1])
    for model in (fitted[:-1], Pipeline([("classify", ridge)])):
        with pytest.raises(TypeError, match="predict_proba"):
            recognize(model, [])


@pytest.mark.parametrize(("suffix", "n_decodings"), [("png", 1), ("jpg", 2)])
def test_a_large_photo_is_decoded_once_and_a_jpeg_also_as_a_draft(
    fitted, scenes, tmp_path, monkeypatch, suffix, n_decodings
):
    path, decodings, decode = tmp_path / f"photo.{suffix}", [], images.decode
    Image.fromarray(scenes.X_test[0].image).resize((720, 640)).save(path)
    expected = fitted.predict_proba([path])[0]
    monkeypatch.setattr(
        images, "decode", lambda *args, **kw: decodings.append(args[0]) or decode(*args, **kw)
    )
    (found,) = recognize(fitted, [path])
    assert sum(isinstance(each, Path) for each in decodings) == n_decodings
    assert found.mask.shape == (640, 720)
    assert_array_equal(found.scores, expected)


def test_a_fit_does_not_depend_on_the_number_of_blas_threads(make_model, scenes):
    codebooks = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            encoder = make_model(encode__max_side=128, encode__n_atoms=256)["encode"]
            codebooks.append(encoder.fit(scenes.X).codebooks_)
    np.testing.assert_equal(*codebooks)


def test_steps_keep_their_settings_but_show_no_progress_bar(fitted, scenes, tmp_path, capsys):
    model = copy.deepcopy(fitted)
    for _, step in model.steps:
        step.set_params(memory=tmp_path, verbose=True)
    list(recognize(model, scenes.X_test[:2], verbose=False))
    assert not capsys.readouterr().err
    assert not list(tmp_path.iterdir())
    model.predict(scenes.X_test[:2])
    assert "Proposing" in capsys.readouterr().err
    assert list(tmp_path.iterdir())


def test_predictor_gives_a_batch_the_results_of_its_single_images(fitted, scenes, results):
    batch = Predictor.from_model(fitted).classify(as_records(scenes.X_test))
    for classification, result in zip(batch, results, strict=True):
        assert list(classification.predicted.values()) == [result.label]
        assert classification.object_scores.max() == pytest.approx(result.score)
        assert_array_equal(classification.localization.predict_full_size_mask(), result.mask)
