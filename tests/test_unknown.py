"""Images of no trained class, and classes without an object, in `recognize`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from sksubrec import Sample, make_recognizer, make_subcategory_recognizer, recognize, workflow
from sksubrec.datasets import load_caltech101, make_scenes
from sksubrec.datasets._classes import labelled_bunch

BLANK = np.full((64, 72, 3), 255, np.uint8)
NOISE = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
KINDS = ("default", "paper", "whole image", "pooler", "subcategories", "calibrated")


@pytest.fixture(scope="module")
def build_model(make_model):
    def build(kind):
        if kind == "subcategories":
            model = make_subcategory_recognizer()
            return model.set_params(encode__n_atoms=16, encode__max_side=72)
        if kind == "calibrated":
            model = make_model("whole image")
            return make_pipeline(model[0], CalibratedClassifierCV(model[1], cv=2))
        return make_model(kind)

    return build


@pytest.mark.parametrize("kind", KINDS)
def test_blank_and_noise_are_unknown_by_default(kind, build_model, fitted_model, scenes):
    model = build_model(kind).fit(scenes.X, scenes.y) if kind in KINDS[4:] else fitted_model(kind)
    images = [BLANK, NOISE, *scenes.X_test[:3]]
    results, unfiltered = (list(recognize(model, images, reject_unknown=b)) for b in (True, False))
    assert [len(result.objects) for result in results] == [0, 0, 1, 1, 1]
    assert_allclose([r.scores for r in results], model.predict_proba(images), atol=1e-5)
    assert [result.label for result in unfiltered] == model.predict(images).tolist()
    assert [result.score for result in unfiltered] == [r.scores.max() for r in results]


@pytest.mark.parametrize("wrapper", ["one-vs-rest", "threshold", "frozen", "search"])
def test_wrapped_classifier_keeps_detector_and_background_class(wrapper, fitted_model, scenes):
    encoder, classifier = (step for _, step in fitted_model("whole image").steps)
    y = np.unique(scenes.y, return_inverse=True)[1]
    y = y.clip(max=1) if wrapper == "threshold" else y
    X = [Sample(s.image, s.mask & (label > 0)) for s, label in zip(scenes.X, y, strict=True)]
    records, classifier = encoder.transform(X), clone(classifier)
    wrapped = {
        "one-vs-rest": OneVsRestClassifier(classifier),
        "threshold": FixedThresholdClassifier(classifier),
        "frozen": CalibratedClassifierCV(FrozenEstimator(classifier.fit(records, y)), cv=2),
        "search": CalibratedClassifierCV(GridSearchCV(classifier, {"alpha": [0.1]}, cv=2), cv=2),
    }[wrapper].fit(records, y)
    blank, noise, *results = recognize(make_pipeline(encoder, wrapped), [BLANK, NOISE, *X[:8]])
    assert blank.objects == noise.objects == []
    assert [result.mask is None for result in results] == [result.label == 0 for result in results]


def test_unseen_classes_score_lower_than_their_class_probability(make_model):
    train, test = (make_scenes(16, n_classes=2, size=72, random_state=seed) for seed in (0, 1))
    others = make_scenes(10, n_classes=10, size=72, random_state=2)
    unseen = [
        s for s, label in zip(others.data, others.target, strict=True) if label not in train.target
    ]
    model = make_model().fit(train.data, train.target)
    known_results, unseen_results = (list(recognize(model, X)) for X in (test.data, unseen))
    assert min(result.scores.max() for result in unseen_results) >= 0.5
    assert np.mean([(result.score or 0) < 0.5 for result in unseen_results]) >= 0.75
    assert np.mean([result.score >= 0.5 for result in known_results]) >= 0.75


def test_class_in_every_training_image_is_not_found_in_a_blank_one(make_model, scenes):
    indicator = np.column_stack([np.ones(len(scenes.y), int), scenes.y == scenes.y[0]])
    model = make_model("whole image").fit([sample.image for sample in scenes.X], indicator)
    blank, scene = recognize(model, [BLANK, scenes.X_test[0]])
    assert blank.scores[0] > 0.999
    assert blank.objects == []
    assert 0 in [found.label for found in scene.objects]


@pytest.mark.parametrize("kind", ["default", "whole image", "pooler", "subcategories"])
def test_only_a_class_with_all_masks_empty_gets_no_mask(kind, build_model, scenes):
    # The order of first appearance differs from the sorted order of the labels.
    good, unmasked, defective = dict.fromkeys(scenes.y.tolist())
    labels = [{good: "z good", unmasked: "b", defective: "a"}[label] for label in scenes.y]
    empty = np.zeros_like(scenes.X[0].mask)
    masks = [
        {"z good": empty, "b": None, "a": s.mask}[y] for s, y in zip(scenes.X, labels, strict=True)
    ]
    masks[labels.index("a")] = empty
    X = [Sample(sample.image, mask) for sample, mask in zip(scenes.X, masks, strict=True)]
    results = list(recognize(build_model(kind).fit(X, labels), X[:12]))
    outcomes = {(result.label, result.mask is None, result.box is None) for result in results}
    assert outcomes == {("z good", True, True), ("a", False, False), ("b", False, False)}


def test_real_unrelated_images_fall_below_min_score(data_dir):
    caltech = load_caltech101(data_dir / "caltech-101")
    rows = {name: np.flatnonzero(caltech.target == name) for name in caltech.target_names}
    trained = [rows.pop("Motorbikes"), rows.pop("airplanes")]
    train, test = (np.concatenate([r[part] for r in trained]) for part in np.s_[:10, 10:15])
    model = make_recognizer().fit([caltech.data[row] for row in train], caltech.target[train])
    unrelated = [indices[0] for indices in rows.values()][::8]
    kept, unrelated_kept = (
        [bool(r.objects) for r in recognize(model, [caltech.data[i] for i in each], min_score=0.5)]
        for each in (test, unrelated)
    )
    assert np.mean(kept) >= 0.8
    assert np.mean(unrelated_kept) <= 0.3


def test_evaluation_counts_unknown_as_an_error_with_the_scores_of_recognize(fitted, scenes):
    X = [Sample(BLANK, scenes.X[0].mask), *scenes.X_test[:2]]
    dataset = labelled_bunch(X, fitted.predict(X))
    result = workflow.evaluate(fitted, dataset)
    assert result.accuracy.value == pytest.approx(2 / 3)
    assert (result.cases[0].label, result.cases[0].stage, result.cases[0].iou) == (
        None,
        "rejection",
        0,
    )
    assert "Unknown, and counted as errors, 1 image: X[0]" in str(result)
    assert [case.score for case in result.cases[1:]] == [r.score for r in recognize(fitted, X[1:])]
    assert workflow.evaluate(fitted, dataset, reject_unknown=False).accuracy.value == 1


def test_pipeline_that_does_not_learn_from_masks_accepts_invalid_ones(make_model, scenes):
    label_image = np.indices((64, 72))[0] // 16
    model = make_model("whole image").fit(
        [Sample(s.image, label_image) for s in scenes.X], scenes.y
    )
    (result,) = recognize(model, scenes.X[:1])
    assert result.mask.all()


def test_recognize_follows_the_threshold_of_the_final_classifier(make_model, scenes):
    model, labels = make_model("whole image"), scenes.y == scenes.y[0]
    model = make_pipeline(model[0], FixedThresholdClassifier(model[1], threshold=0.0))
    results = list(recognize(model.fit(scenes.X, labels), scenes.X[:4]))
    assert min(result.scores[1] for result in results) < 0.5
    assert [result.label for result in results] == [True] * 4
