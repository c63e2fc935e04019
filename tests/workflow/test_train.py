import copy
import threading
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import sksubrec
from sksubrec import Sample, workflow
from sksubrec._core.images import compute_pixel_digest
from sksubrec.datasets import as_presence
from sksubrec.datasets._classes import labelled_bunch, take_photos
from sksubrec.workflow import _train


def test_training_gives_what_fit_gives_and_a_true_whole_image_baseline(
    model, make_model, training, scenes
):
    X, y = training.dataset.data, training.dataset.target
    for trained, kind in ((model, "default"), (model.baseline_, "whole image")):
        expected = make_model(kind).fit(X, y).predict_proba(scenes.X_test)
        assert_allclose(trained.predict_proba(scenes.X_test), expected, atol=1e-6)


def test_a_trained_model_writes_to_no_cache(model):
    for pipeline in (model, model.baseline_):
        assert {step.memory for _, step in pipeline.steps} == {None}


def test_fitting_again_voids_the_baseline_and_the_record_of_photos(model, testing):
    X, y = testing.dataset.data, np.where(testing.dataset.target == "fish", "fish", "other")
    result = workflow.evaluate(copy.deepcopy(model).fit(X, y), labelled_bunch(X, y))
    assert result.baseline is None
    assert "may have been trained on" in result.protocol


@pytest.mark.parametrize("steps", [slice(None), slice(2, 3), slice(-1, None)], ids=str)
def test_fitting_any_step_again_voids_the_names_of_the_columns(presence_model, crowded, steps):
    again = copy.deepcopy(presence_model)
    assert workflow.class_names(again) == crowded.target_names
    X = [sample.image for sample in crowded.data]
    again[steps].fit(
        again[: steps.start].transform(X) if steps.start else X, crowded.target[:, ::-1]
    )
    assert workflow.class_names(again) == ["0", "1", "2"]


def test_another_selector_keeps_the_names_of_the_columns(presence_model, crowded):
    swapped = copy.deepcopy(presence_model).set_params(select=sksubrec.SubmodularSegmentSelector())
    assert workflow.class_names(swapped) == crowded.target_names


def test_a_lossless_copy_of_a_jpeg_file_has_its_digest(scenes, tmp_path):
    Image.fromarray(scenes.X[0].image).resize((640, 480)).save(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as photo:
        photo.save(tmp_path / "a.png")
        photo.save(tmp_path / "b.jpg", quality=30)
    first, same, other = (
        compute_pixel_digest(Sample(tmp_path / n)) for n in ("a.jpg", "a.png", "b.jpg")
    )
    assert first == same != other


def test_columns_that_no_photo_holds_are_dropped(crowded, make_model):
    wide = as_presence(take_photos(crowded, range(8)), ["unused", *crowded.target_names])
    assert workflow.class_names(workflow.train(wide, make_model())) == crowded.target_names


def test_tuning_takes_the_best_point_and_leaves_the_given_model(training, make_model, monkeypatch):
    grid = {"select__entropy_weight": [0.0], "select__facility_cost": [1e4, 0.5]}
    monkeypatch.setattr(_train, "_GRID", grid)
    given = make_model()
    tuned = workflow.train(take_photos(training.dataset, range(3, 9)), given, tune=True)
    total = tuned.tuning_["mean_test_accuracy"] + tuned.tuning_["mean_test_iou"]
    assert total[0] != total[1]
    assert tuned["select"].facility_cost == grid["select__facility_cost"][total.argmax()]
    assert given["select"].get_params() == make_model()["select"].get_params()


def test_what_cannot_be_trained_is_refused_before_any_work(training, make_model, calls, tmp_path):
    dataset = take_photos(training.dataset, range(18))
    with pytest.raises(ValueError, match="no lambda and delta"):
        workflow.train(dataset, make_model("whole image"), tune=True)
    with pytest.raises(ValueError, match=r"one class only \(fish\)"):
        workflow.train(take_photos(dataset, range(3)), make_model())
    with open(dataset.data[-1].image, "rb") as file:
        (tmp_path / "cut.png").write_bytes(file.read(3000))
    dataset.data[-1] = Sample(tmp_path / "cut.png")
    with pytest.raises(ValueError, match=r"cut\.png.*truncated"):
        workflow.train(dataset, make_model(propose__memory=None))
    assert not calls


def test_methods_and_features_reach_the_packages_factories():
    for ours, theirs in [
        (workflow.make_model(features="dinov2"), sksubrec.make_recognizer("dinov2")),
        (workflow.make_model("paper"), sksubrec.make_paper_recognizer()),
        (
            workflow.make_model("subcategory", n_jobs=2),
            sksubrec.make_subcategory_recognizer(n_jobs=2),
        ),
    ]:
        assert list(map(repr, ours)) == list(map(repr, theirs))
    with pytest.raises(ValueError, match="its own features"):
        workflow.make_model("paper", "dinov2")


def test_a_pipeline_with_its_own_memory_comes_back_fitted(training, model, make_model, tmp_path):
    trained = workflow.train(training.dataset, make_model().set_params(memory=str(tmp_path)))
    photos = training.dataset.data[:3]
    assert_array_equal(trained.predict_proba(photos), model.predict_proba(photos))


def test_interrupted_threads_do_not_recreate_the_temporary_cache():
    barrier, has_written = threading.Barrier(2, timeout=10), threading.Event()

    def write_entry(directory):
        barrier.wait()
        time.sleep(0.3)
        Path(directory, "entry").mkdir(parents=True)
        has_written.set()

    def raise_interrupt():
        barrier.wait()
        raise InterruptedError

    def generate_tasks(directory):
        yield joblib.delayed(write_entry)(directory)
        yield joblib.delayed(raise_interrupt)()

    with pytest.raises(InterruptedError), _train.cache_folder(None, needed=True) as directory:
        joblib.Parallel(2, backend="threading")(generate_tasks(directory))
    assert has_written.wait(10)
    assert not Path(directory).exists()
