"""Dense SIFT and the two coders."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from sksubrec.features import code_lasso, code_nearest, dense_sift

# Descriptors, atoms and features: none, one, and either side of the kernels' blocks.
coding_sizes = pytest.mark.parametrize(
    "sizes",
    [(0, 1, 1), (1, 1, 1), (1, 65, 1), (145, 1, 3), (3, 2, 129), (257, 63, 2), (5, 64, 9)],
    ids=str,
)


@pytest.mark.parametrize(
    ("shape", "patch_size", "step"),
    [
        ((4, 4), 4, 1),
        ((4, 301), 4, 1),
        ((301, 4), 4, 7),
        ((12, 13), 12, 2**40),
        ((64, 64), 64, 1),
        ((23, 41), 20, 3),
    ],
    ids=str,
)
def test_sift_turns_with_the_image_and_ignores_brightness(
    pattern, layouts, shape, patch_size, step
):
    # In these units, adding 1 rounds nothing.
    gray = np.round(pattern(*shape) * 256).astype(np.float32) / 256
    positions, descriptors = dense_sift(gray, step, patch_size)
    for laid_out in layouts(gray + 1):
        assert_array_equal(dense_sift(laid_out, step, patch_size)[1], descriptors)
    assert descriptors.min() >= 0
    assert np.linalg.norm(descriptors, axis=1).max() < 1 + 1e-5
    assert np.ptp(gray) or not descriptors.any()

    grid = [len(np.unique(axis)) for axis in positions.T]
    turned = descriptors.reshape(*grid, 4, 4, 8).transpose(1, 0, 3, 2, 4)[..., 2 - np.arange(8)]
    assert_allclose(dense_sift(gray.T, step, patch_size)[1], turned.reshape(-1, 128), atol=1e-3)


@pytest.mark.parametrize("root", [False, True])
@pytest.mark.parametrize("scale", [2.0**-30, 2.0**29])
def test_sift_without_a_threshold_ignores_contrast(pattern, root, scale):
    gray, settings = pattern(9, 11), {"root": root, "contrast_threshold": 0}
    expected = dense_sift(gray, 1, 8, **settings)[1]
    assert_allclose(dense_sift(gray * scale, 1, 8, **settings)[1], expected, atol=1e-6)


@coding_sizes
@pytest.mark.parametrize("scale", [2.0**-40, 1, 2.0**45])
def test_nearest_atoms_are_distinct_and_none_is_nearer(pattern, sizes, scale):
    n_descriptors, n_atoms, n_features = sizes
    descriptors, codebook = pattern(n_descriptors, n_features), pattern(n_atoms, n_features)
    distances = cdist(descriptors, codebook, "sqeuclidean")
    for n_neighbors in (1, n_atoms, n_atoms + 1):
        atoms, weights = code_nearest(descriptors * scale, codebook * scale, n_neighbors)
        used = atoms[:, :n_atoms].astype(np.intp)
        assert np.diff(np.sort(used)).all()
        nearest = np.sort(distances)[:, :n_neighbors]
        assert_allclose(np.take_along_axis(distances, used, axis=1), nearest, atol=1e-4)
        assert_allclose(weights[:, :n_atoms].sum(axis=1), 1, rtol=1e-5)
        assert (np.diff(weights) <= 0).all()


@coding_sizes
@pytest.mark.parametrize("scale", [2.0**-30, 1, 2.0**45])
def test_no_atom_can_improve_a_lasso_code(pattern, sizes, scale):
    n_descriptors, n_atoms, n_features = sizes
    descriptors = pattern(n_descriptors, n_features) / n_features**0.5
    codebook = pattern(n_atoms, n_features) / n_features**0.5
    for penalty in (1e-3, 0.1, 1e30):
        atoms, weights = code_lasso(descriptors * scale, codebook * scale, penalty * scale**2)
        residuals = descriptors - np.einsum("nk,nkf->nf", weights, codebook[atoms])
        pull = np.take_along_axis(pulls := residuals @ codebook.T, atoms.astype(np.intp), axis=1)
        assert np.abs(pulls).max(initial=0) < penalty + 2e-4
        assert_allclose(pull[weights != 0], penalty * np.sign(weights[weights != 0]), atol=2e-4)


@pytest.mark.parametrize("n_atoms", [1, 63, 64, 65, 200])
def test_a_lasso_code_may_hold_every_atom(rng, n_atoms):
    descriptor = rng.choice([-1.0, 1.0], n_atoms)
    atoms, weights = code_lasso([descriptor], np.eye(n_atoms), 0.25)
    assert sorted(atoms[0]) == list(range(n_atoms))
    assert_allclose(weights[0], 0.75 * descriptor[atoms[0]], rtol=1e-5)


@pytest.mark.parametrize("n_features", [2, 5, 16, 33])
@pytest.mark.parametrize("jitter", [0, 1e-4])
def test_copies_of_atoms_do_not_crowd_others_out_of_a_lasso_code(rng, n_features, jitter):
    # Barely enough distinct atoms to span the space, so that some weights are large.
    for _ in range(20):
        distinct, descriptors = (
            normalize(rng.normal(size=(n, n_features))) for n in (n_features, 9)
        )
        codebook = np.vstack([distinct, -distinct, distinct])
        codebook += jitter * normalize(rng.normal(size=codebook.shape))
        atoms, weights = code_lasso(descriptors, codebook, 1e-3)
        residuals = descriptors - np.einsum("nk,nkf->nf", weights, codebook[atoms])
        assert np.abs(residuals @ codebook.T).max() < 1e-3 + 7e-4


@pytest.mark.parametrize("coder", [code_nearest, code_lasso])
def test_codes_do_not_depend_on_memory_layout(pattern, layouts, coder):
    descriptors, codebook = (pattern(n, 5).astype(np.float32) for n in (7, 9))
    for laid_out in zip(layouts(descriptors), layouts(codebook), strict=True):
        assert_array_equal(coder(*laid_out), coder(descriptors, codebook))
