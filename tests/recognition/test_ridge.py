import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from sksubrec.recognition import _ridge
from sksubrec.recognition._ridge import cross_fit_ridge, drop_folds, fit_ridge, predict_linear

ALPHA, N_FOLDS = 0.5, 5


@pytest.fixture(params=["dual", "primal", "square", "iterative wide", "iterative tall"])
def problem(request, monkeypatch):
    """Features, targets, weights and folds, for each of the solvers."""
    shapes = {"dual": (20, 50), "primal": (50, 8), "square": (20, 20)}
    shape = shapes.get(request.param, (20, 50) if "wide" in request.param else (50, 8))
    if "iterative" in request.param:
        monkeypatch.setattr(_ridge, "MAX_DIRECT", 2)
    rng = np.random.default_rng(0)
    X = (rng.normal(1, 1, shape) / shape[1] ** 0.5).astype(np.float32)
    Y = (X @ rng.normal(size=(shape[1], 3)) + rng.normal(2, 0.3, (len(X), 3))).astype(np.float32)
    return X, Y, rng.uniform(0.2, 3, len(X)), rng.permutation(len(X)) % N_FOLDS


def test_fit_on_all_rows_is_scikit_learns_weighted_ridge(problem):
    X, Y, weights, folds = problem
    expected = Ridge(ALPHA).fit(X, Y, weights)
    for linear in (
        fit_ridge(X.copy(), Y, weights, folds, N_FOLDS, ALPHA),
        cross_fit_ridge(X.copy(), Y, weights, folds, N_FOLDS, ALPHA)[0],
    ):
        assert_allclose(linear["coefs"][0], expected.coef_.T, atol=0.02)
        assert_allclose(predict_linear(linear, X), expected.predict(X), atol=0.02)


def test_left_out_folds_equal_refits_without_them(problem):
    X, Y, weights, folds = problem
    linear = fit_ridge(X.copy(), Y, weights, folds, N_FOLDS, ALPHA)
    held_out = cross_fit_ridge(X.copy(), Y, weights, folds, N_FOLDS, ALPHA)[1]
    for fold in range(N_FOLDS):
        out = folds == fold
        expected = Ridge(ALPHA).fit(X[~out], Y[~out], weights[~out]).predict(X[out])
        assert_allclose(predict_linear(linear, X[out], fold), expected, atol=0.02)
        assert_allclose(held_out[out], expected, atol=0.02)


@pytest.mark.parametrize("n_rows", [10, 20])
def test_held_out_scores_cannot_name_labels_that_are_noise(n_rows):
    rng = np.random.default_rng(0)
    hits = []
    for _ in range(20):
        X = (rng.normal(size=(n_rows, 400)) / 20).astype(np.float32)
        labels = rng.integers(4, size=n_rows)
        Y, folds = np.eye(4, dtype=np.float32)[labels], np.arange(n_rows) % 10
        held_out = cross_fit_ridge(X, Y, np.ones(n_rows), folds, 10, 0.1)[1]
        hits.append(held_out.argmax(axis=1) == labels)
    assert np.mean(hits) < 0.35


def test_rows_of_weight_zero_have_no_say(problem):
    X, Y, weights, folds = problem
    weights[:4], Y[:4] = 0, 100
    linear = fit_ridge(X.copy(), Y, weights, folds, N_FOLDS, ALPHA)
    expected = Ridge(ALPHA).fit(X[4:], Y[4:], weights[4:])
    assert_allclose(predict_linear(linear, X), expected.predict(X), atol=0.02)


def test_empty_fold_gives_the_fit_on_all_rows(problem):
    X, Y, weights, folds = problem
    linear = fit_ridge(X.copy(), Y, weights, folds, N_FOLDS + 1, ALPHA)
    assert_allclose(predict_linear(linear, X, N_FOLDS), predict_linear(linear, X), atol=1e-3)


def test_dropping_folds_keeps_the_predictions(problem):
    X, Y, weights, folds = problem
    linear = fit_ridge(X.copy(), Y, weights, folds, N_FOLDS, ALPHA)
    assert len(drop_folds(linear)["coefs"]) == 1
    assert_array_equal(predict_linear(drop_folds(linear), X), predict_linear(linear, X))


def test_constant_features_predict_the_weighted_mean(problem):
    X, Y, weights, folds = problem
    linear = fit_ridge(np.ones_like(X), Y, weights, folds, N_FOLDS, ALPHA)
    assert_allclose(predict_linear(linear, np.ones_like(X[0])), np.average(Y, 0, weights), 1e-3)


@pytest.mark.parametrize("alpha", [1e-12, 1e12])
def test_repeated_rows_and_extreme_alpha_give_finite_maps(problem, alpha):
    X, Y, weights, folds = problem
    X[1::2] = X[::2]
    linear = fit_ridge(X.copy(), Y, weights, folds, N_FOLDS, alpha)
    held_out = cross_fit_ridge(X.copy(), Y, weights, folds, N_FOLDS, alpha)[1]
    assert all(np.isfinite(array).all() for array in (*linear.values(), held_out))


def test_fold_that_holds_every_row_gives_finite_maps(problem):
    X, Y, weights, folds = problem
    linear = fit_ridge(X, Y, weights, np.zeros_like(folds), N_FOLDS, ALPHA)
    assert all(np.isfinite(array).all() for array in linear.values())
