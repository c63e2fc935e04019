import numpy as np
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.metrics import average_precision_score

from sksubrec.recognition._presence import add_context, fit_context


def riders(seed, n=600):
    """Class 0 is plain to see, and class 1 mostly comes with it. Class 2 is unrelated to both."""
    rng = np.random.default_rng(seed)
    present = rng.random((n, 3)) < 0.3
    present[:, 1] = present[:, 0] ^ (rng.random(n) < 0.1)
    clarity = np.array([4, 1, 2])
    return logit(0.3) + clarity * (clarity * (present - 0.5) + rng.normal(size=(n, 3))), present


def test_a_clear_class_helps_its_companion_and_leaves_the_others():
    context = fit_context(*riders(0), np.ones(600))
    logits, present = riders(1)
    before, after = (
        average_precision_score(present, each, average=None)
        for each in (logits, add_context(logits, context))
    )
    assert after[1] > before[1] + 0.2
    assert_allclose(after[[0, 2]], before[[0, 2]], atol=0.02)


def test_a_class_with_one_photo_neither_moves_nor_is_moved():
    logits, present = riders(0, 50)
    present[:, 2] = np.arange(50) == 0
    context = fit_context(logits, present, np.ones(50))
    assert not context[2].any()
    assert not context[:, 2].any()


def test_a_weight_counts_as_repeated_photos():
    (logits, present), counts = riders(0, 60), 1 + np.arange(60) % 3
    repeated = fit_context(logits.repeat(counts, 0), present.repeat(counts, 0), np.ones(120))
    assert_allclose(fit_context(logits, present, counts.astype(float)), repeated, atol=1e-2)
