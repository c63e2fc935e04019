import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from sksubrec.features._residuals import (
    _BETA,
    _FLATTENING,
    _N_CELLS,
    _N_NEIGHBORS,
    mirror_residuals,
    pool_residuals,
)


def plain_residuals(positions, descriptors, atoms):
    sums = np.zeros((_N_CELLS, _N_CELLS, *atoms.shape))
    for position, descriptor in zip(positions, descriptors, strict=True):
        at = np.clip(position * _N_CELLS - 0.5, 0, _N_CELLS - 1)
        shares = np.outer(*np.maximum(1 - np.abs(at[:, None] - np.arange(_N_CELLS)), 0))
        distances = ((descriptor - atoms) ** 2).sum(axis=1)
        nearest = distances.argsort()[:_N_NEIGHBORS]
        for atom, weight in zip(nearest, softmax(-_BETA * distances[nearest]), strict=True):
            sums[:, :, atom] += weight * shares[..., None] * (descriptor - atoms[atom])
    return (sums / (np.linalg.norm(sums, axis=-1, keepdims=True) + 1e-3) ** _FLATTENING).ravel()


@pytest.mark.parametrize(
    ("n_descriptors", "n_atoms", "n_features"), [(60, 5, 4), (1, 5, 4), (9, 1, 3), (9, 2, 1)]
)
def test_residuals_equal_a_plain_loop(n_descriptors, n_atoms, n_features):
    rng = np.random.default_rng(0)
    # Some positions lie exactly on the photo's edges.
    positions = rng.uniform(-0.2, 1.2, (n_descriptors, 2)).clip(0, 1).astype(np.float32)
    descriptors = rng.random((n_descriptors, n_features), np.float32)
    atoms = rng.random((n_atoms, n_features), np.float32)
    expected = plain_residuals(positions, descriptors, atoms)
    assert_allclose(pool_residuals(positions, descriptors, atoms), expected, atol=1e-3)


def test_no_descriptors_give_zeros():
    atoms = np.eye(3, dtype=np.float32)
    pooled = pool_residuals(np.empty((0, 2), np.float32), atoms[:0], atoms)
    assert_array_equal(pooled, np.zeros(_N_CELLS**2 * atoms.size))


def test_repeated_texture_grows_far_less_than_its_count():
    def length(n):
        at, descriptors = np.zeros((n, 2), np.float32), np.ones((n, 3), np.float32)
        return np.linalg.norm(pool_residuals(at, descriptors, np.zeros((1, 3), np.float32)))

    assert length(1) <= length(100) < 20 * length(1)


def test_mirrored_residuals_are_those_of_the_mirrored_descriptors():
    rng = np.random.default_rng(0)
    positions, descriptors, half = (rng.random(s, np.float32) for s in [(50, 2), (50, 4), (3, 4)])
    mirror = np.eye(4, dtype=np.float32)[::-1]
    atoms = np.vstack([half, half @ mirror])
    expected = pool_residuals(np.abs(np.float32([0, 1]) - positions), descriptors @ mirror, atoms)
    mirrored = mirror_residuals(pool_residuals(positions, descriptors, atoms), mirror)
    assert_allclose(mirrored, expected, atol=1e-3)
