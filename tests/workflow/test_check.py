import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sksubrec import workflow
from sksubrec.datasets import load_dataset, save_labelme


def test_a_sound_set_is_counted_and_shown(training, tmp_path, read_page):
    checked = workflow.check(training.photos, training.masks)
    assert checked.classes == dict.fromkeys(["fish", "heart", "star"], (6, 6))
    assert checked.errors == checked.warnings == []
    checked.save_sheet(tmp_path / "sheet.html", per_class=2)
    assert len(read_page(tmp_path / "sheet.html").sources) == 6


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_every_fault_is_listed_in_one_run(training, tmp_path, read_page, n_jobs):
    photos, masks = (shutil.copytree(training[k], tmp_path / k) for k in ("photos", "masks"))
    fish = sorted((photos / "fish").iterdir())
    mask_of = [masks / "fish" / path.name for path in fish]
    fish[0].write_bytes(fish[0].read_bytes()[:3000])
    Image.new("L", (5, 5)).save(mask_of[1])
    Image.new("L", (72, 64)).save(mask_of[2])
    Image.fromarray(~np.pad(np.ones((10, 10), bool), [(27, 27), (31, 31)])).save(mask_of[3])
    shutil.copy(mask_of[4], mask_of[4].with_suffix(".bmp"))
    shutil.copy(mask_of[5], masks / "fish" / "orphan.png")
    shutil.copy(fish[5], photos / "stray.png")
    (photos / "Star").mkdir()
    with Image.open(fish[5]) as photo:
        photo.save(photos / "Star" / "copy.bmp")

    checked = workflow.check(photos, masks, n_jobs=n_jobs)
    errors = [
        "stray.png is in no class",
        "two masks",
        "orphan.png has no image",
        "truncated",
        "5 x 5",
        "inverted",
    ]
    warnings = ["is empty", "different labels", "One photo", "'Star' and 'star'"]
    for found, expected in ((checked.errors, errors), (checked.warnings, warnings)):
        assert [words for words in expected for each in found if words in each] == expected
        assert len(found) == len(expected)
    assert checked.classes["fish"] == (3, 2)
    assert not {sample.image for sample in checked.usable.data} & set(
        map(str, [*fish[:2], fish[3]])
    )

    checked.save_sheet(tmp_path / "sheet.html", per_class=2)
    text = read_page(tmp_path / "sheet.html").text
    assert all(message in text for message in checked.errors + checked.warnings)
    assert text.count("see the warning") == 1


def test_broken_annotations_and_photos_without_one_are_listed(testing, tmp_path):
    for index, sample in enumerate(testing.dataset.data[:3]):
        photo = Path(shutil.copy(sample.image, tmp_path / f"{index}.png"))
        save_labelme(photo.with_suffix(".json"), photo, {"fish": sample.mask})
    (tmp_path / "2.json").write_text("{")
    checked = workflow.check(tmp_path)
    assert "2.json is not valid JSON" in checked.errors[0]
    assert "one class only" in checked.errors[1]
    assert checked.warnings[0].endswith(f"(1): {tmp_path / '2.png'}")


@pytest.mark.parametrize("annotation_format", ["COCO", "mask files"])
def test_ignored_orientation_is_an_error_for_every_oriented_image(
    scenes, make_model, tmp_path, annotation_format
):
    images, annotations = [], []
    for index, orientation in enumerate([3, 2, 6, 8, 1, 1]):
        width, exif = 64 if orientation == 8 else 72, Image.Exif()
        exif[0x0112] = orientation
        name = f"{'ab'[index % 2]}/{index}.png"
        for directory in ("images", "masks"):
            (tmp_path / directory / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(scenes.X[index].image[:, :width]).save(
            tmp_path / "images" / name, exif=exif
        )
        Image.fromarray(scenes.X[index].mask[:, :width]).save(tmp_path / "masks" / name)
        images.append({"id": index, "file_name": name, "width": width, "height": 64})
        polygon = [10, 10, 40, 10, 40, 30]
        annotations.append({"image_id": index, "category_id": index % 2, "segmentation": [polygon]})
    arguments = [tmp_path / "images", tmp_path / "masks"]
    if annotation_format == "COCO":
        categories = [{"id": 0, "name": "a"}, {"id": 1, "name": "b"}]
        content = {"images": images, "annotations": annotations, "categories": categories}
        arguments = [tmp_path / "images" / "coco.json"]
        arguments[0].write_text(json.dumps(content))

    checked = workflow.check(*arguments)
    assert [Path(sample.image).stem for sample in checked.usable.data] == ["4", "5"]
    assert len(checked.errors) == 4
    with pytest.raises(ValueError, match=r"affects 3 other images: .*0\.png"):
        workflow.train(load_dataset(*arguments), make_model())


def test_class_with_only_empty_masks_gives_no_warning(scenes, write_folders, tmp_path):
    data = write_folders(tmp_path, scenes.X[:4], ["good", "good", "bad", "bad"])
    for path in (data.masks / "good").iterdir():
        Image.new("L", (72, 64)).save(path)
    checked = workflow.check(data.photos, data.masks)
    assert checked.errors == checked.warnings == []


def test_majority_of_inverted_masks_is_an_error_unless_values_are_given(
    scenes, write_folders, tmp_path
):
    data = write_folders(tmp_path, scenes.X[:4], ["a", "a", "b", "b"])
    inverted = np.ones((64, 72), bool)
    # The object touches the border, so no single mask is conclusive.
    inverted[20:, 15:55] = False
    for path in sorted(data.masks.rglob("*.png"))[:3]:
        Image.fromarray(inverted).save(path)
    checked = workflow.check(data.photos, data.masks)
    assert sum("--mask-values 0" in error for error in checked.errors) == 3
    assert workflow.check(data.photos, data.masks, mask_values="nonzero").errors == []


def test_unused_images_give_a_warning_and_a_readme_a_note(testing, make_model, tmp_path):
    for index, sample in enumerate(testing.dataset.data[:5]):
        image = Path(shutil.copy(sample.image, tmp_path / f"{index}.png"))
        if index < 4:
            save_labelme(image.with_suffix(".json"), image, {"ab"[index % 2]: sample.mask})
    (tmp_path / "README.txt").touch()
    checked = workflow.check(tmp_path)
    assert [Path(message).name for message in checked.warnings] == ["4.png"]
    assert [Path(message).name for message in checked.notes] == ["README.txt"]
    with pytest.warns(UserWarning, match=r"Not used.*4\.png"):
        workflow.train(checked.usable, make_model("whole image"))
