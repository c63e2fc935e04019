import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksubrec.features._patches import dense_color_patches, dense_colors

both = pytest.mark.parametrize("describe", [dense_colors, dense_color_patches])


def noise(shape):
    return np.random.default_rng(0).integers(40, 200, (*shape, 3), dtype=np.uint8)


def test_colors_are_the_opponent_means_of_a_squares_quarters():
    pixels = noise((36, 48))
    for (row, column), descriptor in zip(*dense_colors(pixels), strict=True):
        square = pixels[int(row) - 3 : int(row) + 3, int(column) - 3 : int(column) + 3] / 255
        r, g, b = square.reshape(2, 3, 2, 3, 3).mean((1, 3)).reshape(4, 3).T
        assert_allclose(descriptor, np.r_[(r + g + b) / 3, r - g, (r + g) / 2 - b], atol=0.005)


@both
@pytest.mark.parametrize("shape", [(32, 32), (33, 301), (67, 34)])
def test_centres_form_a_row_major_grid_inside_the_photo(describe, shape):
    centres, descriptors = describe(noise(shape))
    grid = np.meshgrid(np.unique(centres[:, 0]), np.unique(centres[:, 1]), indexing="ij")
    assert_array_equal(centres, np.stack(grid, axis=-1).reshape(len(descriptors), 2))
    assert ((centres > 0) & (centres < shape)).all()
    assert descriptors.dtype == np.float32


@both
def test_descriptors_see_only_what_is_near_their_centre(describe):
    pixels = noise((48, 60))
    centres, before = describe(pixels)
    pixels[20:22, 38:40] = (255, 0, 0)
    changed = np.abs(describe(pixels)[1] - before).max(axis=1) > 1e-5
    assert changed.any()
    assert np.abs(centres[changed] - (21, 39)).max() <= 6


def test_color_patches_ignore_brightness_but_not_hue():
    pixels = noise((32, 32))
    patches = dense_color_patches(pixels)[1]
    assert_allclose(dense_color_patches(pixels + 30)[1], patches, atol=1e-4)
    assert np.abs(dense_color_patches(pixels[..., ::-1].copy())[1] - patches).max() > 0.1


def test_faint_noise_is_not_amplified():
    assert np.linalg.norm(dense_color_patches(noise((32, 32)) // 100)[1], axis=1).max() < 0.3
    assert_allclose(dense_color_patches(np.full((32, 32, 3), 90, np.uint8))[1], 0, atol=1e-5)
