"""The search for near-duplicates."""

import io
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw

from sksubrec import Sample, workflow
from sksubrec._core.images import read_photo
from sksubrec.datasets._classes import labelled_bunch
from sksubrec.workflow import _duplicates
from sksubrec.workflow._duplicates import cluster_duplicates, merge_partitions
from sksubrec.workflow._signatures import compute_signature


def cluster_images(images, labels=None):
    signatures = np.array([compute_signature(np.asarray(each.convert("RGB"))) for each in images])
    indices = np.arange(len(images))
    return cluster_duplicates(indices, signatures, indices if labels is None else labels)[0]


def compress_image(image):
    image.save(buffer := io.BytesIO(), "JPEG", quality=60)
    return Image.open(buffer)


def make_texture(rng):
    return Image.fromarray(rng.integers(256, size=(24, 24), dtype=np.uint8)).resize((96, 96))


def draw_part(rng, jitter=1.0, color="gray"):
    image = Image.new("RGB", (384, 384), "white")
    center, radius = rng.normal(192, 8 * jitter, 2), rng.normal(110, 4 * jitter)
    ImageDraw.Draw(image).circle(tuple(center), radius, fill=color)
    pixels = np.asarray(image.reduce(4)) * 0.9 + rng.normal(0, 0.5, (96, 96, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


TRANSFORMS = {
    "resize": lambda image: image.resize((58, 51)),
    "compress": compress_image,
    "gray": lambda image: image.convert("L"),
    "gamma": lambda image: image.point(lambda value: 255 * (value / 255) ** 0.6),
    "exposure": lambda image: image.point(lambda value: value * 0.3),
    "crop": lambda image: image.crop((4, 1, 70, 60)),
    **{each.name: lambda image, each=each: image.transpose(each) for each in Image.Transpose},
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_copies_join_their_originals_and_nothing_else(scenes, name):
    originals = [Image.fromarray(sample.image) for sample in scenes.X]
    cluster_ids = cluster_images([*originals, *map(TRANSFORMS[name], originals)])
    assert_array_equal(cluster_ids, np.tile(np.arange(len(originals)), 2))


def test_constant_images_and_other_hues_are_distinct():
    rng = np.random.default_rng(0)
    images = [Image.new("RGB", (40, 30), color) for color in ("black", "white", "gray")]
    images += [draw_part(rng, 0, color) for color in ("red", "green", "blue")]
    assert len(set(cluster_images(images))) == 6


def test_parts_before_a_fixed_camera_stay_distinct_from_each_other_but_not_from_copies():
    rng = np.random.default_rng(0)
    parts = [draw_part(rng) for _ in range(12)]
    cluster_ids = cluster_images([*parts, parts[0].resize((80, 80))], [0] * 13)
    assert cluster_ids.tolist() == [*range(12), 0]


def test_different_objects_on_one_textured_background_stay_distinct():
    rng = np.random.default_rng(0)
    images = [make_texture(np.random.default_rng(1)) for _ in range(8)]
    for image in images:
        image.paste(make_texture(rng).crop((0, 0, 20, 20)), (38, 38))
    assert len(set(cluster_images(images, [0] * 8))) == 8


def test_crops_of_the_only_image_of_a_class_stay_together():
    texture = make_texture(np.random.default_rng(0))
    crops = [texture.crop((offset, 0, 90 + offset, 96 - offset)) for offset in range(6)]
    assert len(set(cluster_images(crops, [0] * 6))) == 1


def make_uniform_dataset(count_per_class, seed=0):
    rng, labels = np.random.default_rng(seed), ["red", "blue"] * count_per_class
    return labelled_bunch([Sample(np.asarray(draw_part(rng, 0, each))) for each in labels], labels)


@pytest.mark.parametrize("count_per_class", [2, 10])
def test_uniform_classes_are_cross_validated(make_model, count_per_class):
    dataset = make_uniform_dataset(count_per_class)
    result = workflow.cross_evaluate(dataset, make_model("whole image"), n_folds=2)
    assert len(set(result.answers.groups)) == 2 * count_per_class
    assert "count as distinct objects before a fixed camera" in str(result)


def test_uniform_classes_keep_their_groups(make_model):
    dataset, groups = make_uniform_dataset(4), np.arange(8) // 4
    result = workflow.cross_evaluate(dataset, make_model("whole image"), groups=groups)
    assert_array_equal(result.answers.groups == result.answers.groups[0], groups == 0)


def test_saved_model_is_tested_on_new_images_of_uniform_classes(make_model):
    with pytest.warns(UserWarning, match="near-duplicates"):
        model = workflow.train(make_uniform_dataset(10), make_model("whole image"))
    result = workflow.evaluate(model, make_uniform_dataset(3, seed=1))
    assert result.protocol == "A saved model on new photos"
    assert {case.true_label for case in result.cases} == {"red", "blue"}


def test_class_of_resized_copies_raises_with_the_option_that_separates_them(scenes, make_model):
    original = Image.fromarray(scenes.X[2].image)
    X = [Sample(np.asarray(original.resize((side, side)))) for side in range(80, 90)]
    dataset = labelled_bunch([*X, *scenes.X[:2]], ["good"] * 10 + ["bad"] * 2)
    with pytest.raises(ValueError, match=r"10 images, such as X\[0\].*--no-near-duplicates"):
        workflow.cross_evaluate(dataset, make_model("whole image"))
    result = workflow.cross_evaluate(
        dataset, make_model("whole image"), n_folds=2, near_duplicates=False
    )
    assert len(set(result.answers.groups)) == 12


def test_trees_find_copies_with_a_linear_number_of_verifications(monkeypatch):
    for name, value in {"_MAX_EXHAUSTIVE_COUNT": 0, "_LEAF_SIZE": 64, "_PAIR_BUDGET": 0}.items():
        monkeypatch.setattr(_duplicates, name, value)
    pair_counts, verify_pairs = [], _duplicates.verify_pairs

    def count_pairs(signatures, pairs, **options):
        pair_counts.append(len(pairs))
        return verify_pairs(signatures, pairs, **options)

    monkeypatch.setattr(_duplicates, "verify_pairs", count_pairs)
    rng = np.random.default_rng(0)
    originals = [make_texture(rng) for _ in range(150)]
    copies = [compress_image(image.rotate(90)) for image in originals]
    blanks = [Image.new("L", (8, 8))] * 100
    cluster_ids = cluster_images([*originals, *copies, *copies[:1] * 300, *blanks])
    assert cluster_ids[:600].tolist() == [*range(150), *range(150), *[0] * 300]
    assert sum(pair_counts) < 3 * len(cluster_ids)


def test_merged_partitions_are_transitive():
    assert merge_partitions([0, 0, 1, 1, 2], list("abbcd")).tolist() == [0, 0, 0, 0, 1]


def test_exposures_of_one_magnetic_tile_form_one_cluster(data_dir):
    paths = sorted(data_dir.glob("magnetic-tiles/*/images/Fray/*.jpg"))
    if not paths:
        pytest.skip("SKSUBREC_DATA has no magnetic-tiles")
    cluster_ids = cluster_images([Image.fromarray(read_photo(path).pixels) for path in paths])
    numbers = [int(path.stem.rpartition("_")[2]) for path in paths]
    for first, second in combinations(range(len(paths)), 2):
        is_same_tile = abs(numbers[first] - numbers[second]) < 600
        assert (cluster_ids[first] == cluster_ids[second]) == is_same_tile
