import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sksubrec.features import dense_sift


def plain_sift(gray, centre, patch_size, root, threshold):
    """Describe one patch straight from the definition."""
    cell = patch_size // 4
    down, right = np.gradient(gray)
    angle = np.arctan2(down, right)[..., None] * 4 / np.pi
    share = np.maximum(0, 1 - abs((angle - np.arange(8) + 4) % 8 - 4))
    bins = np.pad(np.hypot(down, right)[..., None] * share, [(cell,), (cell,), (0,)], mode="edge")
    offsets = np.arange(1 - cell, cell)
    tent = 1 - abs(offsets) / cell
    histogram = np.zeros((4, 4, 8))
    for i, j in np.ndindex(4, 4):
        dy, dx = (i - 1.5) * cell + offsets, (j - 1.5) * cell + offsets
        rows, columns = (centre[:, None] + [dy, dx] + cell).astype(int)
        pixels = bins[np.ix_(rows, columns)]
        window = np.exp(-(dy[:, None] ** 2 + dx**2) / (2 * (patch_size / 2) ** 2)).mean()
        histogram[i, j] = window * np.einsum("y,x,yxo->o", tent, tent, pixels)
    length = np.linalg.norm(histogram)
    if length == 0:
        return np.zeros(128)
    clipped = np.minimum(histogram.ravel() / length, 0.2)
    unit = np.sqrt(clipped / clipped.sum()) if root else clipped / np.linalg.norm(clipped)
    return unit * (min(1, length / cell**2 / threshold) if threshold else 1)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    slack=st.tuples(st.integers(0, 11), st.integers(0, 21)),
    step=st.integers(1, 13),
    patch_size=st.sampled_from([4, 8, 12, 16, 20, 40]),
    root=st.booleans(),
    threshold=st.sampled_from([0, 0.02, 5]),
    density=st.sampled_from([0.02, 1]),
    seed=st.integers(0, 99),
)
def test_descriptors_match_the_definition(slack, step, patch_size, root, threshold, density, seed):
    rng = np.random.default_rng(seed)
    shape = np.add(slack, patch_size)
    gray = rng.random(shape) * (rng.random(shape) < density)
    positions, descriptors = dense_sift(
        gray, step, patch_size, root=root, contrast_threshold=threshold
    )
    assert len(positions) == (slack[0] // step + 1) * (slack[1] // step + 1)
    for patch in {0, len(positions) - 1, *rng.integers(len(positions), size=3)}:
        expected = plain_sift(gray, positions[patch], patch_size, root, threshold)
        # Compare before the square root, which magnifies errors near zero.
        power = 2 if root else 1
        assert_allclose(descriptors[patch] ** power, expected**power, atol=3e-4)


def test_the_grid_is_centred_and_row_major():
    positions, descriptors = dense_sift(np.zeros((26, 30)), step=6, patch_size=16)
    assert positions.tolist() == [[row, column] for row in (10, 16) for column in (9, 15, 21)]
    assert positions.dtype == descriptors.dtype == np.float32


@pytest.mark.parametrize("orientation", range(8))
def test_a_ramp_fills_one_orientation(orientation):
    rows, columns = np.mgrid[:16, :16] / 50
    angle = orientation * np.pi / 4
    _, descriptors = dense_sift(np.cos(angle) * columns + np.sin(angle) * rows)
    assert np.linalg.norm(descriptors[0, orientation::8]) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("root", [False, True])
def test_weak_descriptors_shrink_in_proportion_to_their_contrast(root):
    noise = np.random.default_rng(0).random((16, 16))
    strong, weak, weaker, blank = (dense_sift(noise * s, root=root)[1] for s in (1, 0.01, 0.005, 0))
    assert np.linalg.norm(strong) == pytest.approx(1)
    assert_allclose(weak, strong * np.linalg.norm(weak), atol=1e-5)
    assert_allclose(weaker, weak / 2, atol=1e-6)
    assert weak.any()
    assert not blank.any()


@pytest.mark.parametrize("scale", [1e-44, 1e-30, 1e-21, 1e9])
@pytest.mark.parametrize("threshold", [0, 1e-44, 0.02, np.inf])
def test_extreme_contrast_gives_at_most_unit_length(scale, threshold):
    gray = np.random.default_rng(0).random((20, 20)) * scale
    _, descriptors = dense_sift(gray, contrast_threshold=threshold)
    assert np.linalg.norm(descriptors) < 1.01


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (15, 40), (40, 15)])
def test_an_image_smaller_than_a_patch_has_no_descriptors(shape):
    positions, descriptors = dense_sift(np.ones(shape))
    assert (positions.shape, descriptors.shape) == ((0, 2), (0, 128))


def test_uint8_runs_to_255():
    gray = np.random.default_rng(0).integers(3, size=(30, 30), dtype=np.uint8)
    assert_allclose(dense_sift(gray)[1], dense_sift(gray / 255)[1], atol=1e-5)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32])
def test_strided_and_read_only_images_give_the_same_descriptors(dtype):
    view = np.random.default_rng(0).integers(256, size=(60, 40)).astype(dtype)[::-2].T
    frozen = view.copy()
    frozen.flags.writeable = False
    assert_array_equal(dense_sift(view)[1], dense_sift(frozen)[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"gray": np.zeros((20, 20, 3))}, "shape"),
        ({"gray": np.zeros((20, 20), np.uint16)}, "uint16"),
        ({"gray": [[0, np.nan]]}, "NaN"),
        ({"gray": [[0, -np.inf]]}, "infinite"),
        ({"gray": [[0, 1e300]]}, "huge"),
        ({"step": 0}, "step"),
        ({"patch_size": 0}, "patch_size"),
        ({"patch_size": 18}, "multiple of 4"),
        ({"contrast_threshold": np.nan}, "contrast_threshold"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        dense_sift(**{"gray": np.zeros((20, 20))} | arguments)
