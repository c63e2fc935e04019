"""The pipeline inside scikit-learn's own tools."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline

from sksubrec import recognize
from sksubrec.metrics import mask_iou_scorer

GRID = {"select__entropy_weight": [0, 3], "select__facility_cost": [0.5, 1000]}


@pytest.fixture(scope="module")
def model(make_model, tmp_path_factory):
    """Unfitted, with a cache that lets these tests share the fits on their folds."""
    return make_model(memory=str(tmp_path_factory.mktemp("folds")))


@pytest.fixture(scope="module")
def search(model, scenes):
    scoring = {"accuracy": "accuracy", "iou": mask_iou_scorer}
    search = GridSearchCV(model, GRID, scoring=scoring, refit="iou", cv=2, error_score="raise")
    return search.fit(scenes.X, scenes.y)


def test_search_by_mask_overlap_tells_settings_apart(search):
    overlaps = search.cv_results_["mean_test_iou"]
    assert len(set(overlaps)) > 1
    assert 0.5 < search.best_score_ == overlaps.max() <= 1


def test_cross_validation_repeats_the_searchs_scores(search, scenes):
    best = clone(search.best_estimator_)
    for name, scoring in search.scoring.items():
        scores = cross_val_score(best, scenes.X, scenes.y, scoring=scoring, cv=2)
        assert scores.mean() == search.cv_results_[f"mean_test_{name}"][search.best_index_]


def test_search_stands_for_its_best_model(search, scenes):
    X = scenes.X_test[:2]
    assert [found.label for found in recognize(search, X)] == search.predict(X).tolist()
    assert search.score(X) == mask_iou_scorer(search, X)
    assert search.score(X) == mask_iou_scorer(search.best_estimator_, X)


def test_search_that_kept_no_model_is_refused(model, scenes):
    search = GridSearchCV(model, {}, cv=2, refit=False).fit(scenes.X, scenes.y)
    with pytest.raises(ValueError, match="refit=True"):
        recognize(search, scenes.X_test)


def test_larger_grid_costs_no_more_proposals_encodings_or_fits(make_model, scenes, tmp_path, calls):
    X, y = scenes.X[:10], scenes.y[:10]
    counts = []
    for name, grid in [("small", {"select__facility_cost": [2]}), ("large", GRID)]:
        calls.clear()
        model = make_model(memory=tmp_path / name, propose__memory=tmp_path / name)
        search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, y)
        counts.append(dict(calls))
    assert search.best_params_.keys() == GRID.keys()
    assert counts[0] == counts[1]
    assert calls["propose"] == len(X)
    # Two folds and the refit.
    assert calls["train regressors"] == 3
    assert calls["encode"] == 3 * len(X)


def test_calibration_wraps_the_pipeline(model, scenes):
    calibrated = CalibratedClassifierCV(model, cv=2).fit(scenes.X, scenes.y)
    assert_allclose(calibrated.predict_proba(scenes.X_test).sum(axis=1), np.ones(9))
    assert calibrated.score(scenes.X, scenes.y) > 0.6


def test_soft_vote_is_the_mean_of_its_members(model, make_model, fitted_model, scenes):
    members = [("default", model), ("whole image", make_model("whole image"))]
    voting = VotingClassifier(members, voting="soft").fit(scenes.X, scenes.y)
    alone = [fitted_model(kind).predict_proba(scenes.X_test) for kind, _ in members]
    assert_allclose(voting.predict_proba(scenes.X_test), np.mean(alone, axis=0))


@pytest.mark.parametrize("cut", range(1, 5))
def test_slices_compose_to_the_whole(fitted, scenes, cut):
    halfway = fitted[:cut].transform(scenes.X_test)
    assert_array_equal(fitted[cut:].predict_proba(halfway), fitted.predict_proba(scenes.X_test))


def test_later_steps_can_be_searched_on_records(model, inputs, scenes):
    search = GridSearchCV(model[3:], GRID, scoring=mask_iou_scorer, cv=2, error_score="raise")
    assert search.fit(inputs["select"].train, scenes.y).best_score_ > 0.5


def test_pipelines_own_memory_changes_nothing(model, fitted, scenes, tmp_path, outcome):
    cached = Pipeline(clone(model).steps, memory=str(tmp_path)).fit(scenes.X, scenes.y)
    assert_array_equal(outcome(cached, scenes.X_test), outcome(fitted, scenes.X_test))


def test_weights_arrive_by_step_name_and_by_routing(model, fitted, scenes, outcome):
    weights = np.where(scenes.y == scenes.y[0], 5.0, 1.0)
    named = clone(model).fit(scenes.X, scenes.y, classify__sample_weight=weights)
    both = clone(model).fit(
        scenes.X, scenes.y, regress__sample_weight=weights, classify__sample_weight=weights
    )
    with sklearn.config_context(enable_metadata_routing=True):
        routed = clone(model).fit(scenes.X, scenes.y, sample_weight=weights)
        only_last = clone(model)
        only_last["regress"].set_fit_request(sample_weight=False)
        only_last.fit(scenes.X, scenes.y, sample_weight=weights)
    plain, named, both, routed, only_last = (
        outcome(each, scenes.X_test) for each in (fitted, named, both, routed, only_last)
    )
    assert_array_equal(routed, both)
    assert_array_equal(only_last, named)
    assert not np.allclose(named, plain)
    assert not np.allclose(named, both)


def test_search_splits_weights_with_their_photos(model, scenes):
    weights = np.linspace(0.2, 3, len(scenes.y))
    train, test = next(StratifiedKFold(2).split(scenes.X, scenes.y))
    X_train, X_test = ([scenes.X[i] for i in rows] for rows in (train, test))

    def confidence(estimator, X, y=None):
        return estimator.predict_proba(X).max(axis=1).mean()

    search = GridSearchCV(model, {}, scoring=confidence, cv=[(train, test)], refit=False)
    search.fit(scenes.X, scenes.y, classify__sample_weight=weights)
    alone = clone(model).fit(X_train, scenes.y[train], classify__sample_weight=weights[train])
    assert search.best_score_ == confidence(alone, X_test)
