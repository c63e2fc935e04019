import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from sksubrec.features._whitening import learn_whitening, whiten


@pytest.fixture
def descriptors():
    rng = np.random.default_rng(0)
    return (rng.normal(size=(300, 6)) @ rng.normal(size=(6, 6)) + 3).astype(np.float32)


def test_whitening_is_pca_taken_half_way_to_unit_variance(descriptors):
    pca = PCA(4).fit(descriptors.astype(float))
    expected = normalize(pca.transform(descriptors) / pca.explained_variance_**0.25)
    whitened = whiten(descriptors, *learn_whitening(descriptors, 4))
    assert_allclose(whitened * np.sign(whitened[0] * expected[0]), expected, atol=1e-4)


def test_axes_and_their_signs_ignore_the_order_of_descriptors(descriptors):
    axes = learn_whitening(descriptors, 4)[1]
    assert_allclose(learn_whitening(descriptors[::-1], 4)[1], axes, atol=1e-5)


@pytest.mark.parametrize("rows", [[0], [0, 0, 0], [0, 1]])
def test_fewer_descriptors_than_components_give_finite_unit_rows(descriptors, rows):
    whitened = whiten(descriptors[5:], *learn_whitening(descriptors[rows], 4))
    assert_allclose(np.linalg.norm(whitened, axis=1), 1, atol=1e-5)


def test_whitening_leaves_its_input_and_maps_the_mean_to_zero(descriptors):
    descriptors.flags.writeable = False
    mean, axes = learn_whitening(descriptors, 4)
    assert whiten(descriptors[:0], mean, axes).shape == (0, 4)
    assert not whiten(mean[None], mean, axes).any()
