import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from sksubrec import RidgeMaskClassifier


@pytest.fixture
def train(inputs):
    return inputs["classify"].train


@pytest.fixture
def probabilities(train, inputs, scenes):
    def run(X=train, y=scenes.y, sample_weight=None, **params):
        classifier = RidgeMaskClassifier(**params).fit(X, y, sample_weight)
        return classifier.predict_proba(inputs["classify"].test)

    return run


def test_two_classes_give_one_column_of_log_odds(train, scenes):
    y = np.where(scenes.y == scenes.y[0], "yes", "no")
    classifier = RidgeMaskClassifier(sources=["mask", "photo"]).fit(train, y)
    decisions = classifier.decision_function(train)
    assert decisions.shape == (len(y),)
    assert_allclose(expit(decisions), classifier.predict_proba(train)[:, 1])
    assert_array_equal(decisions > 0, y == "yes")


@pytest.mark.parametrize(
    "names",
    [
        np.array([70, -3]),
        np.array([True, False]),
        np.array([2.0, 1.0]),
        np.array(["z", "a"], object),
        np.array([5, 4], object),
        pd.Categorical(["z", "a"], categories=["z", "unused", "a"]),
        pd.array([5, 4], dtype="Int64"),
    ],
    ids=lambda names: str(names.dtype),
)
def test_labels_of_any_type_come_back(train, scenes, names):
    y = names[(scenes.y == scenes.y[0]).astype(int)]
    classifier = RidgeMaskClassifier(sources=["mask"]).fit(train, y)
    assert classifier.classes_.tolist() == sorted(names)
    assert classifier.predict(train).tolist() == list(y)


@pytest.mark.parametrize("sources", [["mask"], ["photo"], ["regressors"], ["photo", "cues"]])
def test_each_source_alone_names_the_training_photos(train, fitted, scenes, sources):
    classifier = RidgeMaskClassifier(sources=sources).fit(train, scenes.y)
    assert classifier.sources_ == sources
    assert classifier.score(fitted[:-1].transform(scenes.X), scenes.y) > 0.8


def test_automatic_sources_follow_the_earlier_steps(fitted_model):
    assert {"mask", "regressors"} <= set(fitted_model("default")[-1].sources_)
    assert {"mask", "regressors"}.isdisjoint(fitted_model("whole image")[-1].sources_)


def test_labels_that_are_noise_give_no_confidence(train):
    confidences = []
    for seed in range(4):
        y = np.random.default_rng(seed).permutation(10) % 2
        classifier = RidgeMaskClassifier(sources=["photo"]).fit(train[:10], y)
        confidences.append(classifier.predict_proba(train[10:]).max(axis=1))
    assert np.mean(confidences) < 0.75


def test_only_the_proportions_of_weights_matter(probabilities):
    weights = np.linspace(1, 4, 18)
    expected = probabilities(sample_weight=weights)
    assert_allclose(probabilities(sample_weight=list(1e6 * weights)), expected, atol=1e-4)
    assert_allclose(probabilities(sample_weight=np.full(18, 3)), probabilities(), atol=1e-4)
    assert_array_equal(weights, np.linspace(1, 4, 18))


def test_photo_of_weight_zero_is_left_out(probabilities, train, scenes):
    weighted = probabilities(sample_weight=np.arange(18) >= 4)
    assert_allclose(weighted, probabilities(train[4:], scenes.y[4:]), atol=1e-4)


def test_class_of_weight_zero_is_never_predicted(probabilities, scenes):
    assert probabilities(class_weight={min(scenes.y): 0})[:, 0].max() < 1e-3


def test_heavier_class_is_predicted_more(probabilities, scenes):
    label = min(scenes.y)
    light, heavy = (
        probabilities(sources=["photo"], class_weight={label: weight}) for weight in (0.01, 100)
    )
    assert heavy[:, 0].mean() > light[:, 0].mean()
    assert (heavy.argmax(axis=1) == 0).sum() > (light.argmax(axis=1) == 0).sum()


def test_class_weights_multiply_sample_weights(probabilities, scenes):
    y, weights = scenes.y == scenes.y[0], np.linspace(1, 2, 18)
    both = probabilities(y=y, sample_weight=weights, class_weight={True: 3}, sources=["mask"])
    assert_allclose(
        both, probabilities(y=y, sample_weight=weights * (1 + 2 * y), sources=["mask"]), atol=1e-4
    )
    assert_allclose(
        probabilities(y=y, class_weight="balanced", sources=["mask"]),
        probabilities(y=y, class_weight={True: 2}, sources=["mask"]),
        atol=1e-4,
    )


@pytest.mark.parametrize("names", [["1", "2", "10"], [1, 2, 10]], ids=["digits", "integers"])
def test_class_weights_find_classes_named_by_numbers(probabilities, scenes, names):
    y = np.array(names)[np.unique(scenes.y, return_inverse=True)[1]]
    weighted = probabilities(y=y, class_weight={names[0]: 9}, sources=["mask"])
    expected = probabilities(y=y, sample_weight=1 + 8 * (y == names[0]), sources=["mask"])
    assert_allclose(weighted, expected, atol=1e-4)


@pytest.mark.parametrize("weights", [[1] * 17, [-1] + [1] * 17, [0] * 18, [np.nan] * 18])
def test_bad_weights_are_refused(probabilities, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        probabilities(sample_weight=weights)


def test_class_that_the_bank_never_saw_is_named(probabilities, scenes):
    with pytest.raises(ValueError, match="not trained on class 'owl'"):
        probabilities(y=np.where(scenes.y == scenes.y[0], "owl", scenes.y))


def test_a_class_with_one_photo_is_recognised_beside_a_larger_one(make_model, scenes):
    common, rare = np.unique(scenes.y)[:2]
    rows = [*np.flatnonzero(scenes.y == common), np.flatnonzero(scenes.y == rare)[0]]
    model = make_model().fit([scenes.X[i] for i in rows], scenes.y[rows])
    test = np.flatnonzero(np.isin(scenes.y_test, [common, rare]))
    assert model.score([scenes.X_test[i] for i in test], scenes.y_test[test]) >= 5 / 6
