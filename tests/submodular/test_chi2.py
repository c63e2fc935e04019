import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksubrec.submodular import chi2_similarity


def reference(histograms):
    totals = histograms.sum(axis=1, keepdims=True, dtype=float)
    shares = histograms / np.where(totals > 0, totals, 1)
    sums = shares[:, None] + shares
    distances = ((shares[:, None] - shares) ** 2 / np.where(sums > 0, sums, 1)).sum(axis=2)
    mean = distances[~np.eye(len(shares), dtype=bool)].mean()
    return np.exp(-distances / (mean or 1))


@pytest.mark.parametrize("n_bins", [1, 2, 15, 16, 17, 100, 2048])
@pytest.mark.parametrize("density", [0.05, 0.5, 1])
def test_matches_the_definition_at_any_scale(n_bins, density):
    rng = np.random.default_rng(n_bins)
    values = rng.random((12, n_bins)) ** 6 * 10.0 ** rng.integers(-40, 39, (12, 1))
    histograms = (values * (rng.random(values.shape) < density)).astype(np.float32)
    histograms.flags.writeable = False
    similarity = chi2_similarity(histograms)
    assert similarity.dtype == np.float32
    assert_allclose(similarity, reference(histograms), atol=1e-5)
    assert_array_equal(similarity, similarity.T)
    assert_array_equal(similarity, chi2_similarity(np.asfortranarray(histograms)))


@pytest.mark.parametrize(
    "histograms",
    [
        np.zeros((0, 4)),
        np.zeros((3, 0)),
        np.zeros((3, 4)),
        [[1, 2, 3]],
        [[1, 2, 3]] * 4,
        np.outer([1, 0.3, 7], [0.1, 0.7, 0.9]),
    ],
)
def test_rows_that_do_not_differ_are_wholly_similar(histograms):
    assert_allclose(chi2_similarity(histograms), np.ones((len(histograms),) * 2), atol=1e-6)


def test_an_empty_row_lies_halfway_to_a_disjoint_one():
    distances = np.array([[0, 2, 1], [2, 0, 1], [1, 1, 0]])
    similarity = chi2_similarity([[5, 0], [0, 3], [0, 0]])
    assert_allclose(similarity, np.exp(-distances * 3 / 4), rtol=1e-6)


@pytest.mark.parametrize("histograms", [[[1, -1]], [[1, np.nan]], [[1, np.inf]], [1, 2]])
def test_bad_histograms_are_refused(histograms):
    with pytest.raises(ValueError, match="histograms must"):
        chi2_similarity(histograms)
