"""Splits, mask directories and sidecar masks are never classes or images."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sksubrec.datasets import load_dataset, load_folder, save_labelme


def list_samples(dataset, root):
    """Return the label, the image and the mask of each sample, with paths relative to `root`."""
    return {
        (label, *(path and Path(path).relative_to(root).as_posix() for path in (s.image, s.mask)))
        for label, s in zip(dataset.target, dataset.data, strict=True)
    }


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{label}/{n}.tif", "{label}/{n}_masks.tif"),
        ("{label}/{n}.tif", "{label}/{n}_cp_masks.png"),
        ("{label}/{n}.jpg", "{label}/{n}-Mask.jpg"),
        ("{label}/{n}_img.png", "{label}/{n}_label.png"),
        ("{label}/img_{n}.png", "{label}/mask_{n}.png"),
        ("{label}/{n}.jpg", "{label}/{n}.png"),
        ("{label}/{n}.jpg", "{label}/{n}mask.png"),
        ("{label}/{n}.jpg", "{label}/{n}_mask_1.png"),
        ("{label}/{n}/image.png", "{label}/{n}/mask.png"),
        ("{label}/{n}.png", "{label}/{n}_nuclei.png"),
        ("{label}/{n}.png", "{label}/maps/{n}-map.png"),
        ("{label}/{n}.jpg", "{label}/masks/{n}.png"),
        ("{label}/{n}.jpg", "masks/{label}/{n}_mask.png"),
        ("{label}/{n}.jpg", "{label}_masks/{n}.png"),
        ("{label}/images/{n}.jpg", "{label}/GT/{n}.png"),
        ("images/{label}/{n}.jpg", "masks/{label}/{n}.jpg"),
        ("PNGImages/{label}/{n}.png", "PedMasks/{label}/{n}_mask.png"),
        ("Bilder/{label}/{n}.jpg", "Umrisse/{label}/{n}.png"),
        ("{split}/images/{label}/0.jpg", "{split}/labels/{label}/0.png"),
        ("imgs/{split}/{label}/0.jpg", "annotations/{split}/{label}/0.png"),
        ("{split}_images/{label}/0.jpg", "{split}_masks/{label}/0.png"),
        ("{split}/{label}/0.jpg", "{split}annot/{label}/0.png"),
    ],
)
def test_masks_are_paired_in_any_usual_layout(tmp_path, write_files, image, mask):
    expected = set()
    for label in ("cat", "dog"):
        for n, split in enumerate(("train", "val")):
            names = [each.format(label=label, n=n, split=split) for each in (image, mask)]
            write_files(names[0], "@" + names[1])
            expected.add((label, *names))
    dataset = load_dataset(tmp_path)
    assert list_samples(dataset, tmp_path) == expected
    assert dataset.unused == {}


@pytest.mark.parametrize(
    "splits",
    [
        ("train", "valid", "test"),
        ("Training", "TESTING"),
        ("train2017", "val2017"),
        ("training_set", "test_set"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("data/train", "data/Validation"),
        ("train",),
    ],
)
def test_splits_are_merged_and_never_classes(tmp_path, write_files, splits):
    write_files(*(f"nested/{split}/{label}/1.jpg" for split in splits for label in ("cat", "dog")))
    dataset = load_folder(tmp_path / "nested")
    assert dataset.target.tolist() == ["cat"] * len(splits) + ["dog"] * len(splits)
    write_files(*(f"flat/{split}/1.jpg" for split in splits))
    with pytest.raises(ValueError, match="is a split or a directory of images, not a class"):
        load_folder(tmp_path / "flat")


@pytest.mark.parametrize(
    "directories",
    [
        ("car", "train"),
        ("car/sedan", "train/steam"),
        ("mask", "no_mask"),
        ("with_mask", "without_mask"),
        ("invalid", "valid"),
        ("control", "test1", "test2"),
        ("bottles", "labels"),
        ("sorted", "unsorted"),
        ("batch1", "batch2"),
        ("batch1/images", "batch2/images"),
        ("cat/day1", "dog/day1"),
        ("class1/cat", "class2/cat"),
        ("drawings/2020", "photos/2020"),
    ],
)
@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_class_names_alone_are_not_rejected(tmp_path, write_files, directories, suffix):
    write_files(*(f"{directory}/{n}.{suffix}" for directory in directories for n in (1, 2)))
    dataset = load_dataset(tmp_path)
    assert dataset.target.tolist() == [each.split("/")[0] for each in directories for _ in (1, 2)]


def test_numbered_splits_are_merged(tmp_path, write_files):
    write_files("train1/cat/1.jpg", "train2/cat/1.jpg", "train2/dog/1.jpg")
    assert load_dataset(tmp_path).target.tolist() == ["cat", "cat", "dog"]


def test_classes_of_binary_images_are_not_masks(tmp_path, write_files):
    write_files("@circle/1.png", "@square/1.png")
    assert load_dataset(tmp_path).target.tolist() == ["circle", "square"]


def test_color_graphics_are_images(tmp_path, write_files):
    graphic = np.full((12, 16, 3), (30, 90, 30), np.uint8)
    graphic[3:9, 4:12] = 255, 0, 0
    _, logo = write_files("cat/1.jpg", "logo/1.png")
    Image.fromarray(graphic).save(logo)
    assert load_dataset(tmp_path).target.tolist() == ["cat", "logo"]
    write_files("@logo_masks/1.png")
    assert list_samples(load_dataset(tmp_path), tmp_path) == {
        ("cat", "cat/1.jpg", None),
        ("logo", "logo/1.png", "logo_masks/1.png"),
    }


@pytest.mark.parametrize(
    ("parent", "name"),
    [
        ("", "todo"),
        ("", "_To sort"),
        ("", "unlabelled_images"),
        ("labeled", "unlabeled"),
        ("train", "unsorted"),
        ("train", "test/unlabeled"),
    ],
)
def test_unlabeled_directory_is_not_a_class(tmp_path, write_files, parent, name):
    write_files(*(str(Path(parent, label, "1.jpg")) for label in ("cat", "dog")))
    (unlabeled,) = write_files(f"{name}/2.jpg")
    with pytest.warns(UserWarning, match="without an annotation"):
        dataset = load_dataset(tmp_path)
    assert dataset.target.tolist() == ["cat", "dog"]
    assert dataset.unused == {"images without an annotation": [str(unlabeled)]}


def test_image_names_alone_are_not_masks(tmp_path, write_files):
    paths = write_files("a/face_mask.png", "a/x.tif", "a/x_GFP.tif", "b/y.jpg", "b/y.png")
    paths += write_files("mask/z.jpg", "mask/z_mask.jpg")
    assert [sample.image for sample in load_dataset(tmp_path).data] == list(map(str, paths))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["data/1.jpg", "@labels/1.png"], "'data' is a split or a directory of images"),
        (["images/a1.jpg", "@masks/b1.png"], "'images' is a split or a directory of images"),
        (["train/a/1.jpg", "train/b/1.jpg", "test/1.jpg"], "'test' is a split"),
        (["train/a/1.jpg", "train/b/1.jpg", "extra/1.jpg"], "extra beside it has no class"),
        (["batch1/a/1.jpg", "batch1/b/1.jpg", "batch2/a/1.jpg"], "train1, train2.*class1, class2"),
        (["Set_A/a/1.jpg", "Set_B/a/1.jpg"], "either level may be the classes"),
        (["run_01/a/1.jpg", "run_02/a/1.jpg"], "either level may be the classes"),
        (["todo/1.jpg"], "has only unlabeled images"),
        (["a/1.jpg", "@a/1_mask.png", "@a/1_mask_1.png", "b/1.jpg"], "has two masks"),
        (["a/1.jpg", "b/1.jpg", "@masks/1.png"], r"masks.1\.png has no image"),
        (["a/1.jpg", "b/2.jpg", "@masks/3.png"], r"masks.3\.png has no image"),
        (["a/1.jpg", "b/2.jpg", "masks/a/3.png"], r"3\.png looks like a mask"),
        (["a/1.jpg", "@a/1_mask.png", "b/1.jpg", "@b/2_mask.png"], r"2_mask\.png has no image"),
        (["a/1_phase.tif", "@a/1_masks.tif", "b/2_phase.tif"], r"1_masks\.tif has no image"),
        (["a/1.tif", "@a/1_masks.tif", "@a/1_cp_masks.png", "b/1.tif"], "has two masks"),
    ],
)
def test_ambiguous_layout_raises(tmp_path, write_files, names, message):
    write_files(*names)
    with pytest.raises(ValueError, match=message):
        load_dataset(tmp_path)


def test_cellpose_side_files_are_not_images(tmp_path, write_files):
    side_files = write_files("a/1_cp_output.png", "a/1_flows.tif")
    write_files("a/1.tif", "@a/1_cp_masks.png", "b/1.tif")
    dataset = load_dataset(tmp_path)
    assert len(dataset.data) == 2
    assert dataset.unused == {"Cellpose side files": list(map(str, side_files))}


@pytest.mark.parametrize(
    "name", ["a/previews/1.jpg", "@a/contours/1.png", "@a/images/1_edges.png", "a/images/1_viz.png"]
)
def test_renderings_are_neither_images_nor_masks(tmp_path, write_files, name):
    write_files("a/images/1.jpg", "b/images/1.jpg", name)
    with pytest.warns(UserWarning, match="renderings"):
        samples = list_samples(load_dataset(tmp_path), tmp_path)
    assert samples == {("a", "a/images/1.jpg", None), ("b", "b/images/1.jpg", None)}


def test_masks_option_may_be_beside_the_images_directory(tmp_path, write_files):
    write_files("images/a/1.jpg", "images/b/1.jpg", "@truth/a/1_mask.png")
    samples = list_samples(load_dataset(tmp_path, tmp_path / "truth"), tmp_path)
    assert samples == {("a", "images/a/1.jpg", "truth/a/1_mask.png"), ("b", "images/b/1.jpg", None)}


@pytest.mark.parametrize(("mask_values", "area"), [("nonzero", 32), ([2], 16)])
@pytest.mark.parametrize("load", [load_dataset, load_folder])
def test_mask_values_select_labels(tmp_path, write_files, load, mask_values, area):
    write_files("a/1.jpg")
    labels = np.zeros((12, 16), np.uint8)
    labels[3], labels[6] = 1, 2
    Image.fromarray(labels).save(tmp_path / "a/1_label.png")
    assert np.asarray(load(tmp_path, mask_values=mask_values).data[0].mask).sum() == area


@pytest.mark.parametrize("is_annotated", [False, True])
def test_mask_values_without_mask_files_raises(tmp_path, write_files, is_annotated):
    (image,) = write_files("a/1.jpg")
    if is_annotated:
        save_labelme(image.with_suffix(".json"), image, {"a": np.ones((12, 16), bool)})
    with pytest.raises(ValueError, match=r"mask_values.*has no mask files"):
        load_dataset(tmp_path, mask_values="nonzero")
