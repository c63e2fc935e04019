import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.utils import Bunch

from sksubrec import recognize, workflow
from sksubrec._core.segments import resample
from sksubrec.datasets import make_scenes
from sksubrec.metrics import best_overlap
from sksubrec.plot import (
    ConfidenceDisplay,
    ProposalsDisplay,
    RecognitionDisplay,
    SelectionGridDisplay,
)


@pytest.fixture(autouse=True)
def no_window():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def titles(display):
    display.figure_.canvas.draw()
    return [ax.get_title() for ax in np.ravel(display.axes_)]


def test_proposals_come_in_order_and_include_the_best(fitted, scenes):
    sample = scenes.X_test[0]
    (record,) = fitted[:1].transform([sample])
    display = ProposalsDisplay.from_estimator(fitted, sample, n_shown=5)
    assert_array_equal(display.masks[:4], record.proposals.to_masks()[:4])
    (best,) = (title for title in titles(display) if "best" in title)
    assert f"IoU {best_overlap(sample.mask, record.proposals):.2f}" in best
    assert titles(ProposalsDisplay.from_photo(sample.image, n_shown=2)) == ["1", "2"]


def test_confidence_is_the_models_own_and_follows_each_setting(fitted, scenes):
    sample, before = scenes.X_test[0], fitted["select"].get_params()
    display = ConfidenceDisplay.from_estimator(
        fitted, sample, settings=[{}, {"facility_cost": 1e4}]
    )
    (record,), (found,) = fitted[:-1].transform([sample]), recognize(fitted, [sample])
    confidence = record.selection.confidence[0][record.proposals.superpixels]
    shape = display.photo.shape[:2]
    assert_array_equal(display.axes_[0, 1].images[0].get_array(), resample(confidence, shape))
    assert_array_equal(display.masks[0], resample(found.mask, shape))
    assert titles(display)[2:4] == ["δ = 10000.0\n1 selected", "true mask"]
    assert len(np.unique(display.confidences[1])) == 2
    assert fitted["select"].get_params() == before


def test_a_model_of_presence_has_a_map_and_a_name_for_each_class(make_model):
    scenes = make_scenes(10, n_classes=2, size=72, max_objects=2, random_state=0)
    model = workflow.train(scenes, make_model())
    both = scenes.data[scenes.target.sum(axis=1).argmax()]
    display = ConfidenceDisplay.from_estimator(model, both, classes=[1, scenes.target_names[0]])
    assert [title.split()[0] for title in titles(display)[1:3]] == list(scenes.target_names[::-1])
    assert not np.array_equal(*display.confidences)
    (title,) = titles(RecognitionDisplay.from_estimator(model, [both]))
    assert title.split()[0] in scenes.target_names
    with pytest.raises(ValueError, match="names among"):
        ConfidenceDisplay.from_estimator(model, both, classes=["bird"])


def test_results_are_named_on_the_callers_axes(fitted, scenes):
    X, (figure, axes) = scenes.X_test[:2], pyplot.subplots(1, 2)
    display = RecognitionDisplay.from_estimator(fitted, X, ax=axes)
    assert display.figure_ is figure
    assert titles(display) == [f"{f.label} {f.score:.0%}" for f in recognize(fitted, X)]
    assert titles(RecognitionDisplay.from_estimator(fitted, X[:1], min_score=1)) == ["unknown"]
    with pytest.raises(ValueError, match="must hold 2 axes"):
        display.plot(axes[0])


def test_a_name_with_dollars_stays_text(scenes):
    display = RecognitionDisplay([scenes.X[0].image], [[]], [r"$\nonsense$"]).plot()
    assert titles(display) == [r"$\nonsense$"]


def test_a_model_without_the_step_is_refused(fitted_model, scenes):
    for display in (ConfidenceDisplay, ProposalsDisplay):
        with pytest.raises(ValueError, match="No step of this model gives"):
            display.from_estimator(fitted_model("whole image"), scenes.X[0])


def test_the_grid_puts_each_score_of_a_search_in_its_cell(make_model, scenes, tmp_path):
    def scoring(model, X, y):
        return 10 * model["select"].entropy_weight + model["select"].facility_cost

    grid = [
        {"select__entropy_weight": [3], "select__facility_cost": [4, 1]},
        {"select__entropy_weight": [0], "select__facility_cost": [1]},
        {"select__entropy_weight": [9]},
    ]
    folds = [(np.arange(4), np.arange(4, 5))]
    search = GridSearchCV(make_model(memory=tmp_path), grid, scoring=scoring, cv=folds, refit=False)
    display = SelectionGridDisplay.from_estimator(search.fit(scenes.X[:5], scenes.y[:5]))
    assert_array_equal(display.scores, [[1, np.nan], [31, 34]])
    assert [text.get_text() for text in display.ax_.texts if text.get_weight() == "bold"] == [
        "34.000"
    ]


def test_the_grid_of_a_tuned_model_offers_each_score():
    tuning = {
        "param_select__entropy_weight": [0, 0],
        "param_select__facility_cost": [1, 2],
        "mean_test_accuracy": [0.9, 0.8],
        "mean_test_iou": [0.5, 0.6],
    }
    display = SelectionGridDisplay.from_estimator(Bunch(tuning_=tuning), score="iou")
    assert_array_equal(display.scores, [[0.5, 0.6]])
    with pytest.raises(ValueError, match="score must be one of"):
        SelectionGridDisplay.from_cv_results(tuning, score="f1")


def test_the_extras_are_imported_only_when_they_are_used():
    code = (
        "import sys, sksubrec.cli, sksubrec.plot; print({'matplotlib', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
