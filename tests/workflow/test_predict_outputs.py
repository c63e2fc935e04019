"""The table and the COCO files across runs, and the outputs of special images and classes."""

import json
import os
import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sksubrec import Sample
from sksubrec._core.step import get_decoding_options
from sksubrec.datasets import load_dataset
from sksubrec.workflow import _journal, predict


def read_json(path):
    return json.loads(Path(path).read_text())


def test_run_on_a_subset_keeps_earlier_rows_and_exports_them(
    model, photos, read_table, monkeypatch
):
    Path(photos[2]).write_bytes(b"")
    predict(model, photos[::-1], "expected", coco=True)
    predict(model, photos[::-1], "first")
    os.rename("first", "out")
    shutil.rmtree("out/masks")
    with monkeypatch.context() as patch:
        patch.chdir("new")
        tally = predict(model, "1.png", "../out", coco=True)
    assert (tally.n_photos, tally.n_failed) == (1, 0)
    expected_rows = read_table("expected")
    expected_rows[2]["path"] = "1.png"
    assert read_table("out") == expected_rows
    assert read_json("out/coco.json") == read_json("expected/coco.json")


def test_run_on_other_images_lists_those_of_an_interrupted_run(
    model, photos, read_table, monkeypatch
):
    def add_or_interrupt(journal, rendered):
        if rendered.entry["photo"] == "2.png":
            raise KeyboardInterrupt
        add(journal, rendered)

    add = _journal.Journal.add
    with monkeypatch.context() as patch:
        patch.setattr(_journal.Journal, "add", add_or_interrupt)
        with pytest.raises(KeyboardInterrupt):
            predict(model, photos[1:], "out")
    predict(model, photos[0], "out")
    assert [row["path"] for row in read_table("out")] == [photos[1], photos[0]]


def test_image_ids_are_independent_of_other_images(model, photos, read_coco_ids):
    predict(model, "new", "all", coco=True)
    expected_ids = read_coco_ids("all/coco.json")
    assert len(set(expected_ids.values())) == 4
    Path(photos[1]).write_bytes(b"")
    predict(model, photos[:0:-1], "out", coco=True)
    assert read_coco_ids("out/coco.json") == {key: expected_ids[key] for key in ("2.png", "3.png")}


def test_unreadable_image_costs_only_its_own_objects_in_cocoeval(model, photos, read_coco_ids):
    predict(model, "new", "all", coco=True)
    reference = read_json("all/coco.json")
    image_ids = {image["id"]: 90 - 7 * index for index, image in enumerate(reference["images"])}
    for image in reference["images"]:
        image.update(id=image_ids[image["id"]], file_name=Path(image["file_name"]).name)
    for category in reference["categories"]:
        category["id"] = 50 - category["id"]
    for each in reference["annotations"]:
        each.update(image_id=image_ids[each["image_id"]], category_id=50 - each["category_id"])
    Path("reference.json").write_text(json.dumps(reference))
    Path(photos[0]).write_bytes(b"")
    predict(model, "new", "out", coco_reference="reference.json", coco_results=True)
    # A later run keeps the reference's ids, and updates the results.
    predict(model, photos[3], "out")
    assert read_coco_ids("out/coco.json") == {"1.png": 83, "2.png": 76, "3.png": 69}

    ground_truth = COCO("reference.json")
    for iou_type in ("segm", "bbox"):
        evaluation = COCOeval(ground_truth, ground_truth.loadRes("out/coco_results.json"), iou_type)
        evaluation.params.imgIds = [83, 76, 69]
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        assert evaluation.stats[0] == pytest.approx(1)


def test_reference_mismatch_raises_before_any_output(model, photos):
    categories = [{"id": index, "name": name} for index, name in enumerate(model.classes_)]
    content = {"images": [{"id": 1, "file_name": "0.png"}], "categories": categories}
    Path("reference.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match=r"1\.png matches no file_name"):
        predict(model, "new", "out", coco_reference="reference.json")
    assert not Path("out").exists()


def test_outlier_is_unknown_and_not_exported_as_an_empty_image(
    model, photos, read_table, read_coco_ids
):
    Image.new("RGB", (72, 64), "gray").save(photos[0])
    assert predict(model, photos[:2], "out", coco=True, labelme=True).n_unknown == 1
    row = read_table("out")[0]
    assert (row["status"], row["mask"]) == ("unknown", "")
    assert float(row["score"]) < 0.1
    assert list(read_coco_ids("out/coco.json")) == ["1.png"]
    assert not Path("out/labelme/0.json").exists()
    assert predict(model, photos[0], "forced", reject_unknown=False).n_unknown == 0


def test_class_without_masks_keeps_its_label_and_has_no_mask(
    make_model, scenes, photos, read_table
):
    background = scenes.y_test[0]
    X = [
        Sample(sample.image, sample.mask & (label != background))
        for sample, label in zip(scenes.X, scenes.y, strict=True)
    ]
    model = make_model("whole image").fit(X, scenes.y)
    predict(model, "new", "out", cutouts=True, coco=True, labelme=True, reject_unknown=False)
    rows, labels = read_table("out"), model.predict(photos).tolist()
    assert background in labels
    assert [(row["label"], row["status"]) for row in rows] == [(label, "ok") for label in labels]
    assert [bool(row["mask"]) for row in rows] == [label != background for label in labels]
    mask_count = len(labels) - labels.count(background)
    assert len(os.listdir("out/masks")) == len(os.listdir("out/cutouts")) == mask_count
    assert len(read_json("out/coco.json")["annotations"]) == mask_count
    dataset = load_dataset("out/labelme")
    assert dataset.target.tolist() == labels
    retrained = make_model("whole image").fit(dataset.data, dataset.target)
    predict(retrained, "new", "again", reject_unknown=False)
    assert [row["mask"] for row in read_table("again")] == [row["mask"] for row in rows]


def test_cutout_keeps_the_color_profile(model, photos):
    profile = bytes(imagecodecs.cms_profile("adobergb"))
    with Image.open(photos[0]) as image:
        image.save("new/wide.png", icc_profile=profile)
    predict(model, "new/wide.png", "out", cutouts=True, reject_unknown=False)
    with Image.open("out/cutouts/wide.png") as cutout:
        assert cutout.info["icc_profile"] == profile


def test_16_bit_exports_use_and_preserve_the_intensity_scale(make_model, scenes, photos):
    X = [sample.image.astype(np.uint16) * 16 for sample in scenes.X[:6]]
    model = make_model("whole image").fit(X, scenes.y[:6])
    paths = [f"new/{index}.tif" for index in range(2)]
    # On its own, the second image would be read as 10-bit.
    for path, pixels in zip(paths, (X[0], X[1] // 4), strict=True):
        tifffile.imwrite(path, pixels, photometric="rgb")
    predict(model, paths, "out", cutouts=True, labelme=True, reject_unknown=False)
    expected = np.rint(X[1] // 4 * (255 / 4095))
    for path in ("out/cutouts/1.png", "out/labelme/1.tif"):
        with Image.open(path) as image:
            assert_array_equal(image.convert("RGB"), expected)
    encoder = make_model()["encode"].fit(load_dataset("out/labelme").data)
    assert get_decoding_options([encoder]).white_level == 4095


def test_image_that_crashes_local_workers_gets_an_error_row(
    model, add_crashing_step, photos, read_table
):
    predict(model, photos, "expected")
    predict(add_crashing_step(model, "3.png"), photos, "out", n_jobs=2)
    rows, expected_rows = read_table("out"), read_table("expected")
    assert rows.pop()["status"].startswith("error: A worker process crashed repeatedly on new/3")
    assert rows == expected_rows[:3]


@pytest.mark.parametrize(
    "mask_pattern", ["data/images/{}_mask.png", "data/images/{}_masks.tif", "data/masks/{}.png"]
)
def test_masks_in_a_directory_are_skipped_unless_listed(
    model, scenes, photos, read_table, mask_pattern
):
    os.renames("new", "data/images")
    mask_paths = [mask_pattern.format(index) for index in range(len(photos))]
    for path, sample in zip(mask_paths, scenes.X_test, strict=False):
        Path(path).parent.mkdir(exist_ok=True)
        Image.fromarray(sample.mask).save(path)
    tally = predict(model, ["data", mask_paths[0]], "out")
    assert (tally.n_photos, tally.n_skipped) == (5, 3)
    image_paths = [f"data/images/{index}.png" for index in range(len(photos))]
    assert [row["path"] for row in read_table("out")] == [*image_paths, mask_paths[0]]


def test_image_with_the_name_of_a_mask_is_predicted(model, scenes, photos):
    Image.fromarray(scenes.X[0].image).save("new/0_label.png")
    tally = predict(model, "new", "out")
    assert (tally.n_photos, tally.n_skipped) == (len(photos) + 1, 0)
