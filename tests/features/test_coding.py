import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax

from sksubrec.features import code_lasso, code_nearest


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    n_descriptors=st.sampled_from([0, 1, 7, 143, 144, 145, 300]),
    n_atoms=st.integers(1, 300),
    n_features=st.sampled_from([1, 2, 3, 16, 67]),
    n_neighbors=st.integers(1, 12),
    spread=st.sampled_from([0, 1, 30]),
    beta=st.sampled_from([0, 0.01, 10, 1e300]),
    seed=st.integers(0, 99),
)
def test_codes_match_a_stable_sort_of_all_distances(
    n_descriptors, n_atoms, n_features, n_neighbors, spread, beta, seed
):
    # Small integers make float32 exact and ties common.
    rng = np.random.default_rng(seed)
    descriptors = rng.integers(-spread, spread + 1, (n_descriptors, n_features))
    codebook = rng.integers(-spread, spread + 1, (n_atoms, n_features))
    distances = cdist(descriptors, codebook, "sqeuclidean")
    nearest = np.argsort(distances, kind="stable")[:, :n_neighbors]
    shares = softmax(-beta * np.take_along_axis(distances, nearest, axis=1), axis=1)
    padding = [(0, 0), (0, n_neighbors - nearest.shape[1])]

    atoms, weights = code_nearest(descriptors, codebook, n_neighbors, beta=beta)
    assert (atoms.dtype, weights.dtype) == (np.uint16, np.float32)
    assert_array_equal(atoms, np.pad(nearest, padding))
    assert_allclose(weights, np.pad(shares, padding), atol=1e-6)


def test_the_last_of_65536_atoms_can_be_chosen():
    codebook = np.zeros((2**16, 1))
    codebook[-1] = 1
    assert code_nearest([[1]], codebook, 3)[0].tolist() == [[65535, 0, 1]]


@pytest.mark.parametrize("scale", [1e-30, 1e14])
def test_weights_sum_to_one_at_extreme_scales(scale):
    vectors = np.random.default_rng(0).normal(size=(40, 4)) * scale
    assert_allclose(code_nearest(vectors[:20], vectors[20:])[1].sum(axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize("coder", [code_nearest, code_lasso])
def test_strided_and_read_only_arrays_give_the_same_codes(coder):
    vectors = np.random.default_rng(0).normal(size=(8, 100)).astype(np.float32).T
    views = vectors[::2], vectors[::-3]
    frozen = [view.copy() for view in views]
    for array in frozen:
        array.flags.writeable = False
    assert_array_equal(coder(*views), coder(*frozen))


@pytest.mark.parametrize("coder", [code_nearest, code_lasso])
@pytest.mark.parametrize(
    ("descriptors", "codebook", "message"),
    [
        ([1, 2], [[1, 2]], "descriptors must be real numbers of shape"),
        ([[1j]], [[1]], "complex"),
        ([[]], [[]], "at least one feature"),
        ([[1, 2]], [[1]], "2 features but the codebook has 1"),
        ([[np.nan]], [[1]], "NaN.* in descriptors"),
        ([[1]], [[np.inf]], "infinity.* in codebook"),
        ([[1e300]], [[1]], "longer than"),
        ([[1]], np.ones((0, 1)), "from 1 to 65536 atoms"),
        ([[1]], np.ones((2**16 + 1, 1)), "from 1 to 65536 atoms"),
    ],
)
def test_bad_arrays_are_refused(coder, descriptors, codebook, message):
    with pytest.raises(ValueError, match=message):
        coder(descriptors, codebook)


@pytest.mark.parametrize(("name", "value"), [("n_neighbors", 0), ("beta", -1), ("beta", np.nan)])
def test_bad_settings_are_refused(name, value):
    with pytest.raises(ValueError, match=name):
        code_nearest([[1]], [[1]], **{name: value})
