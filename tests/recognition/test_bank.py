from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksubrec import OverlapRegressorBank, Sample

CLASSES_ONLY = {"layout": False, "quality": False, "foreground": False, "random_state": 0}


@pytest.fixture
def train(inputs):
    return inputs["regress"].train


def leading_classes(records):
    return np.array([r.scores.classes[r.scores.overlaps.max(axis=0).argmax()] for r in records])


def overlaps(records):
    return np.concatenate([record.scores.overlaps for record in records])


def test_scores_of_new_photos_follow_the_true_overlaps(inputs, scenes):
    quality, by_class, foreground = [], [], []
    for record, label in zip(inputs["select"].test, scenes.y_test, strict=True):
        scores, truth = record.scores, record.proposals.coverage(record.sample.mask)
        true = truth.overlaps(record.proposals.members)
        own = scores.overlaps[:, list(scores.classes).index(label)]
        quality.append([scores.quality, true])
        by_class.append([own, true[scores.candidates]])
        foreground.append([scores.foreground[0], truth.shares()])
        assert 0 <= scores.foreground.min() <= scores.foreground.max() <= 1
    for pairs in (quality, by_class, foreground):
        assert np.corrcoef(np.hstack(pairs))[0, 1] > 0.5


@pytest.mark.parametrize("regressor", ["ridge", "svr"])
def test_training_scores_cannot_name_labels_that_are_noise(train, regressor):
    bank = OverlapRegressorBank(regressor, alpha=0.01, **CLASSES_ONLY)
    held_out, seen = [], []
    for seed in range(3):
        y = np.random.default_rng(seed).permutation(9) % 3
        held_out.append(leading_classes(bank.fit_transform(train[:9], y)) == y)
        seen.append(leading_classes(bank.transform(train[:9])) == y)
    assert np.mean(seen) > 0.8
    assert np.mean(held_out) < 0.55


def test_candidates_are_the_proposals_of_highest_quality(train, scenes):
    bank = OverlapRegressorBank(n_candidates=4, **CLASSES_ONLY)
    for record in bank.fit_transform(train, scenes.y) + bank.transform(train[:2]):
        scores = record.scores
        assert_array_equal(scores.quality[scores.candidates], np.sort(scores.quality)[::-1][:4])
        assert scores.overlaps.shape == (4, 3)
        assert scores.foreground is None


def test_mining_lowers_the_error_on_training_proposals(train, scenes):
    def error(n_mining_rounds):
        bank = OverlapRegressorBank(n_mining_rounds=n_mining_rounds, **CLASSES_ONLY)
        records = bank.fit(train, scenes.y).transform(train)
        true = [
            np.outer(
                r.proposals.overlaps(r.sample.mask)[r.scores.candidates], r.scores.classes == c
            )
            for r, c in zip(records, scenes.y, strict=True)
        ]
        return np.mean((overlaps(records) - np.concatenate(true)) ** 2)

    assert error(3) < error(0)


def test_mask_of_a_photo_of_weight_zero_has_no_say(train, inputs, scenes):
    X, y, weights = train[:8], scenes.y[:8], np.arange(8) < 7
    sample = X[-1].sample
    spoilt = [*X[:-1], replace(X[-1], sample=Sample(sample.image, ~sample.mask))]
    bank = OverlapRegressorBank(**CLASSES_ONLY)
    first, second = (
        overlaps(bank.fit(given, y, weights).transform(inputs["regress"].test))
        for given in (X, spoilt)
    )
    assert_allclose(first, second, atol=1e-3)


def test_pixels_under_void_have_no_say(train, scenes):
    void = np.tri(*train[0].sample.mask.shape, dtype=bool)

    def scores(hidden):
        masks = [np.ma.array(np.where(void, hidden, r.sample.mask), mask=void) for r in train]
        X = [
            replace(r, sample=Sample(r.sample.image, m)) for r, m in zip(train, masks, strict=True)
        ]
        return overlaps(OverlapRegressorBank(**CLASSES_ONLY).fit_transform(X, scenes.y))

    assert_array_equal(scores(True), scores(False))


def test_inverted_masks_raise_without_a_fitted_proposer(inputs, scenes):
    records = [
        replace(record, sample=Sample(record.sample.image, ~record.sample.mask))
        for record in inputs["regress"].train
    ]
    with pytest.raises(ValueError, match="masks look inverted"):
        OverlapRegressorBank().fit(records, scenes.y)
