import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from sksubrec.subcategories import RelevanceClassifier
from sksubrec.subcategories._relief import Points, best_weights, distances, expected_margins


def halves(X, y):
    return train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)


@pytest.fixture(scope="module")
def wine():
    return halves(*load_wine(return_X_y=True))


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    split = halves(np.hstack([X, np.random.default_rng(0).uniform(0, 16, (len(X), 200))]), y)
    return RelevanceClassifier().fit(split[0], split[2]), *split


@parametrize_with_checks([RelevanceClassifier(), RelevanceClassifier("linear", scale=False)])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(12))
def test_a_round_equals_its_plain_formula(seed):
    rng = np.random.default_rng(seed)
    width = [1, 7, 33, 5000][seed % 4]
    own, others = (
        Points(rng.random((n, width), np.float32), rng.uniform(0.5, 2, n))
        for n in rng.integers(2, 40, 2)
    )
    weights = best_weights(rng.normal(size=width))
    to_hits, to_misses = (np.abs(own.rows[:, None] - each.rows) for each in (own, others))
    assert_allclose(distances(own.rows, others.rows, weights), to_misses @ weights, 1e-4, 1e-6)
    sigma = 0.7 * (to_misses @ weights).std(axis=1).mean()
    misses = softmax(np.log(others.mass) - to_misses @ weights / sigma, axis=1)
    hits = np.log(own.mass) - to_hits @ weights / sigma
    np.fill_diagonal(hits, -np.inf)
    margins = np.einsum("ij,ijf->if", misses, to_misses)
    margins -= np.einsum("ij,ijf->if", softmax(hits, axis=1), to_hits)
    expected = np.average(margins, axis=0, weights=own.mass)
    assert_allclose(expected_margins(own, others, weights, 0.7), expected, atol=1e-4)


def test_no_allowed_weights_beat_the_closed_form():
    rng = np.random.default_rng(0)
    margins, rivals = np.array([3.0, -1, 4]), rng.random((5000, 3)) ** 3
    rivals /= np.linalg.norm(rivals, axis=1, keepdims=True)
    assert_allclose(best_weights(margins), [0.6, 0, 0.8])
    assert 4.99 < (rivals @ margins).max() <= best_weights(margins) @ margins


def test_noisy_digits_are_told_far_better_than_with_uniform_weights(digits):
    model, X, X_test, y, y_test = digits
    uniform = RelevanceClassifier(max_iter=0).fit(X, y).score(X_test, y_test)
    assert model.score(X_test, y_test) >= max(0.95, uniform + 0.08)
    assert model.relevances_.min() >= 0
    assert_allclose(np.linalg.norm(model.relevances_, axis=1), 1, 1e-5)
    assert np.square(model.relevances_[:, 64:]).sum(axis=1).max() < 0.1


def test_probabilities_are_calibrated(digits):
    model, _, X_test, _, y_test = digits
    confidence = model.predict_proba(X_test).max(axis=1)
    assert confidence.mean() == pytest.approx(model.score(X_test, y_test), abs=0.03)


def test_random_labels_give_no_confidence():
    rng = np.random.default_rng(0)
    model = RelevanceClassifier().fit(rng.random((90, 300)), np.arange(90) % 3)
    assert model.predict_proba(rng.random((50, 300))).max(axis=1).mean() < 0.45


def test_every_start_gives_the_same_weights_if_the_kernel_is_wide(wine):
    X, _, y, _ = wine
    starts = [None, *np.eye(13)[:4], *np.random.default_rng(0).random((3, 3, 13)) ** 4]

    def spread(**settings):
        models = [RelevanceClassifier(init=s, tol=1e-6, **settings).fit(X, y) for s in starts]
        return np.ptp([model.relevances_ for model in models], axis=0).max()

    assert spread(kernel_width=3) < 1e-5
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        assert spread(kernel_width=3, max_iter=1) > 0.01


def test_a_part_that_all_classes_share_has_low_relevance():
    rng, y = np.random.default_rng(0), np.arange(240) % 4
    own, pair, shared = y[:, None] == np.arange(4), y < 2, rng.random(240) < 0.8
    X = np.column_stack([own, pair, shared, np.ones(240)]) + rng.normal(0, 0.1, (240, 7))
    relevances = RelevanceClassifier().fit(X, y).relevances_
    assert relevances.argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert relevances[:, 5:].max() < 0.1 < relevances[:, 4].min()


def test_with_uniform_weights_it_is_the_plain_nearest_neighbour(wine):
    X, X_test, y, _ = wine
    plain = KNeighborsClassifier(1, p=1).fit(X, y).predict(X_test)
    ours = RelevanceClassifier(max_iter=0, scale=False).fit(X, y).predict(X_test)
    assert_array_equal(ours, plain)


def test_each_rule_scores_by_its_formula_and_explain_adds_up_to_it(wine):
    X, X_test, y, y_test = wine
    train, test = ((each - X.min(axis=0)) / np.ptp(X, axis=0) for each in (X, X_test))
    model = RelevanceClassifier().fit(X, y)
    apart = [cdist(test, train, "cityblock", w=w) for w in model.relevances_]
    neighbor = np.transpose([1 - d[:, y == c].min(1) / d.mean(1) for c, d in enumerate(apart)])
    for rule, expected in [("neighbor", neighbor), ("linear", test @ model.relevances_.T)]:
        model.set_params(rule=rule).fit(X, y)
        assert_allclose(model.decision_function(X_test), expected, atol=1e-5)
        assert_allclose(model.explain(X_test).sum(axis=1), expected.max(axis=1), atol=1e-5)
        true = expected[np.arange(len(y_test)), y_test]
        assert_allclose(model.explain(X_test, y_test).sum(axis=1), true, atol=1e-5)
    with pytest.raises(ValueError, match="one of classes_"):
        model.explain(X_test, y_test + 1)


def test_another_rule_needs_another_fit(wine):
    X, X_test, y, _ = wine
    with pytest.raises(ValueError, match=r"rule='neighbor'. Fit again"):
        RelevanceClassifier().fit(X, y).set_params(rule="linear").predict_proba(X_test)


def test_a_huge_offset_changes_no_unscaled_score(wine):
    X, X_test, y, _ = map(np.round, wine)
    near, far = (
        RelevanceClassifier(scale=False).fit(X + offset, y).decision_function(X_test + offset)
        for offset in (0, 1e9)
    )
    assert_array_equal(far, near)


def test_only_the_default_rule_is_right_where_absence_marks_a_class():
    y = np.arange(60) % 3
    X = (y[:, None] != np.arange(3)) + np.random.default_rng(0).normal(0, 0.1, (60, 3))
    for rule, absent, present in [("neighbor", 1, 1), ("linear", 0, 1)]:
        scores = [
            RelevanceClassifier(rule).fit(x[:30], y[:30]).score(x[30:], y[30:]) for x in (X, 1 - X)
        ]
        assert scores == [absent, present]


def test_result_ignores_units_order_copies_and_names(wine):
    X, X_test, y, y_test = wine
    model = RelevanceClassifier().fit(X, y)
    assert model.score(X_test, y_test) > 0.9
    units = 10.0 ** np.arange(-60, 70, 10)
    converted = RelevanceClassifier().fit(X * units + 1e6 * units, y)
    assert_allclose(converted.relevances_, model.relevances_, atol=1e-3)
    rows = np.random.default_rng(0).permutation(2 * len(X)) % len(X)
    renamed = RelevanceClassifier().fit(X[rows], np.array(["c", "b", "a"])[y[rows]])
    assert_allclose(renamed.predict_proba(X_test)[:, ::-1], model.predict_proba(X_test), atol=1e-4)


def test_a_sample_of_each_class_learns_nearly_the_same_weights(digits):
    model, X, X_test, y, y_test = digits
    thinned = RelevanceClassifier(max_samples=60).fit(X, y)
    assert 0.85 < (thinned.relevances_ * model.relevances_).sum(axis=1).mean() < 0.999
    assert thinned.score(X_test, y_test) > 0.93


@pytest.mark.parametrize(
    ("X", "y"),
    [([[0], [1]], [0, 1]), ([[3, 3]] * 4, [0, 0, 1, 1]), ([[0], [1], [2], [9]], [0, 0, 0, 1])],
)
def test_degenerate_tables_give_probabilities(X, y):
    model = RelevanceClassifier().fit(X, y)
    assert_allclose(model.predict_proba([*X, [1e200] * len(X[0])]).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rule", "nearest"),
        ("kernel_width", 0),
        ("scale", "no"),
        ("init", [1, 2]),
        ("init", [0] * 13),
        ("init", [-1] + [1] * 12),
        ("max_iter", -1),
        ("tol", np.nan),
        ("max_samples", 1),
    ],
)
def test_bad_parameter_is_refused_by_name(wine, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        RelevanceClassifier(**{name: value}).fit(wine[0], wine[2])


@pytest.mark.parametrize("names", [["a", "b"], ["b", "a"]])
@pytest.mark.parametrize("n_columns", [1, 6])
def test_copies_with_other_labels_are_outvoted(names, n_columns):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1000, n_columns))
    X, X_test, y, y_test = halves(X, np.array(names)[X[:, 0] ^ (rng.random(1000) < 0.05)])
    model = RelevanceClassifier().fit(X, y)
    assert model.score(X_test, y_test) > 0.9
    assert model.predict_proba(X_test).max(axis=1).mean() > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_class_that_surrounds_another_is_told_as_well_as_by_uniform_weights(seed):
    y = np.arange(400) % 2
    X, X_test, y, y_test = halves(
        np.random.default_rng(seed).normal(size=(400, 5)) * (1 + 3 * y[:, None]), y
    )
    assert RelevanceClassifier().fit(X, y).score(X_test, y_test) > 0.8


def test_an_outlier_does_not_erase_its_feature():
    y, X = np.arange(160) % 2, np.random.default_rng(0).normal(size=(160, 11))
    X[:, 0] += 5 * y
    X, X_test, y, y_test = halves(X, y)
    X[0, 0] = 9999
    assert RelevanceClassifier().fit(X, y).score(X_test, y_test) > 0.9
