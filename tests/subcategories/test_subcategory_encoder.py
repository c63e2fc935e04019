import copy
import pickle
import pickletools
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import estimator_checks

from sksubrec import Sample, explain, recognize
from sksubrec.metrics import mask_iou, mask_iou_scorer
from sksubrec.subcategories import SubcategoryEncoder, _describer


@pytest.fixture
def work(monkeypatch):
    """Count the trees that are grown and described."""
    counts = Counter()

    def count(name):
        original = getattr(_describer, name)

        def counted(*args, **kwargs):
            counts[name] += 1
            return original(*args, **kwargs)

        monkeypatch.setattr(_describer, name, counted)

    count("_grow")
    count("_describe")
    return counts


@pytest.fixture(scope="module")
def explanations(cart_model, carts):
    return list(explain(cart_model, carts.test.data))


def test_carts_are_told_by_their_load(carts, explanations):
    assert [each.label for each in explanations] == carts.test.target.tolist()
    maps = [each.relevance_map() for each in explanations]
    means = {
        name: np.mean(
            [m[parts[name]].mean() for m, parts in zip(maps, carts.test.parts, strict=True)]
        )
        for name in ("load", "body", "wheels")
    }
    assert means["load"] > 1.5 * max(means["body"], means["wheels"])
    assert [each.region_relevances.sum() for each in explanations] == pytest.approx([1] * 12)


def test_a_shared_part_is_discovered_and_detected_but_has_low_relevance(
    cart_model, carts, explanations
):
    on_chassis = []
    for each, parts in zip(explanations, carts.test.parts, strict=True):
        masks = each.detections.regions.to_masks()[each.detections.matches[:, 0]]
        on_chassis.append(
            (masks & (parts["body"] | parts["wheels"])).sum((1, 2)) / masks.sum((1, 2))
        )
    # The chassis may fall into several subcategories, each with members from every class.
    shared = (np.mean(on_chassis, axis=0) > 0.9) & (cart_model["encode"].sharing_.min(axis=0) > 0)
    assert shared.any()
    assert np.mean([each.detections.present[shared].any() for each in explanations]) > 0.7
    relevances = cart_model["classify"].relevances_
    assert relevances[:, shared].max() < 0.3 * relevances.max(axis=1).min()


def test_another_class_has_less_evidence(cart_model, carts, explanations):
    wrong = "star" if explanations[0].label != "star" else "fish"
    (other,) = explain(cart_model, carts.test.data[:1], [wrong])
    assert other.label == wrong
    assert other.evidence.sum() < explanations[0].evidence.sum() / 2


def test_recognize_and_the_scorer_give_the_relevant_regions_from_one_pass(cart_model, carts, work):
    X = carts.test.data[:4]
    found = list(recognize(cart_model, X))
    assert work == {"_grow": 4, "_describe": 4}
    overlaps = [mask_iou(sample.mask, each.mask) for sample, each in zip(X, found, strict=True)]
    assert mask_iou_scorer(cart_model, X) == pytest.approx(np.mean(overlaps))
    assert work == {"_grow": 8, "_describe": 8}
    assert_array_equal([each.scores for each in found], cart_model.predict_proba(X))
    for each, sample, parts in zip(found, X, carts.test.parts, strict=False):
        assert each.mask[parts["load"]].mean() > 0.8
        assert sample.mask[each.mask].mean() > 0.9


def test_any_classifier_may_follow_and_still_gives_a_mask(cart_model, carts):
    encoder, X = cart_model["encode"], carts.test.data
    ending = LogisticRegression().fit(encoder.transform(X), carts.test.target)
    model = Pipeline([("encode", encoder), ("classify", ending)])
    (found,) = recognize(model, X[:1])
    assert 0.05 < found.mask.mean() < 0.6
    with pytest.raises(TypeError, match="RelevanceClassifier"):
        explain(model, X)


def test_a_hidden_encoder_is_refused(make_small, scenes):
    model = make_pipeline(CalibratedClassifierCV(make_small(), cv=2)).fit(scenes.X, scenes.y)
    with pytest.raises(ValueError, match="encoder is inside a CalibratedClassifierCV"):
        recognize(model, scenes.X_test)


def test_training_posteriors_are_held_out(make_small, scenes):
    encoder = make_small()["encode"]
    held_out, seen = encoder.fit_transform(scenes.X, scenes.y), encoder.transform(scenes.X)
    assert held_out.shape == (18, len(encoder.get_feature_names_out()))
    own = encoder.sharing_[np.searchsorted(encoder.classes_, scenes.y)] > 0
    assert seen[own].mean() > held_out[own].mean() + 0.02
    assert 0 < held_out.min() < held_out.max() < 1


@pytest.mark.parametrize("change", ["masks", "names", "paths", "jobs", "cache", "refit"])
def test_result_is_the_same_with_other(change, make_small, small, scenes, save_samples, tmp_path):
    model, X, y = make_small(), scenes.X, scenes.y
    if change == "masks":
        X = [Sample(sample.image, "no such file") for sample in X]
    elif change == "names":
        y = -np.unique(y, return_inverse=True)[1]
    elif change == "paths":
        X = save_samples(X)
    elif change == "jobs":
        model.set_params(encode__n_jobs=2)
    elif change == "cache":
        model = make_small(tmp_path)
        clone(model).fit(X, y).predict(scenes.X_test)
    else:
        model.fit(X[:6], np.arange(6) % 2)
    model.fit(X, y)
    assert_array_equal(model[0].transform(scenes.X_test), small[0].transform(scenes.X_test))
    scores = model.predict_proba(scenes.X_test)[:, :: -1 if change == "names" else 1]
    assert scores == pytest.approx(small.predict_proba(scenes.X_test))


def test_output_ignores_the_order_and_company_of_photos(small, scenes):
    expected = small.predict_proba(scenes.X_test)
    for rows in ([8, 3, 5], [4], [2, 2, 6]):
        assert_array_equal(small.predict_proba([scenes.X_test[i] for i in rows]), expected[rows])


def test_a_search_grows_each_tree_once_and_describes_it_once_a_fold(
    make_small, scenes, tmp_path, work
):
    grid = {"encode__n_parts": [1, 3], "classify__rule": ["neighbor", "linear"]}
    search = GridSearchCV(make_small(tmp_path), grid, cv=2, scoring=mask_iou_scorer)
    search.fit(scenes.X, scenes.y)
    assert work == {"_grow": 18, "_describe": 3 * 18}
    assert next(explain(search, scenes.X_test)).label in scenes.y


def test_the_cache_is_not_used_for_other_labels(make_small, scenes, tmp_path):
    make_small(tmp_path).fit(scenes.X, scenes.y)
    y = np.arange(18) % 2
    cached, fresh = (make_small(m)[0].fit_transform(scenes.X, y) for m in (tmp_path, None))
    assert_array_equal(cached, fresh)


def test_a_saved_model_holds_only_arrays_and_predicts_the_same(small, scenes):
    for step in small:
        operations = pickletools.genops(pickle.dumps(step, protocol=3))
        names = {argument for code, argument, _ in operations if code.name == "GLOBAL"}
        assert {n.split()[1] for n in names if not n.startswith("numpy")} == {type(step).__name__}
    loaded = pickle.loads(pickle.dumps(small))
    assert_array_equal(loaded.predict_proba(scenes.X_test), small.predict_proba(scenes.X_test))


def test_unusual_photos_and_classes_of_one_photo_give_results(make_small, scenes):
    noise = np.random.default_rng(0).integers(256, size=(20, 5000, 3), dtype=np.uint8)
    X = [np.zeros((50, 50, 3), np.uint8), noise[:8, :8], noise, scenes.X[0].image]
    model = make_small().fit(X, list("abcd"))
    for photo, found, label in zip(X, recognize(model, X), "abcd", strict=True):
        assert found.label == label
        assert found.mask.shape == photo.shape[:2]
    assert np.isfinite(make_small()[0].fit_transform([X[0]] * 4, [0, 0, 1, 1])).all()


def test_without_labels_all_photos_are_one_class(make_small, scenes):
    encoder = make_small()["encode"].set_output(transform="pandas")
    table = encoder.fit_transform(iter(scenes.X))
    assert list(table.columns[:2]) == ["subcategory0", "subcategory1"]
    assert encoder.sharing_.shape == (1, table.shape[1])


@pytest.mark.parametrize(
    "check",
    [
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_estimator_cloneable",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_valid_tag_types",
    ],
)
def test_scikit_learns_checks_that_need_no_table_pass(check):
    getattr(estimator_checks, check)("SubcategoryEncoder", SubcategoryEncoder())


def test_mistakes_are_refused_before_the_long_work(small, scenes, work):
    for y, message in [
        (scenes.y[:5], "18 photos but y has 5"),
        (np.eye(18, 3, dtype=int), "one label a photo"),
        (np.linspace(0, 1, 18), "continuous"),
        (["cat"] * 18, "one class"),
        (["cat", "dog", np.nan] * 6, "lacks some"),
    ]:
        with pytest.raises(ValueError, match=message):
            SubcategoryEncoder().fit(scenes.X, y)
    bad = {"n_clusters": 0, "n_parts": 9, "merge_similarity": 2, "temperature": 0, "n_atoms": 1}
    for name, value in {**bad, "n_components": 0, "max_side": 8}.items():
        with pytest.raises(ValueError, match=name):
            SubcategoryEncoder(**{name: value}).fit(scenes.X, scenes.y)
    with pytest.raises(NotFittedError):
        SubcategoryEncoder().transform(scenes.X)
    with pytest.raises(ValueError, match="max_side=72"):
        copy.copy(small["encode"]).set_params(max_side=100).transform(scenes.X)
    with pytest.raises(ValueError, match="18 images"):
        explain(small, scenes.X, ["star"])
    assert not work


@pytest.mark.filterwarnings("error")
def test_recognize_follows_set_output(make_small, scenes):
    model = make_small().set_output(transform="pandas").fit(scenes.X, scenes.y)
    scores = [found.scores for found in recognize(model, scenes.X_test[:2])]
    np.testing.assert_allclose(scores, model.predict_proba(scenes.X_test[:2]), atol=1e-5)
