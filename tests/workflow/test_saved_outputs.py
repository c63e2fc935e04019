"""Output directories of format 1 resume.

The release that wrote format 1 recorded tests/saved_models/format-1/output with command.joblib and
all exports. A run on images 00 to 03 was followed by one on 03, a missing file, 00 and 01.
"""

import json
import shutil
import warnings
from pathlib import Path

import pytest
from PIL import Image
from sklearn.exceptions import InconsistentVersionWarning

from sksubrec._core.images import photo_digest
from sksubrec._fitted import class_names, scoring_steps
from sksubrec.workflow import load_model, predict
from sksubrec.workflow._fingerprint import compute_fingerprint
from sksubrec.workflow._journal import Journal

FORMAT_1 = Path(__file__).parents[1] / "saved_models" / "format-1"
EXPORTS = {"cutouts": True, "coco": True, "labelme": True}
# As that release computed them.
FINGERPRINTS = {
    "command": "3db49e9fa8fc77f8280737020b4516d26d862b32",
    "default": "481c2469f908328f293b0f6895726adba0aa8cbd",
    "paper": "89bd612265674842799604e9705462a73994a16e",
    "pooler": "04fa1f4c5e2454bd48ccbb91e9fed17628aa47b5",
    "presence": "d72c074018e99f0dbb651235d569c6b77280a7eb",
    "pretrained": "e08e5f0133c6f8ebfa4d0d52752569c28879ce36",
    "subcategories": "b2d9f4369298f2f3cad6c6769767969e9f4d4c85",
    "whole-image": "67351c0a465ecf45dcb78aaf011e29e4c5d4e6d5",
}


def load_saved_model(name):
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        return load_model(FORMAT_1 / f"{name}.joblib")


@pytest.fixture
def saved_model(tmp_path, monkeypatch):
    """The model of the directories "photos" and "output" in the working directory."""
    monkeypatch.chdir(tmp_path)
    for name in ("photos", "output"):
        shutil.copytree(FORMAT_1 / name, name)
    return load_saved_model("command")


def edit_entry(key, edit):
    with open("output/.sksubrec/journal", "ab+") as file:
        journal = Journal(Path("output"), file, "", "")
        edit(entry := journal.get(key))
        journal.append(entry)


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_fingerprint_equals_that_of_the_release(name):
    model = load_saved_model(name)
    assert compute_fingerprint(scoring_steps(model), class_names(model)) == FINGERPRINTS[name]


def test_directory_resumes_and_keeps_its_rows_and_ids(saved_model, read_table, read_coco_ids):
    old_rows, old_ids = read_table("output"), read_coco_ids("output/coco.json")
    assert old_ids == {"03.png": 1, "00.png": 2, "01.png": 3}
    tally = predict(saved_model, ["photos/04.png", "photos/01.png"], "output", **EXPORTS)
    assert tally.n_resumed == 1
    rows, ids = read_table("output"), read_coco_ids("output/coco.json")
    assert rows[:4] == old_rows
    assert [Path(row["path"]).name for row in rows[4:]] == ["02.png", "04.png"]
    assert old_ids.items() < ids.items()
    assert len(set(ids.values())) == 5
    paths = [f"photos/0{index}.png" for index in range(5)]
    assert predict(saved_model, paths, "output", reject_unknown=False, **EXPORTS).n_resumed == 5
    assert read_coco_ids("output/coco.json") == ids
    assert not list(Path("output").rglob("*.edited-*"))


def test_ids_are_kept_after_the_output_has_moved_alone(saved_model, read_coco_ids):
    settings_path = Path("output/.sksubrec/settings.json")
    settings = json.loads(settings_path.read_text()) | {"root": str(Path("photos").absolute())}
    settings_path.write_text(json.dumps(settings))
    old_ids = read_coco_ids("output/coco.json")
    shutil.move("output", "nested/moved")
    predict(saved_model, "photos/00.png", "nested/moved")
    assert old_ids.items() < read_coco_ids("nested/moved/coco.json").items()


def test_first_coco_export_includes_earlier_images(saved_model):
    def remove_coco(entry):
        entry["outputs"].remove("coco")
        del entry["objects"][0]["coco"]

    expected = json.loads(Path("output/coco.json").read_text())["annotations"][0]
    Path("output/coco.json").unlink()
    edit_entry("03.png", remove_coco)
    assert predict(saved_model, "photos/00.png", "output", coco=True).n_resumed == 1
    actual = json.loads(Path("output/coco.json").read_text())["annotations"][0]
    assert actual == expected | {"image_id": actual["image_id"]}


def test_misread_images_are_predicted_again(saved_model):
    edit_entry("00.png", lambda entry: entry["shape"].reverse())
    # Format 1 rotated this image by 180 degrees, which keeps its shape.
    with Image.open("photos/01.png") as image:
        xmp = b'<x tiff:Orientation="3"/>'
        image.convert("RGB").save("photos/01.png", "JPEG", xmp=xmp)
    edit_entry("01.png", lambda entry: entry.update(digest=photo_digest("photos/01.png")))
    paths = [f"photos/0{index}.png" for index in range(3)]
    assert predict(saved_model, paths, "output").n_resumed == 1


def test_labelme_copy_that_labelme_cannot_open_is_replaced(saved_model):
    with Image.open("photos/00.png") as image:
        image.convert("CMYK").save("photos/00.png", "TIFF")
    edit_entry("00.png", lambda entry: entry.update(digest=photo_digest("photos/00.png")))
    assert predict(saved_model, "photos/00.png", "output").n_resumed == 1
    assert predict(saved_model, "photos/00.png", "output", labelme=True).n_resumed == 0
    with Image.open("output/labelme/00.png") as image:
        assert (image.format, image.mode) == ("PNG", "RGB")
    assert predict(saved_model, "photos/00.png", "output", labelme=True).n_resumed == 1
