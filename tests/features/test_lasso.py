import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import sparse_encode
from sklearn.preprocessing import normalize

from sksubrec.features import code_lasso


def dense_codes(descriptors, codebook, penalty):
    atoms, weights = code_lasso(descriptors, codebook, penalty)
    codes = np.zeros((len(descriptors), len(codebook)))
    np.add.at(codes, (np.arange(len(atoms))[:, None], atoms), weights)
    return codes


@pytest.fixture
def problem():
    """Positive vectors, which are as strongly correlated as SIFT descriptors."""
    vectors = normalize(np.random.default_rng(0).random((470, 24)) ** 2).astype(np.float32)
    return vectors[:270], vectors[270:]


def test_codes_match_lars(problem):
    descriptors, codebook = (vectors.astype(float) for vectors in problem)
    expected = sparse_encode(descriptors[::10], codebook, algorithm="lasso_lars", alpha=0.15)
    assert_allclose(dense_codes(descriptors, codebook, 0.15)[::10], expected, atol=1e-3)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    n_atoms=st.integers(1, 200),
    n_features=st.sampled_from([1, 2, 3, 5, 16, 33]),
    penalty=st.sampled_from([0.001, 0.02, 0.15, 2]),
    kind=st.sampled_from(["signed", "positive", "repeated", "nearly repeated", "uneven", "grid"]),
    scale=st.sampled_from([1e-10, 1, 1e10]),
    seed=st.integers(0, 99),
)
def test_codes_meet_the_conditions_for_a_minimum(n_atoms, n_features, penalty, kind, scale, seed):
    rng = np.random.default_rng(seed)
    descriptors = normalize(rng.normal(size=(12, n_features)))
    signed = normalize(rng.normal(size=(n_atoms, n_features)))
    repeated = signed[rng.integers(n_atoms // 3 + 1, size=n_atoms)]
    codebook = {
        "signed": signed,
        "positive": abs(signed),
        "repeated": repeated * np.sign(signed[:, :1]),
        "nearly repeated": repeated + 1e-4 * signed,
        "uneven": signed * rng.choice([0, 0.01, 1, 3], size=(n_atoms, 1)),
        "grid": signed.round(),
    }[kind]

    codes = dense_codes(descriptors * scale, codebook, penalty * scale) / scale
    pull = (descriptors - codes @ codebook) @ codebook.T
    assert abs(pull).max() < penalty + 2e-4
    assert_allclose(pull[codes != 0], penalty * np.sign(codes[codes != 0]), atol=2e-4)


def test_codes_are_padded_to_the_largest_support():
    atoms, weights = code_lasso([[0, 0.5, -1], [0, 0, 1], [0.2, 0, 0]], np.eye(3), penalty=0.25)
    assert (atoms.dtype, weights.dtype) == (np.uint16, np.float32)
    assert atoms.tolist() == [[2, 1], [2, 0], [0, 0]]
    assert_allclose(weights, [[-0.75, 0.25], [0.75, 0], [0, 0]], rtol=1e-5)


@pytest.mark.parametrize("n_descriptors", [0, 3])
def test_empty_codes_keep_one_column(n_descriptors):
    codes = code_lasso(np.zeros((n_descriptors, 4)), np.eye(4))
    assert_array_equal(codes, np.zeros((2, n_descriptors, 1)))


def test_a_vanishing_penalty_reproduces_the_descriptors(problem):
    descriptors, codebook = problem
    codes = dense_codes(descriptors, codebook, 1e-300)
    assert_allclose(codes @ codebook, descriptors, atol=1e-3)


def test_a_given_gram_matrix_gives_the_same_codes(problem):
    descriptors, codebook = problem
    gram = codebook @ codebook.T
    gram.flags.writeable = False
    assert_allclose(code_lasso(descriptors, codebook, gram=gram), code_lasso(*problem), atol=1e-5)


@pytest.mark.parametrize("gram", [np.eye(200), np.eye(3), np.full((200, 200), np.nan)])
def test_the_gram_matrix_of_another_codebook_is_refused(problem, gram):
    with pytest.raises(ValueError, match="gram is not"):
        code_lasso(*problem, gram=gram)


@pytest.mark.parametrize("damage", [np.nan, np.inf, -1, 0])
def test_a_gram_matrix_damaged_past_its_first_row_still_gives_valid_atoms(problem, damage):
    descriptors, codebook = problem
    gram = codebook @ codebook.T
    gram[1::3] = damage
    assert code_lasso(descriptors, codebook, gram=gram)[0].max() < len(codebook)


@pytest.mark.parametrize("penalty", [0, -1, np.nan, np.inf])
def test_a_bad_penalty_is_refused(penalty):
    with pytest.raises(ValueError, match="penalty"):
        code_lasso([[1]], [[1]], penalty)
