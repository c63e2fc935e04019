"""One intensity scale per model."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from sksubrec import Sample, SegmentProposer, SPMEncoder, SubcategoryEncoder
from sksubrec._core import step
from sksubrec._core.images import FORMAT_1_OPTIONS, read_photo
from sksubrec._core.step import get_decoding_options
from sksubrec.segmentation import propose_segments

GRADIENT = np.linspace(0, 1, 48 * 48).reshape(48, 48)


def make_gradient(peak, dtype=np.uint16):
    return (GRADIENT * peak).astype(dtype)


def convert_to_12_bits(pixels):
    return np.rint(pixels * (4095 / 255)).astype(np.uint16)


def read_after_fit(training_images, image):
    options = get_decoding_options([SegmentProposer().fit(training_images)])
    return read_photo(image, options=options).pixels[..., 0]


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32])
def test_images_share_one_white_level(dtype):
    images = [make_gradient(peak, dtype) for peak in (1000, 4000)]
    assert [read_after_fit(images, image).max() for image in images] == [62, 249]


def test_read_photo_has_fixed_scale_for_16_bit_images():
    assert [read_photo(make_gradient(peak)).pixels.max() for peak in (4000, 16000)] == [16, 62]


@pytest.mark.parametrize(
    ("peak", "dtype", "hot_value"),
    [(1023, np.uint16, 65535), (1023, np.float32, 1e9), (1, np.float32, 50)],
)
def test_hot_pixels_do_not_change_white_level(peak, dtype, hot_value):
    image = make_gradient(peak, dtype)
    image[-1], image[0, :3] = peak, hot_value
    assert_allclose(read_after_fit([image], image)[1:-1], 255 * GRADIENT[1:-1], atol=1)


@pytest.mark.parametrize(("peak", "dtype"), [(300, np.uint16), (0.01, float), (2**20, np.uint32)])
def test_dim_and_32_bit_datasets_use_the_8_bit_range(peak, dtype):
    image = make_gradient(peak, dtype)
    assert 64 <= read_after_fit([image], image).max() <= 255


def test_8_bit_and_normalized_images_keep_their_scale_among_12_bit_ones():
    pixels = make_gradient(255, np.uint8)
    images = [pixels, pixels / 255, convert_to_12_bits(pixels)]
    for image in images:
        assert_array_equal(read_after_fit(images, image), pixels)


def test_image_far_above_white_level_keeps_its_contrast():
    with pytest.warns(UserWarning, match="white_level=1023"):
        pixels = read_after_fit([make_gradient(1000)], make_gradient(16000))
    assert_allclose(pixels, 255 * GRADIENT, atol=2)


def test_highlights_above_white_level_are_clipped():
    image = make_gradient(1023)
    image[-2:] = 60000
    pixels = read_after_fit([make_gradient(1000)], image)
    assert_allclose(pixels[:-2], 255 * GRADIENT[:-2], atol=1)


@pytest.mark.parametrize(("unit", "dtype"), [(1, np.uint16), (1 / 65535, np.float32)])
def test_one_bright_training_image_does_not_darken_the_others(unit, dtype):
    images = [make_gradient(peak * unit, dtype) for peak in (900, 60000, 1000, 800)]
    assert read_after_fit(images, images[2]).max() == 62


def test_bright_class_shares_the_white_level():
    images = [make_gradient(peak) for peak in (4000, 60000) * 3]
    assert [read_after_fit(images, image).max() for image in images[:2]] == [16, 233]


def test_model_of_8_bit_images_reads_headers_only_and_scales_per_image(tmp_path, monkeypatch):
    Image.fromarray(make_gradient(255, np.uint8)).save(tmp_path / "a.png")
    monkeypatch.setattr(step, "decode", None)
    assert read_after_fit([tmp_path / "a.png"], make_gradient(4095)).max() == 255


def test_format_1_step_scales_per_image_and_gains_no_attribute():
    proposer = SegmentProposer().fit([make_gradient(4000)])
    del proposer._decoding
    loaded = pickle.loads(pickle.dumps(proposer))
    assert get_decoding_options([loaded]) == FORMAT_1_OPTIONS
    assert loaded.transform([make_gradient(1023)])[0].read().pixels.max() == 255
    assert vars(loaded).keys() == vars(proposer).keys()


def test_proposals_without_model_are_equal_at_8_and_12_bits(scenes):
    pixels = scenes.X[0].image
    expected, actual = (
        propose_segments(i, 5, max_side=64) for i in (pixels, convert_to_12_bits(pixels))
    )
    assert_array_equal(actual.to_masks(), expected.to_masks())


def test_12_bit_files_give_the_8_bit_model(make_model, scenes, outcome, tmp_path):
    samples = [Sample(each.image[..., 1], each.mask) for each in scenes.X[:4]]
    files = [Sample(tmp_path / f"{i}.png", each.mask) for i, each in enumerate(samples)]
    for sample, file in zip(samples, files, strict=True):
        Image.fromarray(convert_to_12_bits(sample.image)).save(file.image)
    expected, actual = (outcome(make_model().fit(X, scenes.y[:4]), X) for X in (samples, files))
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("kind", ["default", "whole image"])
def test_model_learns_classes_that_differ_in_brightness_only(make_model, scenes, kind):
    y = [1000, 4000] * 5
    X = [
        Sample((scenes.X[i // 2].image * (peak / 255)).astype(np.uint16), scenes.X[i // 2].mask)
        for i, peak in enumerate(y)
    ]
    model = pickle.loads(pickle.dumps(make_model(kind).fit(X[:6], y[:6])))
    assert [model.predict([sample])[0] for sample in X[6:]] == y[6:]
    assert model[:-1].transform(X[6:7])[0].read().pixels.max() <= 63


@pytest.mark.parametrize(
    ("estimator", "get_result"),
    [
        (SegmentProposer(max_side=48), lambda record: record.proposals.appearance),
        (
            SPMEncoder(8, max_side=48, random_state=0),
            lambda record: record.encoding.pool_photo()[-1],
        ),
        (SubcategoryEncoder(n_atoms=8, max_side=48, random_state=0), lambda posteriors: posteriors),
    ],
    ids=["proposer", "encoder", "subcategories"],
)
def test_white_level_is_part_of_cache_keys(scenes, tmp_path, estimator, get_result):
    images = [each.image * np.uint16(4) for each in scenes.X[:2]]
    estimator.set_params(memory=tmp_path).fit(images)
    assert get_decoding_options([estimator]).white_level == 1023
    first = get_result(estimator.transform(images[:1])[0])
    estimator._decoding = {**estimator._decoding, "white_level": 4095}
    assert not np.array_equal(get_result(estimator.transform(images[:1])[0]), first)
