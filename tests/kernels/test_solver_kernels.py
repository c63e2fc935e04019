"""Chi-squared similarity, facility location and support vector regression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksubrec.recognition._ridge import predict_linear
from sksubrec.recognition._svr import EPSILON, fit_svr
from sksubrec.submodular import chi2_similarity, select_facilities


@pytest.mark.parametrize("shape", [(0, 0), (2, 0), (1, 1), (1, 40), (40, 1), (5, 33)], ids=str)
@pytest.mark.parametrize("scale", [2.0**-140, 2.0**127])
def test_chi2_ignores_scale_layout_and_empty_bins(pattern, layouts, shape, scale):
    # In these units even subnormal numbers are exact.
    histograms = np.round(pattern(*shape) * 16) / 16
    similarity = chi2_similarity(histograms)
    assert ((similarity >= 0) & (similarity <= 1)).all()
    assert_array_equal(similarity.diagonal(), np.ones(shape[0]))
    for laid_out in layouts(np.pad(histograms * scale, [(0, 0), (1, 2)]).astype(np.float32)):
        assert_array_equal(chi2_similarity(laid_out), similarity)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (4, 4), (5, 17)], ids=str)
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("f4", 2.0**-140), ("f4", 2.0**127), ("f8", 2.0**-1060), ("f8", 1), ("f8", 2.0**990)],
)
def test_greedy_takes_the_first_best_facility_until_all_are_served(
    pattern, layouts, shape, dtype, scale
):
    # In these units every sum is exact, so that ties are too.
    levels, served, picks, gains = np.round(pattern(*shape) * 16) / 16, 0, [], []
    while (offers := np.maximum(levels - served, 0).sum(axis=0)).any() or not picks:
        picks.append(offers.argmax())
        gains.append(offers.max() * scale)
        served = np.maximum(served, levels[:, picks[-1:]])
    for laid_out in layouts((levels * scale).astype(dtype)):
        for lazy in (False, True):
            assert_array_equal(select_facilities(laid_out, 10**30, lazy=lazy), (picks, gains))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (5, 17)], ids=str)
@pytest.mark.parametrize("scale", [1e-300, 1, 1e290])
@pytest.mark.parametrize("term", ["agrees", "class_numbers"])
def test_rewarded_facilities_all_open_and_their_gains_add_up(pattern, frozen, shape, scale, term):
    similarity, weights, marks = pattern(*shape), pattern(shape[0]), pattern(shape[1]) > 0.5
    numbers = np.where(marks, scale, 1)
    shares = numbers / numbers.sum()
    entropy = np.log1p(marks.sum()) if term == "agrees" else -shares @ np.log(shares)
    terms = {term: frozen(marks if term == "agrees" else numbers), "entropy_weight": scale}
    picks, gains = select_facilities(
        similarity * scale, shape[1], -9 * scale, client_weights=frozen(weights), **terms
    )
    assert sorted(picks) == list(range(shape[1]))
    expected = weights @ similarity.max(axis=1) + 9 * shape[1] + entropy
    assert gains.sum() / scale == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (7, 17)], ids=str)
@pytest.mark.parametrize("alpha", [1, 1e30])
def test_svr_does_no_worse_than_any_constant(pattern, frozen, shape, alpha):
    features, targets = pattern(*shape).astype("f"), frozen(pattern(shape[0], 2), np.float32)
    folds, weights = frozen(np.zeros(shape[0]), np.intp), frozen(np.ones(shape[0]))
    linear = fit_svr(features.copy(), targets, weights, folds, 1, alpha)

    def loss(predicted):
        return np.maximum(np.abs(predicted - targets) - EPSILON, 0).sum(axis=0)

    intercepts = predict_linear(linear, features.mean(axis=0))
    penalty = alpha * (np.square(linear["coefs"][0], dtype=float).sum(axis=0) + intercepts**2) / 2
    best = np.min([loss(each) + alpha * each**2 / 2 for each in np.linspace(0, 1, 51)], axis=0)
    assert (loss(predict_linear(linear, features)) + penalty <= best + 0.01 * shape[0]).all()
    # The one fold holds every row, which leaves nothing to learn from without it.
    assert_allclose(predict_linear(linear, features, 0), 0)


@pytest.mark.parametrize("scale", [0, 1e-30])
def test_svr_on_vanishing_features_predicts_the_median(scale):
    features, targets = np.eye(3, dtype="f") * np.float32(scale), np.float32([[0], [0.6], [1]])
    linear = fit_svr(features.copy(), targets, np.ones(3), np.arange(3), 0, 0.1)
    assert_allclose(predict_linear(linear, features), 0.6, atol=1.5 * EPSILON)
