import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Bunch

from sksubrec import Sample, workflow
from sksubrec._core.images import read_photo
from sksubrec.datasets import make_scenes, select_classes
from sksubrec.datasets._classes import labelled_bunch, take_photos
from sksubrec.metrics import mask_iou_scorer
from sksubrec.workflow._examine import Case
from sksubrec.workflow._statistics import (
    calibration_error,
    confusion_counts,
    mean_estimate,
    share_estimate,
)


def test_figures_are_those_of_the_model_and_of_scikit_learn(model, testing):
    X, y = testing.dataset.data, testing.dataset.target
    result = workflow.evaluate(model, testing.dataset)
    assert result.accuracy.value == model.score(X, y)
    assert result.baseline.accuracy.value == model.baseline_.score(X, y)
    assert_allclose(result.baseline.scores, model.baseline_.predict_proba(X), atol=1e-6)
    assert result.mask_iou.value == pytest.approx(mask_iou_scorer(model, X))
    assert_array_equal(result.answers.confusion()[:-1, :-1], confusion_matrix(y, model.predict(X)))
    assert (result.protocol, result.notes) == ("A saved model on new photos", [])


def test_the_report_is_one_file_that_shows_the_worst_cases(model, testing, tmp_path, read_page):
    dataset = take_photos(testing.dataset, range(9))
    surest = int(model.predict_proba(dataset.data).max(axis=1).argmax())
    answer = model.predict(dataset.data[surest : surest + 1])[0]
    dataset.target[surest] = wrong = next(name for name in model.classes_ if name != answer)
    result = workflow.evaluate(model, dataset)
    result.save_report(tmp_path / "report.html", n_worst=1)
    page = read_page(tmp_path / "report.html")
    assert "{:.1%} ({:.1%} to {:.1%})".format(*result.accuracy) in page.text
    assert f"{result.baseline.accuracy.value:.1%}" in page.text
    assert f"took {wrong} for {answer}" in page.text
    assert dataset.data[surest].image.removeprefix(f"{testing.photos}/") in page.text
    assert "stage: " in page.text
    assert [source[:23] for source in page.sources] == ["data:image/jpeg;base64,"] * 2


@pytest.mark.parametrize(
    ("label", "iou", "best", "stage"),
    [
        ("cat", 0.8, 0.9, None),
        ("cat", None, None, None),
        ("cat", 0.3, 0.4, "proposals"),
        ("dog", 0.3, 0.4, "proposals"),
        ("dog", 0.3, 0.9, "selection"),
        ("dog", 0.6, 0.4, "classification"),
        ("dog", None, None, "undetermined"),
    ],
)
def test_the_first_stage_that_failed_is_named(label, iou, best, stage):
    case = Case("a.jpg", Sample("a.jpg"), "cat", label, 0.5, iou, best, small_mask=np.ones(1))
    assert case.stage == stage


def test_an_object_that_nothing_proposes_is_blamed_on_the_proposals(model, scenes):
    speck = np.zeros_like(scenes.X_test[0].mask)
    speck[3, 3] = True
    dataset = labelled_bunch([Sample(scenes.X_test[0].image, speck)], scenes.y_test[:1])
    assert workflow.evaluate(model, dataset).cases[0].stage == "proposals"


def test_training_photos_unknown_classes_and_bad_files_are_left_out(model, scenes, testing):
    X = [*testing.dataset.data[:2], scenes.X[0], scenes.X_test[0], Sample("lost.jpg")]
    y = [*testing.dataset.target[:2], scenes.y[0], "bird", "fish"]
    result = workflow.evaluate(model, labelled_bunch(X, y))
    assert [case.name for case in result.cases] == [sample.image for sample in X[:2]]
    for words in ("know them: bird", "1 image that the model was trained on", "lost.jpg"):
        assert words in str(result)


def test_a_test_on_the_training_photos_says_so(model, training):
    result = workflow.evaluate(model, take_photos(training.dataset, [0, 17]))
    assert "its own training photos" in str(result)


def test_a_set_that_does_not_suit_the_model_is_refused(model, scenes):
    with pytest.raises(ValueError, match="knows fish, heart, star, but the photos hold Fish"):
        workflow.evaluate(model, labelled_bunch(scenes.X_test[:1], ["Fish"]))
    several = make_scenes(8, n_classes=3, size=32, max_objects=3, random_state=0)
    with pytest.raises(ValueError, match="gives one label a photo"):
        workflow.evaluate(model, several)


def test_a_model_of_one_class_and_its_absence_is_tested_on_every_photo(crowded, make_model):
    model = workflow.train(select_classes(crowded, ["cat"]), make_model("whole image"))
    result = workflow.evaluate(model, crowded)
    assert result.classes == ["cat", "no cat"]
    assert_array_equal(result.answers.truth[:, 0], crowded.target[:, 2])


def test_presence_is_judged_class_by_class(presence_model, crowded, tmp_path, read_page):
    fresh = make_scenes(8, n_classes=3, size=72, max_objects=2, random_state=1)
    fresh.target_names = crowded.target_names
    result = workflow.evaluate(presence_model, fresh)
    assert_array_equal(result.answers.predicted, presence_model.predict(fresh.data))
    assert len(result.cases) == np.sum(result.answers.predicted | result.answers.truth)
    expected = mask_iou_scorer(presence_model, fresh.data, fresh.target)
    assert result.mask_iou.value == pytest.approx(expected)
    result.save_report(tmp_path / "report.html")
    assert "Mean average precision" in read_page(tmp_path / "report.html").text

    fresh.difficult = result.answers.predicted & ~result.answers.truth
    fresh.difficult |= (first := np.arange(8)[:, None] == 0) & (fresh.target == 1)
    fresh.target = fresh.target * ~first
    assert all(case.true_label for case in workflow.evaluate(presence_model, fresh).cases)


def test_cross_validation_never_tests_on_a_training_photo(scenes, make_model):
    """Random labels can be memorised but not learned, even though each photo comes twice."""
    labels = np.random.default_rng(0).permutation(["a", "b"] * 6).tolist()
    dataset = labelled_bunch(scenes.X[:12] * 2, labels * 2)
    assert (
        workflow.train(dataset, make_model("whole image")).score(dataset.data, dataset.target) == 1
    )
    assert (
        workflow.cross_evaluate(dataset, make_model("whole image"), n_folds=3).accuracy.value < 0.8
    )


def test_folds_may_lack_a_class_or_its_masks(scenes, make_model):
    fish, star, heart = (np.flatnonzero(scenes.y == name) for name in ("fish", "star", "heart"))
    rows = [*fish[:3], *star[:3], heart[0]]
    X = [Sample(scenes.X[row].image) if row in fish[1:] else scenes.X[row] for row in rows]
    result = workflow.cross_evaluate(labelled_bunch(X, scenes.y[rows]), make_model(), n_folds=2)
    assert [case.true_label for case in result.cases] == scenes.y[rows].tolist()
    assert [case.iou is not None for case in result.cases] == [s.mask is not None for s in X]
    assert (result.cases[-1].is_right, result.cases[-1].stage) == (False, "training")
    assert result.notes[0].endswith("heart.")
    assert_allclose(result.answers.scores.sum(axis=1), 1)


def test_too_few_images_for_folds_raise(scenes, make_model):
    with pytest.raises(ValueError, match="too few independent images"):
        workflow.cross_evaluate(labelled_bunch(scenes.X[:2], ["a", "b"]), make_model())


def mean_colours(X):
    return np.array([read_photo(getattr(x, "sample", x)).pixels.mean(axis=(0, 1)) / 255 for x in X])


def test_a_pipeline_without_proposals_or_selection_gets_a_report(scenes, tmp_path, read_page):
    plain = Pipeline(
        [("colours", FunctionTransformer(mean_colours)), ("fit", LogisticRegression())]
    )
    model = workflow.train(labelled_bunch(scenes.X[:4], scenes.y[:4]), plain)
    result = workflow.evaluate(model, labelled_bunch(scenes.X_test, scenes.y_test))
    assert result.mask_iou is None
    assert result.baseline is not None
    assert {case.stage for case in result.cases} == {None, "classification"}
    result.save_report(tmp_path / "report.html")
    assert "selects no region" in read_page(tmp_path / "report.html").text


def test_a_model_from_fit_gets_a_report_without_a_baseline(fitted, scenes, tmp_path, read_page):
    dataset = Bunch(data=[Sample(scenes.X_test[0].image)], target=scenes.y_test[:1])
    workflow.evaluate(fitted, dataset).save_report(tmp_path / "report.html")
    text = read_page(tmp_path / "report.html").text
    assert "without a baseline" in text
    assert "No photo has a true mask" in text


def test_intervals_are_wilsons_and_students():
    assert share_estimate(np.arange(10) < 8) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)
    assert mean_estimate([0.4, 0.5, 0.6]) == pytest.approx((0.5, 0.2516, 0.7484), abs=1e-4)
    assert mean_estimate([0.4]) == (0.4, 0, 1)


def test_calibration_error_weighs_scikit_learns_curve():
    rng = np.random.default_rng(0)
    scores = rng.random(2000)
    correct = rng.random(2000) < scores**2
    accuracy, confidence = calibration_curve(correct, scores, n_bins=15, strategy="uniform")
    expected = np.average(abs(accuracy - confidence), weights=np.histogram(scores, 15, (0, 1))[0])
    assert calibration_error(scores, correct) == pytest.approx(expected)


def test_missed_and_invented_classes_count_against_each_other_or_nothing():
    truth = np.array([[1, 1], [1, 0], [0, 0], [0, 0]], bool)
    predicted = np.array([[1, 0], [0, 1], [1, 0], [0, 0]], bool)
    assert confusion_counts(truth, predicted).tolist() == [[1, 1, 0], [0, 0, 1], [1, 0, 1]]
