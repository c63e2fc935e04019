import copy
import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.utils import Bunch

from sksubrec import recognize
from sksubrec._core.images import read_photo
from sksubrec.datasets import load_dataset, load_folder
from sksubrec.metrics import mask_iou
from sksubrec.workflow import load_model, predict, train
from sksubrec.workflow._output_directory import RunSettings, open_journal
from sksubrec.workflow._tables import escape_formula

EVERYTHING = {"cutouts": True, "coco": True, "labelme": True}


def test_rows_and_files_hold_what_recognize_gives(model, photos, read_table):
    tally = predict(model, "./new", "out", **EVERYTHING)
    rows, coco, labelme = (
        read_table("out"),
        load_dataset("out/coco.json"),
        load_dataset("out/labelme"),
    )
    assert (tally.n_photos, tally.n_failed, tally.n_resumed) == (4, 0, 0)
    assert list(rows[0])[:6] == ["path", "label", "score", "area", "box", "status"]
    for index, (row, found) in enumerate(zip(rows, recognize(model, photos), strict=True)):
        assert (row["path"], row["label"], row["status"]) == (
            f"./{photos[index]}",
            found.label,
            "ok",
        )
        assert float(row["score"]) == pytest.approx(found.score, abs=1e-6)
        assert (int(row["area"]), *map(int, row["box"].split())) == (found.mask.sum(), *found.box)
        with (
            Image.open(Path("out", row["mask"])) as mask,
            Image.open(f"out/cutouts/{index}.png") as cut,
        ):
            assert_array_equal(mask, found.mask)
            rgba = np.dstack([read_photo(photos[index]).pixels, np.full(found.mask.shape, 255)])
            top, left, bottom, right = found.box
            assert_array_equal(cut, (rgba * found.mask[..., None])[top:bottom, left:right])
        assert coco.target[index] == labelme.target[index] == found.label
        assert_array_equal(coco.data[index].mask, found.mask)
        assert mask_iou(labelme.data[index].mask, found.mask) > 0.93


def test_masks_mirror_class_folders_so_that_they_can_be_trained_on(model, testing, tmp_path):
    predict(model, testing.photos, tmp_path)
    assert all(sample.mask for sample in load_folder(testing.photos, tmp_path / "masks").data)


def test_a_rejected_photo_is_not_labelled_by_its_folder(model, testing, tmp_path):
    X, y = testing.dataset.data, testing.dataset.target
    predict(model, testing.photos, tmp_path / "out", labelme=True)
    folder = tmp_path / "corrected"
    shutil.copytree(tmp_path / "out" / "labelme", folder, ignore=shutil.ignore_patterns(".*"))
    rejected = [0, *np.flatnonzero(model.predict(X) != y)]
    copies = {folder / Path(X[row].image).relative_to(testing.photos) for row in rejected}
    for photo in copies:
        photo.with_suffix(".json").unlink()
    assert set(load_dataset(folder).unannotated) == set(map(str, copies))


def test_a_bad_photo_gets_a_row_and_is_tried_again(model, photos, read_table):
    good = Path(photos[1]).read_bytes()
    Path(photos[1]).write_bytes(good[:3000])
    Path(photos[2]).write_bytes(b"")
    assert predict(model, [*photos, "new/lost.jpg"], "out", **EVERYTHING).n_failed == 3
    rows = read_table("out")
    for row, cause in zip(rows, ["ok", "truncated", "empty", "ok", "does not exist"], strict=True):
        assert cause in row["status"]
        assert row["status"] == "ok" or row["status"].startswith(f"error: {row['path']} ")
    assert len(load_dataset("out/coco.json").data) == 2
    Path(photos[1]).write_bytes(good)
    tally = predict(model, photos, "out")
    assert (tally.n_resumed, tally.n_failed) == (2, 1)


def test_a_weak_answer_is_unknown(model, photos, read_table):
    scores = np.array([found.score for found in recognize(model, photos)])
    tally = predict(model, "new", "out", min_score=np.median(scores), labelme=True)
    weak = scores < np.median(scores)
    assert tally.n_unknown == weak.sum() == 2
    for row, score, is_weak in zip(read_table("out"), scores, weak, strict=True):
        assert (
            (row["label"] == "unknown")
            == (row["status"] == "unknown")
            == (not row["mask"])
            == is_weak
        )
        assert float(row["score"]) == pytest.approx(score, abs=1e-6)
    assert len(os.listdir("out/masks")) == len(load_dataset("out/labelme").unannotated) == 2


def test_the_absence_of_a_lone_class_is_not_cut_out(make_model, scenes, photos, read_table):
    y = np.where(scenes.y == scenes.y_test[0], "crack", "no crack")
    model = make_model().fit(scenes.X, y)
    labels = model.predict(photos).tolist()
    assert len(set(labels)) == 2
    predict(model, "new", "out", **EVERYTHING)
    rows = [(row["label"], row["status"], bool(row["mask"])) for row in read_table("out")]
    assert rows == [(label, "ok", label == "crack") for label in labels]
    for export in ("out/labelme", "out/coco.json"):
        assert load_dataset(export).target.tolist() == labels


def test_photos_of_one_name_get_distinct_outputs(model, photos, read_table):
    names = ["a/IMG_1.jpg", "b/IMG_1.jpg", "a/IMG_1.png", "a/img_1.PNG", "a/IMG_1.png.png"]
    for index, name in enumerate(names):
        Path("new", name).parent.mkdir(exist_ok=True)
        with Image.open(photos[0]) as photo:
            photo.resize((40 + index, 40)).save(Path("new", name))
    given = [f"new/{name}" for name in names]
    predict(model, [*given, given[0]], "out", labelme=True)
    *rows, again = read_table("out")
    assert again == rows[0]
    assert len({row["mask"].lower() for row in rows}) == len(load_dataset("out/labelme").data) == 5
    assert [read_photo(Path("out", row["mask"])).shape[1] for row in rows] == [40, 41, 42, 43, 44]


def test_every_format_in_one_folder_gives_the_same_row(model, photos, read_table):
    grey = read_photo(photos[0]).pixels[..., 1]
    image, exif = Image.fromarray(grey), Image.Exif()
    exif[0x0112] = 3
    Path("mixed/.ipynb_checkpoints").mkdir(parents=True)
    forms = {
        "grey.png": image,
        "фото 1.GIF": image,
        "rgba.png": image.convert("RGBA"),
        "rgb.bmp": image.convert("RGB"),
        "cmyk.tif": image.convert("CMYK"),
        "lossless.webp": image,
        "12 bits.tif": Image.fromarray(np.uint16(np.rint(grey * (4095 / 255)))),
    }
    for name, form in forms.items():
        form.save(Path("mixed", name), lossless=True)
    image.rotate(180).save("mixed/turned png.JPG", "PNG", exif=exif)
    for clutter in (".DS_Store", "._a.jpg", "Thumbs.db", "README", ".ipynb_checkpoints/a.png"):
        Path("mixed", clutter).write_text("clutter")
    predict(model, "mixed", "out")
    rows = read_table("out")
    assert len(rows) == len(forms) + 1
    assert len({(row["label"], row["score"], row["box"], row["status"]) for row in rows}) == 1


def test_each_object_of_a_photo_gets_a_row_and_a_folder_of_its_class(
    presence_model, crowded, tmp_path, read_table
):
    paths = [tmp_path / f"{index}.png" for index in range(8)]
    for path, sample in zip(paths, crowded.data, strict=False):
        Image.fromarray(sample.image).save(path)
    predict(presence_model, paths, tmp_path / "out", coco=True)
    expected = [
        (str(path), name)
        for path, found in zip(paths, recognize(presence_model, paths), strict=True)
        for name in [crowded.target_names[each.label] for each in found.objects] or ["unknown"]
    ]
    assert len(expected) > len(paths)
    assert [(row["path"], row["label"]) for row in read_table(tmp_path / "out")] == expected
    assert sorted(os.listdir(tmp_path / "out" / "masks")) == ["Cat", "_._up", "cat~2"]
    assert_array_equal(load_dataset(tmp_path / "out").target, presence_model.predict(paths))


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("=1+1", False),
        ("@cat", False),
        ("-1+2", False),
        (" +A1", False),
        ("-1", True),
        ("a=b", True),
    ],
)
def test_only_formulas_are_guarded(text, safe):
    assert escape_formula(text, "'") == (text if safe else f"'{text}")


@pytest.mark.parametrize("n_moves", [0, 1, 6, 15])
def test_a_run_stopped_between_any_two_files_resumes_to_the_same_bytes(
    model, model_file, photos, snapshot, monkeypatch, n_moves
):
    def move_or_stop(source, target):
        if "staging" in str(source) and next(moves) == n_moves:
            raise KeyboardInterrupt
        move(source, target)

    predict(model, "new", "whole", **EVERYTHING)
    moves, move = iter(range(99)), os.replace
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", move_or_stop)
        with pytest.raises(KeyboardInterrupt):
            predict(model, "new", "out", **EVERYTHING)
    assert not Path("out/predictions.csv").exists()
    with open("out/.sksubrec/journal", "ab") as journal:
        journal.write(b'00000000 {"photo": "half a li')
    assert predict(load_model(model_file), "new", "out", **EVERYTHING).n_resumed == n_moves // 4
    assert snapshot("out") == snapshot("whole")


def test_only_what_is_new_changed_or_lost_is_done_again(model, photos, scenes, snapshot, calls):
    predict(model, "new", "out")
    before = os.stat(photos[0])
    Image.fromarray(scenes.X_test[5].image).save(photos[0])
    os.utime(photos[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    Image.fromarray(scenes.X_test[6].image).save("new/4.png")
    Path("out/masks/1.png").write_bytes(b"")
    calls.clear()
    assert predict(model, "new", "out").n_resumed == 2
    # One more is the blank photo on which the model is tried.
    assert calls["propose"] == 3 + 1
    predict(model, "new", "whole")
    assert snapshot("out") == snapshot("whole")


def test_outputs_can_be_added_later(model, photos, snapshot):
    for output in EVERYTHING:
        predict(model, "new", "out", **{output: True})
    assert predict(model, "new", "out", **EVERYTHING).n_resumed == 4
    predict(model, "new", "whole", **EVERYTHING)
    assert snapshot("out") == snapshot("whole")


def test_corrections_are_never_overwritten(model, photos):
    predict(model, "new", "out", labelme=True)
    file = Path("out/labelme/0.json")
    file.write_text(corrected := json.dumps({**json.loads(file.read_text()), "shapes": []}))
    predict(model, "new", "out", **EVERYTHING)
    assert file.read_text() == corrected
    shutil.copy(photos[1], photos[0])
    predict(model, "new", "out", labelme=True)
    assert json.loads(file.read_text())["shapes"]
    assert Path(f"{file}.edited-1").read_text() == corrected
    assert not Path("out/cutouts/0.png").exists()


def test_a_folder_takes_no_other_model_threshold_or_photos(model, photos, snapshot):
    predict(model, "new", "out")
    before, other = snapshot("out"), copy.deepcopy(model)
    assert predict(other.set_params(propose__verbose=False), "new", "out").n_resumed == 4
    other["classify"].ridges_["photo"]["coefs"][0] += 1
    with pytest.raises(ValueError, match="a different model"):
        predict(other, "new", "out")
    with pytest.raises(ValueError, match="min score of 0"):
        predict(model, "new", "out", min_score=0.5)
    with pytest.raises(ValueError, match="reject_unknown=True"):
        predict(model, "new", "out", reject_unknown=False)
    with pytest.raises(ValueError, match=r"results of the photos in .*new"):
        predict(model, shutil.copytree("new", "newer"), "out")
    assert snapshot("out") == before


def test_a_folder_of_someone_elses_masks_is_refused(model, photos):
    Path("masks").mkdir()
    with pytest.raises(ValueError, match="masks that is not ours"):
        predict(model, "new", ".")


@pytest.mark.parametrize("output", ["new", "new/out"])
def test_outputs_among_the_photos_are_not_taken_for_photos(model, photos, output):
    assert [predict(model, "new", output, **EVERYTHING).n_photos for _ in range(2)] == [4, 4]


def test_two_runs_never_share_a_folder(model, photos):
    with (
        open_journal(Path("out"), RunSettings("", 0, None, "/")),
        pytest.raises(ValueError, match="Another run"),
    ):
        predict(model, "new", "out")


@pytest.mark.parametrize("call", [(Path, "write_bytes"), (os, "fsync")], ids=["mask", "table"])
def test_a_full_disk_ends_the_run_and_keeps_the_last_table(
    model, photos, snapshot, monkeypatch, call
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    predict(model, photos[:2], "out")
    before = snapshot("out")
    with monkeypatch.context() as patch:
        patch.setattr(*call, full)
        with pytest.raises(OSError, match=r"Cannot write .*out.*No space left"):
            predict(model, photos, "out")
    kept = {name: content for name, content in before.items() if not name.startswith(".")}
    assert kept.items() <= snapshot("out").items()
    predict(model, photos, "out")
    predict(model, photos, "whole")
    assert snapshot("out") == snapshot("whole")


def test_a_model_that_cannot_run_is_no_fault_of_the_photos(model, photos):
    with pytest.raises(ValueError, match="Fit again"):
        predict(copy.deepcopy(model).set_params(encode__step=5), "new", "out")
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["predictions.csv", "coco.json"])
def test_an_edited_table_is_set_aside(model, photos, name):
    predict(model, "new", "out", coco=True)
    whole = Path("out", name).read_bytes()
    Path("out", name).write_text("mine")
    for _ in range(2):
        predict(model, "new", "out")
    assert Path("out", name).read_bytes() == whole
    assert [path.read_text() for path in Path("out").glob("*.edited-*")] == ["mine"]


def test_an_earlier_output_is_neither_photos_nor_labels(model, testing, tmp_path):
    folder = shutil.copytree(testing.photos, tmp_path / "photos")
    predict(model, folder, folder / "out", **EVERYTHING)
    assert predict(model, folder, folder / "again").n_photos == 9
    assert_array_equal(load_dataset(folder).target, testing.dataset.target)


def test_a_weak_answer_is_not_exported_as_an_empty_photo(model, photos):
    predict(model, "new", "out", coco=True, min_score=np.median(model.predict_proba(photos).max(1)))
    assert load_dataset("out/coco.json").target.shape == (2,)


def test_a_drawing_does_not_pass_to_a_new_photo(model, photos):
    predict(model, "new", "out", labelme=True, min_score=1)
    Path("out/labelme/0.json").write_text("mine")
    shutil.copy(photos[1], photos[0])
    predict(model, "new", "out", labelme=True, min_score=1)
    assert [path.name for path in Path("out/labelme").glob("*.json*")] == ["0.json.edited-1"]


def test_a_rejected_annotation_stays_deleted_and_a_failed_photo_loses_its_mask(model, photos):
    predict(model, "new", "out", labelme=True)
    Path("out/labelme/0.json").unlink()
    Path(photos[1]).write_bytes(b"")
    predict(model, "new", "out", **EVERYTHING)
    assert not Path("out/labelme/0.json").exists()
    assert sorted(os.listdir("out/masks")) == ["0.png", "2.png", "3.png"]
    shutil.rmtree("out/labelme")
    predict(model, "new", "out", labelme=True)
    assert Path("out/labelme/0.json").exists()


def test_photos_and_output_may_move_together(model, photos):
    predict(model, "new", "out")
    for name in ("new", "out"):
        os.renames(name, f"moved/{name}")
    assert predict(model, "moved/new", "moved/out").n_resumed == 4
    os.rename("moved/out", "out")
    assert predict(model, "moved/new", "out").n_resumed == 4


def test_the_longest_file_name_gets_its_outputs(model, photos):
    os.rename(photos[0], "new/" + "é" * 125 + "a.png")
    assert predict(model, "new", "out", **EVERYTHING).n_failed == 0


def test_a_class_called_no_something_is_cut_out_if_it_had_masks(make_model, scenes, photos):
    y = np.where(scenes.y == scenes.y_test[0], "helmet", "no helmet")
    model = train(Bunch(data=scenes.X, target=y, target_names=np.unique(y)), make_model())
    assert "no helmet" in model.predict(photos)
    predict(model, "new", "out")
    assert len(os.listdir("out/masks")) == 4
