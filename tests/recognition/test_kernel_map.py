import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from sksubrec.recognition._kernel_map import apply_kernel_map, fit_kernel_map, landmark_similarities


def make_points(n_points, n_features=3, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (n_points, n_features)).astype(np.float32)


@pytest.mark.parametrize("width", [0.3, 2.0])
@pytest.mark.parametrize("shape", [(1, 1), (5, 40), (40, 3)])
def test_products_give_the_gaussian_kernel_on_the_landmarks(shape, width):
    points = make_points(*shape)
    kernel_map, kernel = fit_kernel_map(points, 100, width), rbf_kernel(points, gamma=1 / width)
    features = apply_kernel_map(kernel_map, points)
    assert_allclose(landmark_similarities(kernel_map, points), kernel, atol=1e-4)
    assert_allclose(features @ features.T, kernel, atol=0.01)


def test_more_landmarks_approximate_new_points_better():
    points, new = make_points(300), make_points(30, seed=1)
    errors = []
    for n_landmarks in (3, 15, 150):
        features = apply_kernel_map(fit_kernel_map(points, n_landmarks, 2.0), new)
        assert features.shape == (30, n_landmarks)
        errors.append(np.abs(features @ features.T - rbf_kernel(new, gamma=0.5)).max())
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 0.02


def test_identical_landmarks_are_tolerated():
    points = np.ones((200, 4), np.float32)
    features = apply_kernel_map(fit_kernel_map(points, 200, 1.0), points[:2])
    assert_allclose(features @ features.T, 1, atol=0.01)


def test_far_points_map_to_zero():
    points = make_points(10)
    assert_allclose(apply_kernel_map(fit_kernel_map(points, 10, 1.0), points + 1e4), 0, atol=1e-6)


def test_rows_do_not_depend_on_their_batch():
    points = make_points(9000)
    kernel_map = fit_kernel_map(points, 8, 1.0)
    expected = apply_kernel_map(kernel_map, points[::500])
    assert_allclose(apply_kernel_map(kernel_map, points)[::500], expected, atol=1e-4)
