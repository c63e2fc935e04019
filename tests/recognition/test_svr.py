import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVR

from sksubrec.recognition import _ridge, _svr
from sksubrec.recognition._ridge import predict_linear
from sksubrec.recognition._svr import EPSILON, fit_svr

N_FOLDS = 3


def make_problem(shape):
    rng = np.random.default_rng(0)
    X = (rng.normal(0.5, 1, shape) / shape[1] ** 0.5).astype(np.float32)
    Y = (0.3 * X @ rng.normal(size=(shape[1], 2)) + rng.normal(0.4, 0.1, (len(X), 2))).clip(0, 1)
    return X, Y.astype(np.float32), rng.uniform(0.3, 2, len(X)), np.arange(len(X)) % N_FOLDS


def converge_fully(monkeypatch):
    monkeypatch.setattr(_svr, "_TOLERANCE", 1e-5)
    monkeypatch.setattr(_svr, "_MAX_SWEEPS", 10**5)


@pytest.mark.parametrize("shape", [(30, 70), (60, 5), (4, 1)])
@pytest.mark.parametrize("alpha", [1.0, 10.0])
@pytest.mark.parametrize("without_fold", [-1, 1])
def test_objective_is_as_low_as_that_of_linear_svr(monkeypatch, shape, alpha, without_fold):
    converge_fully(monkeypatch)
    X, Y, weights, folds = make_problem(shape)
    linear = fit_svr(X.copy(), Y, weights, folds, N_FOLDS, alpha)
    mean, kept = np.average(X, 0, weights), folds != without_fold
    centred, weights = (X - mean)[kept], weights[kept]

    def objective(coef, intercept, y):
        losses = np.maximum(np.abs(centred @ coef + intercept - y) - EPSILON, 0)
        return weights @ losses + alpha * (coef @ coef + intercept**2) / 2

    for output, y in enumerate(Y[kept].T):
        peer = LinearSVR(epsilon=EPSILON, C=1 / alpha, tol=1e-6, max_iter=10**5, random_state=0)
        peer.fit(centred, y, weights)
        coef = linear["coefs"][1 + without_fold, :, output]
        intercept = predict_linear(linear, mean, without_fold)[output]
        best = objective(peer.coef_, peer.intercept_[0], y)
        assert objective(coef, intercept, y) == pytest.approx(best, rel=2e-3)


def test_stopping_early_changes_predictions_little(monkeypatch):
    X, *rest = make_problem((30, 70))
    early = fit_svr(X.copy(), *rest, N_FOLDS, 1.0)
    converge_fully(monkeypatch)
    exact = fit_svr(X.copy(), *rest, N_FOLDS, 1.0)
    for fold in range(-1, N_FOLDS):
        assert_allclose(predict_linear(early, X, fold), predict_linear(exact, X, fold), atol=0.03)


@pytest.mark.parametrize("n_features", [50, 24])
def test_rows_in_blocks_give_the_same_maps(monkeypatch, n_features):
    converge_fully(monkeypatch)
    X, *rest = make_problem((30, n_features))
    whole = fit_svr(X.copy(), *rest, N_FOLDS, 1.0)
    monkeypatch.setattr(_ridge, "MAX_DIRECT", 1)
    assert_allclose(fit_svr(X.copy(), *rest, N_FOLDS, 1.0)["coefs"], whole["coefs"], atol=1e-3)


def test_stopping_short_of_the_solution_warns(monkeypatch):
    monkeypatch.setattr(_svr, "_MAX_SWEEPS", 1)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        fit_svr(*make_problem((30, 70)), N_FOLDS, 1.0)


def test_rows_of_weight_zero_have_no_say():
    X, Y, weights, folds = make_problem((30, 70))
    expected = fit_svr(X[5:].copy(), Y[5:], weights[5:], folds[5:], N_FOLDS, 1.0)
    weights[:5], Y[:5] = 0, 50
    linear = fit_svr(X.copy(), Y, weights, folds, N_FOLDS, 1.0)
    assert_allclose(predict_linear(linear, X), predict_linear(expected, X), atol=0.02)


def test_targets_inside_the_tube_give_the_zero_map():
    X, Y, weights, folds = make_problem((30, 70))
    linear = fit_svr(X, Y * np.float32(EPSILON / 2), weights, folds, N_FOLDS, 1.0)
    assert not linear["coefs"].any()
    assert not linear["intercepts"].any()


def test_held_out_scores_cannot_name_labels_that_are_noise():
    rng = np.random.default_rng(0)
    hits = []
    for _ in range(20):
        X, labels = (rng.normal(size=(10, 400)) / 20).astype(np.float32), rng.integers(4, size=10)
        Y = np.eye(4, dtype=np.float32)[labels]
        linear = fit_svr(X.copy(), Y, np.ones(10), np.arange(10), 10, 1.0)
        hits += [predict_linear(linear, X[i], i).argmax() == labels[i] for i in range(10)]
    assert np.mean(hits) < 0.35
