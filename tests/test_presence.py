"""Presence/absence: y is an indicator matrix, and each class that is present gets its own mask."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import Pipeline

from sksubrec import (
    MaskPooler,
    OverlapRegressorBank,
    RidgeMaskClassifier,
    Sample,
    make_paper_recognizer,
    make_recognizer,
    recognize,
)
from sksubrec.datasets import make_scenes
from sksubrec.metrics import mask_iou, mask_iou_scorer


@pytest.fixture(scope="module")
def train():
    return make_scenes(45, n_classes=3, size=128, max_objects=2, random_state=0)


@pytest.fixture(scope="module")
def fresh():
    return make_scenes(24, n_classes=3, size=128, max_objects=2, random_state=1)


@pytest.fixture(scope="module")
def model(train, tmp_path_factory):
    model = make_recognizer(memory=tmp_path_factory.mktemp("cache"))
    return model.set_params(encode__n_atoms=128).fit(train.data, train.target)


@pytest.fixture(scope="module")
def selected(model, train, fresh):
    """The classifier's input: held-out records of the training photos, and fresh ones."""
    return clone(model)[:-1].fit_transform(train.data, train.target), model[:-1].transform(
        fresh.data
    )


@pytest.fixture(scope="module")
def found(model, fresh):
    return list(recognize(model, fresh.data))


def test_scores_probabilities_and_predictions_agree(model, fresh):
    decisions, probabilities = model.decision_function(fresh.data), model.predict_proba(fresh.data)
    assert decisions.shape == probabilities.shape == fresh.target.shape
    assert_array_equal(model.predict(fresh.data), decisions > 0)
    assert_array_equal(decisions > 0, probabilities > model[-1].thresholds_)
    assert_array_equal(model.classes_, [0, 1, 2])
    assert average_precision_score(fresh.target, decisions) > 0.95
    assert np.mean((decisions > 0) == fresh.target) > 0.9


def test_a_photo_with_two_classes_gets_two_different_correct_masks(fresh, found):
    n_right = 0
    for sample, result in zip(fresh.data, found, strict=True):
        if len(sample.mask) == 2 and {each.label for each in result.objects} == set(sample.mask):
            first, second = result.objects
            n_right += mask_iou(first.mask, second.mask) < 0.1 and all(
                mask_iou(sample.mask[each.label], each.mask) > 0.7 for each in result.objects
            )
    assert (fresh.target.sum(axis=1) == 2).sum() == 8
    assert n_right >= 6


def test_recognize_lists_what_predict_gives_best_first(model, fresh, found):
    assert_array_equal([each.scores for each in found], model.predict_proba(fresh.data))
    for result, row in zip(found, model.predict(fresh.data), strict=True):
        expected = sorted(np.flatnonzero(row), key=lambda column: -result.scores[column])
        assert [each.label for each in result.objects] == expected
        # One inlier probability scales all scores of an image.
        factors = [each.score / result.scores[each.label] for each in result.objects]
        assert all(0 < factor <= 1 and factor == pytest.approx(factors[0]) for factor in factors)


def test_a_photo_may_hold_no_object(fresh, found):
    empty = [result for result, row in zip(found, fresh.target, strict=True) if not row.any()]
    silent = [result for result in empty if not result.objects]
    assert len(silent) >= len(empty) - 1 > 0
    assert (silent[0].label, silent[0].score, silent[0].mask, silent[0].box) == (None,) * 4


def test_min_score_drops_the_weaker_object(model, fresh, found):
    row = next(row for row, result in enumerate(found) if len(result.objects) == 2)
    (result,) = recognize(model, fresh.data[row : row + 1], min_score=found[row].score)
    assert [each.label for each in result.objects] == [found[row].label]


def test_masks_of_test_photos_are_ignored_and_a_saved_model_agrees(model, fresh):
    bare, loaded = [sample.image for sample in fresh.data[:4]], pickle.loads(pickle.dumps(model))
    loaded.set_params(regress__memory=None)
    assert_array_equal(loaded.predict_proba(bare), model.predict_proba(fresh.data[:4]))


def test_each_photo_is_proposed_and_encoded_once_for_all_classes(model, fresh, calls):
    list(recognize(model, fresh.data[:3]))
    assert calls == {"propose": 3, "encode": 3, "score": 3}


def test_a_search_scores_average_precision_and_masks(model, train):
    search = GridSearchCV(
        model,
        {"select__facility_cost": [2, 1000]},
        scoring={"precision": "average_precision", "iou": mask_iou_scorer},
        refit=False,
        cv=2,
        error_score="raise",
    ).fit(train.data, train.target)
    assert search.cv_results_["mean_test_precision"].min() > 0.8
    assert search.cv_results_["mean_test_iou"].min() > 0.8


def test_two_columns_stay_two_columns(model, train, fresh):
    X = [Sample(s.image, {c: mask for c, mask in s.mask.items() if c < 2}) for s in train.data]
    search = GridSearchCV(model, {}, scoring="average_precision", cv=2, error_score="raise")
    assert search.fit(X, train.target[:, :2]).best_score_ > 0.8
    assert search.decision_function(fresh.data).shape == (24, 2)


def test_it_learns_without_any_mask(model, train, fresh):
    unmasked = clone(model).fit([sample.image for sample in train.data], train.target)
    assert average_precision_score(fresh.target, unmasked.decision_function(fresh.data)) > 0.85
    assert mask_iou_scorer(unmasked, fresh.data, fresh.target) > 0.65


def test_reordered_columns_give_reordered_scores(model, train, fresh):
    order = [2, 0, 1]
    X = [Sample(s.image, {order.index(c): mask for c, mask in s.mask.items()}) for s in train.data]
    other = clone(model).fit(X, train.target[:, order])
    expected = model.predict_proba(fresh.data)[:, order]
    assert np.abs(other.predict_proba(fresh.data) - expected).mean() < 0.02


def test_the_papers_configuration_selects_for_each_class(model, train, fresh):
    paper = make_paper_recognizer(memory=model[0].memory).set_params(encode__n_atoms=64)
    records = paper.fit(train.data[:15], train.target[:15])[:-1].transform(fresh.data[:6])
    assert paper[-1].predict(records).shape == (6, 3)
    assert any(len({tuple(each) for each in r.selection.indices}) > 1 for r in records)


@pytest.mark.parametrize(
    "form", [np.ndarray.tolist, sparse.csr_array, pd.DataFrame, lambda y: y > 0, lambda y: y / 1]
)
def test_an_indicator_may_come_in_any_form(selected, train, form):
    records, test = selected
    fits = [RidgeMaskClassifier(sources=["regressors"]) for _ in range(2)]
    assert_array_equal(
        fits[0].fit(records, form(train.target)).predict_proba(test),
        fits[1].fit(records, train.target).predict_proba(test),
    )


def test_a_class_that_is_never_always_or_once_present_is_predicted_so(selected, train):
    records, test = selected
    y = np.column_stack([train.target[:, 0], np.zeros(45), np.ones(45), np.arange(45) == 3])
    probabilities = RidgeMaskClassifier(sources=["photo"]).fit(records, y).predict_proba(test)
    assert_allclose(probabilities[:, 1:3], [[0, 1]] * len(test), atol=1e-6)
    assert probabilities[:, 3].mean() < 0.2


def test_labels_that_are_noise_give_about_their_frequency_and_are_seldom_predicted(selected):
    records, test = selected
    y = np.random.default_rng(0).random((45, 8)) < 0.3
    classifier = RidgeMaskClassifier(sources=["photo", "cues"]).fit(records, y)
    assert np.abs(classifier.predict_proba(test) - y.mean(axis=0)).mean() < 0.12
    assert classifier.predict(test).mean() < 0.1


def test_a_photo_of_weight_zero_is_left_out(selected, train):
    (records, test), classifier = selected, RidgeMaskClassifier()
    weighted = classifier.fit(records, train.target, np.arange(45) >= 5).predict_proba(test)
    assert_allclose(weighted, classifier.fit(records[5:], train.target[5:]).predict_proba(test))


def test_another_classifier_can_end_the_pipeline(model, train, fresh):
    def ending_in(classifier):
        steps = [*clone(model).steps[:-1], ("pool", MaskPooler()), ("classify", classifier)]
        return Pipeline(steps).fit(train.data, train.target)

    for wrapper in (OneVsRestClassifier, ClassifierChain):
        other = ending_in(wrapper(LogisticRegression(C=100)))
        labels = [{each.label for each in r.objects} for r in recognize(other, fresh.data[:6])]
        assert labels == [set(np.flatnonzero(row)) for row in other.predict(fresh.data[:6])]
        assert any(labels)
    with pytest.raises(TypeError, match="OneVsRestClassifier"):
        next(recognize(ending_in(RandomForestClassifier(2)), fresh.data))


FULL, NOTHING = np.ones((128, 128), bool), np.zeros((128, 128), bool)


@pytest.mark.parametrize("step", ["propose", "regress"])
@pytest.mark.parametrize(
    ("mask", "row", "message"),
    [
        (FULL, [1, 1, 0], r"X\[0\] holds classes \[0, 1\] but has one mask"),
        (FULL, [0, 0, 0], r"X\[0\] .* does not hold any class"),
        ({2: FULL}, [1, 0, 0], r"X\[0\] .* does not hold class 2"),
        ({3: FULL}, [1, 0, 0], r"X\[0\] has a mask for 3, .* from 0 to 2"),
        ({"fish": FULL}, [1, 0, 0], "keyed by the columns"),
        ({0: FULL[:9]}, [1, 0, 0], "128 x 128 but its mask is 128 x 9"),
    ],
)
def test_a_mask_that_contradicts_y_is_named(model, train, step, mask, row, message):
    X, y = [Sample(train.data[0].image, mask), *train.data[1:4]], [row, *train.target[1:4]]
    with pytest.raises(ValueError, match=message):
        clone(model[step]).set_params(memory=None).fit(
            X if step == "propose" else model[:2].transform(X), y
        )


def test_a_lone_mask_and_empty_masks_mean_what_they_should(model, train):
    def fit(masks):
        X = [Sample(sample.image, mask) for sample, mask in zip(train.data, masks, strict=False)]
        bank = OverlapRegressorBank(random_state=0)
        return bank.fit(model[:2].transform(X), train.target[: len(X)]).models_

    given = [sample.mask for sample in train.data[:9]]
    lone = [next(iter(each.values()), NOTHING) if len(each) < 2 else each for each in given]
    np.testing.assert_equal(fit(lone), fit(given))
    np.testing.assert_equal(fit([{0: NOTHING, 1: None, **each} for each in given]), fit(given))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([[0, 2]] * 44 + [[1, 0]], "indicator matrix"),
        ([[0, np.nan]] * 44 + [[1, 0]], "indicator matrix"),
        ([["cat"]] * 44 + [["cat", "dog"]], "MultiLabelBinarizer"),
        ([[0, 1]] * 45, "same classes"),
        ([[0, 1], [1, 0]], "45 photos"),
        ([0, 1, 2] * 15, "another kind or number of labels"),
        (np.eye(45, 4), "another kind or number of labels"),
    ],
)
def test_bad_labels_are_refused(selected, y, message):
    with pytest.raises(ValueError, match=message):
        RidgeMaskClassifier().fit(selected[0], y)


def test_what_has_no_meaning_for_several_classes_is_refused(selected, train):
    with pytest.raises(ValueError, match="sample_weight"):
        RidgeMaskClassifier(class_weight={0: 2}).fit(selected[0], train.target)
    with pytest.raises(ValueError, match="a mask for each class"):
        MaskPooler("mask").fit(selected[0])
    with pytest.raises(ValueError, match='"cues" needs "photo"'):
        RidgeMaskClassifier(sources=["mask", "cues"]).fit(selected[0], train.target)
    with pytest.raises(ValueError, match="every photo that holds an object"):
        OverlapRegressorBank().fit(selected[0], train.target, ~train.target.any(axis=1))


def test_the_mask_scorer_refuses_labels_of_another_width(model, fresh):
    with pytest.raises(ValueError, match="y has 4 columns, the model 3"):
        mask_iou_scorer(model, fresh.data, np.pad(fresh.target, [(0, 0), (0, 1)]))


def test_photos_of_one_class_each_do_not_teach_that_classes_exclude_each_other(selected, train):
    alone = np.flatnonzero(train.target.sum(axis=1) < 2)
    classifier = RidgeMaskClassifier().fit([selected[0][i] for i in alone], train.target[alone])
    assert classifier.context_ is None
    assert RidgeMaskClassifier().fit(selected[0], train.target).context_.any()


def test_pooling_the_classes_together_or_apart_gives_the_same_scores(selected, train, monkeypatch):
    together = RidgeMaskClassifier().fit(selected[0], train.target).decision_function(selected[1])
    monkeypatch.setattr("sksubrec.recognition._views._POOLED_BYTES", 1)
    apart = RidgeMaskClassifier().fit(selected[0], train.target).decision_function(selected[1])
    assert_allclose(apart, together, atol=0.01)
