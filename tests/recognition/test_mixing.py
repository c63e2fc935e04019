import numpy as np
from numpy.testing import assert_allclose
from scipy.special import softmax

from sksubrec.recognition._mixing import fit_mixture

PRIOR = np.array([2.0, 2.0, 2.0])


def draw(n_samples, mixture, offsets=(0, 0, 0)):
    """Scores, and labels drawn from the probabilities that the mixture gives them."""
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 0.5, (n_samples, len(offsets), len(mixture)))
    return scores, rng.multinomial(1, softmax(scores @ mixture + offsets, axis=1)).astype(float)


def test_many_photos_recover_the_mixture_that_drew_their_labels():
    scores, indicators = draw(6000, [3, 1, 0], [0.5, 0, -0.5])
    mixture, offsets = fit_mixture(scores, indicators, np.ones(6000), PRIOR)
    assert_allclose(mixture, [3, 1, 0], atol=0.2)
    assert_allclose(offsets - offsets.mean(), [0.5, 0, -0.5], atol=0.1)


def test_misleading_source_gets_no_weight_rather_than_a_negative_one():
    mixture, _ = fit_mixture(*draw(500, [3, -3, 1]), np.ones(500), PRIOR)
    assert_allclose(mixture[1], 0, atol=1e-9)


def test_scores_that_say_nothing_leave_the_prior():
    mixture, offsets = fit_mixture(np.zeros((3, 3, 3)), np.eye(3), np.ones(3), PRIOR)
    assert_allclose(mixture, PRIOR, atol=1e-6)
    assert_allclose(offsets, 0, atol=1e-6)


def test_few_photos_without_an_error_leave_doubt():
    indicators = np.tile(np.eye(2), (3, 1))
    mixture, offsets = fit_mixture(indicators[..., None], indicators, np.ones(6), PRIOR[:1])
    assert 0.7 < softmax(np.r_[mixture, 0] + offsets)[0] < 0.99


def test_weight_acts_as_repetition():
    scores, indicators = draw(600, [3, 1, 0])
    repeats = 1 + 2 * indicators[:, 0].astype(int)
    weighted = fit_mixture(scores, indicators, repeats.astype(float), PRIOR)
    rows = np.repeat(np.arange(600), repeats)
    repeated = fit_mixture(scores[rows], indicators[rows], np.ones(len(rows)), PRIOR)
    assert_allclose(np.concatenate(weighted), np.concatenate(repeated), atol=0.03)
    assert weighted[1].argmax() == 0


def test_reordering_classes_reorders_the_offsets():
    scores, indicators = draw(100, [3, 1, 0], [1, 0, -1])
    order = [2, 0, 1]
    mixture, offsets = fit_mixture(scores, indicators, np.ones(100), PRIOR)
    reordered = fit_mixture(scores[:, order], indicators[:, order], np.ones(100), PRIOR)
    assert_allclose(np.concatenate(reordered), np.r_[mixture, offsets[order]], atol=1e-4)
