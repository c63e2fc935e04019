import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.decomposition import sparse_encode
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from sksubrec.features import code_lasso, learn_codebook, learn_dictionary

both_learners = pytest.mark.parametrize("learn", [learn_codebook, learn_dictionary])


@pytest.fixture
def points():
    vectors = normalize(np.random.default_rng(0).normal(size=(120, 6))).astype(np.float32)
    vectors.flags.writeable = False
    return vectors


@pytest.fixture
def weights():
    return np.random.default_rng(1).integers(4, size=120)


def test_the_codebook_follows_lloyds_algorithm(points, weights):
    start, end = (
        learn_codebook(points.repeat(weights, axis=0), 7, n_iter=n_iter, random_state=0)
        for n_iter in (0, 3)
    )
    plain = KMeans(7, init=start, max_iter=3, tol=0).fit(points, sample_weight=weights)
    assert_allclose(end, plain.cluster_centers_, atol=1e-5)


def test_the_dictionary_follows_plain_alternation(points, weights):
    plain, end = (
        learn_dictionary(points.repeat(weights, axis=0), 9, 0.3, n_iter=n_iter, random_state=0)
        for n_iter in (0, 2)
    )
    points, plain = points.astype(float), plain.astype(float)
    for _ in range(2):
        codes = sparse_encode(points, plain, algorithm="lasso_cd", alpha=0.3)
        for atom, code in enumerate(codes.T):
            unexplained = points - codes @ plain + np.outer(code, plain[atom])
            plain[atom] = normalize([(weights * code) @ unexplained])[0]
    assert_allclose(end, plain, atol=1e-3)


def test_every_alternation_lowers_the_lasso_objective(points):
    objectives = []
    for n_iter in range(5):
        dictionary = learn_dictionary(points, 12, 0.15, n_iter=n_iter, random_state=0)
        atoms, codes = code_lasso(points, dictionary, 0.15)
        errors = points - np.einsum("ik,ikf->if", codes, dictionary[atoms])
        objectives.append(0.5 * (errors**2).sum() + 0.15 * abs(codes).sum())
    assert (np.diff(objectives) < 0).all()


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    shape=st.tuples(st.integers(1, 30), st.integers(1, 4)),
    n_atoms=st.integers(1, 20),
    scale=st.sampled_from([0, 1e-30, 1, 1e12]),
    seed=st.integers(0, 99),
)
def test_degenerate_descriptors_give_fewer_but_finite_atoms(shape, n_atoms, scale, seed):
    # Multiplying by zero leaves both signs of it, which must count as one value.
    descriptors = np.random.default_rng(seed).integers(-1, 2, shape) * float(scale)
    distinct = {tuple(row) for row in descriptors}

    codebook = learn_codebook(descriptors, n_atoms, random_state=seed)
    assert codebook.shape == (min(n_atoms, len(distinct)), shape[1])
    assert abs(codebook).max() <= 1.001 * scale

    dictionary = learn_dictionary(descriptors, n_atoms, random_state=seed)
    n_coded = sum(np.linalg.norm(row) > 0.15 for row in distinct)
    assert dictionary.shape == (np.clip(n_coded, 1, n_atoms), shape[1])
    assert_allclose(np.linalg.norm(dictionary, axis=1), 1, rtol=1e-5)
    assert codebook.dtype == dictionary.dtype == np.float32


@both_learners
def test_atoms_ignore_the_order_of_the_descriptors(learn, points, weights):
    repeated = points.repeat(weights, axis=0)
    assert_array_equal(learn(repeated, 8, random_state=0), learn(repeated[::-1], 8, random_state=0))


@both_learners
def test_atoms_depend_on_the_seed_but_not_on_threads(learn):
    descriptors = normalize(np.random.default_rng(0).random((700, 64)))
    results = []
    for n_threads, seed in [(1, 0), (3, 0), (1, 1)]:
        with threadpool_limits(n_threads):
            results.append(learn(descriptors, 150, n_iter=2, random_state=seed))
    assert_array_equal(results[0], results[1])
    assert not np.allclose(results[0], results[2])


@both_learners
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"descriptors": np.ones((0, 2))}, "at least one descriptor"),
        ({"descriptors": [[np.nan]]}, "NaN"),
        ({"n_atoms": 0}, "n_atoms"),
        ({"n_atoms": 2**16 + 1}, "n_atoms"),
        ({"n_iter": -1}, "n_iter"),
    ],
)
def test_bad_input_is_refused(learn, arguments, message):
    with pytest.raises(ValueError, match=message):
        learn(**{"descriptors": np.eye(2), "n_atoms": 2} | arguments)
