"""The four commands, as a user types them."""

import os
import shutil
import signal as signals
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image
from sklearn.pipeline import Pipeline

from sksubrec import workflow
from sksubrec.cli import main
from sksubrec.workflow import _train


@pytest.fixture(autouse=True)
def small_models(make_model, monkeypatch, tmp_path):
    monkeypatch.setitem(_train.METHODS, "submodular", lambda **_: make_model())
    monkeypatch.chdir(tmp_path)


def run(line, *more):
    main([*line.split(), *map(str, more), "--jobs", "1"])


def test_from_folders_to_a_report_and_cut_outs_with_any_names(
    scenes, write_folders, tmp_path, snapshot, read_page, read_table, capsys
):
    names = {"fish": "=1+1", "star": "<script>", "heart": "子 猫"}
    data = write_folders(tmp_path, scenes.X[:12], [names[label] for label in scenes.y[:12]])
    before = snapshot(data.photos), snapshot(data.masks)
    run("check photos --masks masks")
    run("evaluate photos --masks masks --folds 2")
    run("train photos --masks masks -o model.joblib")
    shutil.copy(next((data.photos / "=1+1").iterdir()), "=1+1.png")
    run("predict model.joblib =1+1.png -o out --cutouts")

    assert (snapshot(data.photos), snapshot(data.masks)) == before
    for page in map(read_page, ("check.html", "report.html")):
        assert all(name in page.text for name in names.values())
        assert "script" not in page.tags
    (row,) = read_table("out")
    assert (row["path"], row["label"]) == ("./=1+1.png", "'=1+1")
    assert Path("out/cutouts/=1+1.png").exists()
    printed = capsys.readouterr()
    assert "2-fold cross-validation, 12 photos, 3 classes" in printed.out
    assert "1/1" in printed.err


def test_what_predict_exports_can_be_trained_and_tested_on(model_file, testing, capsys):
    run("predict", model_file, testing.photos, "-o", "out", "--coco", "--labelme")
    run("train out/labelme -o again.joblib")
    run("evaluate out/coco.json --model", model_file)
    printed = capsys.readouterr().out
    assert "Read as LabelMe: 9 photos, 9 with masks" in printed
    assert "100.0% (" in printed
    assert "1.000 (1.000 to 1.000)" in printed


def test_bad_files_stop_training_unless_they_are_skipped(testing, capsys):
    shutil.copytree(testing.photos, "photos")
    Path("photos/fish/bad.jpg").write_text("Not found")
    for line in ("check photos", "train photos -o model.joblib"):
        with pytest.raises(SystemExit, match="1"):
            run(line)
        assert "bad.jpg is not an image" in "".join(capsys.readouterr())
    run("train photos -o model.joblib --skip-bad --classes fish star")
    assert "Left out" in capsys.readouterr().out
    assert workflow.class_names(workflow.load_model("model.joblib")) == ["fish", "star"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check nowhere", "nowhere does not exist"),
        ("check empty", "holds no photos"),
        ("check photos/fish", "in no class directory"),
        ("check photos --masks nowhere", "nowhere does not exist"),
        ("check photos --masks photos", "both photos and masks"),
        ("check photos -o sheet.png", "ends in .html"),
        ("check broken/a.json", "not valid JSON"),
        ("check broken", "not valid JSON"),
        ("check model.joblib", "no set of labelled photos"),
        ("train broken --masks masks --skip-bad -o m", "No photo is usable"),
        ("train photos", "required: -o"),
        ("train photos -o empty", "Name a file"),
        ("train photos -o nowhere/model.joblib", "folder that exists"),
        ("train photos -o broken/a.json", "is no model"),
        ("train photos -o m --classes fish", "one class only"),
        ("train photos -o m --classes fish bird", "no class 'bird'"),
        ("train photos -o m --split test", "split means nothing"),
        ("train photos -o m --method paper --features dinov2", "its own features"),
        ("train photos -o m --method best", "invalid choice"),
        ("train photos -o m --seed -1", "must be from 0"),
        ("train photos -o m --jobs 0", "must not be 0"),
        ("check photos --masks masks --mask-values white", "nonzero or integers"),
        ("check photos --masks masks --mask-values nonzero 1", "not both"),
        ("train photos -o m --groups lost.csv", "lost.csv does not exist"),
        ("train photos -o m --groups (", "neither a file nor a regular expression"),
        ("evaluate photos --groups fish/(.)", "does not match 6 images"),
        ("evaluate photos --groups png", "form 1 group"),
        ("evaluate photos --folds 1", "at least 2"),
        ("evaluate photos --model model.joblib --tune", "--tune is for cross-validation"),
        ("evaluate photos --model broken/a.json", "is not a model"),
        ("evaluate photos -o model.joblib", "ends in .html"),
        ("predict photos model.joblib -o out", "a model file is expected"),
        ("predict lost.joblib photos -o out", "lost.joblib does not exist"),
        ("predict model.joblib nowhere -o out", "nowhere does not exist"),
        ("predict model.joblib empty -o out", "holds no photos"),
        ("predict model.joblib photos -o model.joblib", "is a file"),
        ("predict model.joblib photos -o model.joblib/out", "Cannot write"),
        ("predict model.joblib photos -o out --min-score 50", "from 0 to 1"),
        ("predict model.joblib photos -o out --min-score nan", "from 0 to 1"),
        ("predict model.joblib broken/a.json -o out", "1 failed"),
    ],
)
def test_a_mistake_ends_in_a_message(testing, model_file, capsys, line, message):
    Path("photos").symlink_to(testing.photos)
    Path("model.joblib").symlink_to(model_file)
    Path("empty").mkdir()
    for file in map(Path, ("broken/a.json", "broken/cat/1.jpg", "masks/cat/1.png")):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("{")
    with pytest.raises(SystemExit, match=r"^[12]$"):
        run(line)
    assert message in "".join(capsys.readouterr())


def test_commands_report_unused_files_and_duplicates(
    scenes, write_folders, shrink_image, tmp_path, read_page, capsys
):
    data = write_folders(tmp_path, scenes.X[:4], ["a", "a", "b", "b"])
    Image.fromarray(shrink_image(scenes.X[0].image)).save(data.photos / "a" / "small.png")
    (data.photos / "README.md").touch()
    for mask_path in data.masks.rglob("*.png"):
        with Image.open(mask_path) as mask:
            labels = np.asarray(mask) * (1 + np.arange(mask.width) // 8)
        Image.fromarray(labels.astype(np.uint16)).save(mask_path)
    for command in ("check", "train -o model.joblib", "evaluate --folds 2"):
        run(f"{command} photos --mask-values nonzero --masks masks")
        printed = "".join(capsys.readouterr())
        assert printed.count("README.md") == printed.count("small.png") == 1
    for page in map(read_page, ("check.html", "report.html")):
        assert page.text.count("README.md") == 1
    run("check photos --no-near-duplicates")
    assert "small.png" not in capsys.readouterr().out


def test_predict_passes_its_options(model_file, testing, monkeypatch):
    calls, original = [], workflow.predict

    def predict(model, photos, output, **options):
        calls.append(options)
        return original(model, photos, output)

    monkeypatch.setattr(workflow, "predict", predict)
    arguments = model_file, testing.dataset.data[0].image, "-o", "out"
    run("predict", *arguments)
    run("predict --no-reject-unknown --coco-reference truth.json --coco-results", *arguments)
    names = ("reject_unknown", "coco_reference", "coco_results")
    assert [[options[name] for name in names] for options in calls] == [
        [True, None, False],
        [False, "truth.json", True],
    ]


class CustomPipeline(Pipeline):
    """A type outside the allow-list."""


@pytest.mark.parametrize(
    "command", ["predict custom.joblib photos -o out", "evaluate photos --model custom.joblib"]
)
def test_model_with_a_custom_type_needs_trust_model(
    model, scenes, write_folders, tmp_path, capsys, command
):
    write_folders(tmp_path, scenes.X_test[:1], scenes.y_test[:1])
    workflow.save_model(CustomPipeline(model.steps), "custom.joblib")
    with pytest.raises(SystemExit, match="1"):
        run(command)
    assert "--trust-model" in capsys.readouterr().err
    run(command, "--trust-model")
    assert "Saved the" in capsys.readouterr().out


def test_a_missing_extra_ends_in_its_message(testing, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SystemExit, match="1"):
        main(["train", str(testing.photos), "-o", "m", "--dask", "tcp://127.0.0.1:0"])
    assert 'pip install "dask[distributed]"' in capsys.readouterr().err


def start(*arguments):
    command = [sys.executable, "-m", "sksubrec", *map(str, arguments)]
    # A test run in the background ignores Ctrl-C, and the command would inherit that.
    before = signals.signal(signals.SIGINT, signals.default_int_handler)
    try:
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
    finally:
        signals.signal(signals.SIGINT, before)


def wait_for(pattern, process):
    while not any(Path().glob(pattern)):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)


@pytest.fixture(scope="module")
def many(testing, model, snapshot, tmp_path_factory):
    """36 photos, of which one is damaged, and the files of an undisturbed run."""
    root = tmp_path_factory.mktemp("many")
    for copy in range(4):
        shutil.copytree(testing.photos, root / "photos" / str(copy))
    next((root / "photos" / "0").rglob("*.png")).write_bytes(b"damaged")
    # As far from the photos as each test's own output is, which the folder's record says.
    workflow.predict(model, root / "photos", out := tmp_path_factory.mktemp("whole") / "out")
    return root / "photos", snapshot(out)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("signal", ["kill", "interrupt"])
def test_a_stopped_command_resumes_to_the_same_bytes(model_file, many, snapshot, capsys, signal):
    photos, expected = many
    with start("predict", model_file, photos, "-o", "out", "--jobs", 1) as process:
        wait_for("out/masks/1", process)
        process.send_signal({"kill": 9, "interrupt": 2}[signal])
        printed = process.stdout.read()
    assert "Traceback" not in printed
    assert signal == "kill" or (process.returncode == 130 and "again to resume" in printed)
    assert not Path("out/predictions.csv").exists()
    run("predict", model_file, photos, "-o", "out")
    assert "were done already" in capsys.readouterr().out
    assert snapshot("out") == expected


def test_a_killed_worker_costs_nothing(model_file, many, snapshot):
    photos, expected = many
    with start("predict", model_file, photos, "-o", "out", "--jobs", 2) as process:
        wait_for("out/.sksubrec/staging-*/*", process)
        children = psutil.Process(process.pid).children()
        next(child for child in children if "--process-name" in child.cmdline()).kill()
        assert "35 named, 0 unknown, 1 failed" in process.stdout.read()
    assert snapshot("out") == expected


def test_a_24_megapixel_photo_takes_under_a_gigabyte(model_file, scenes, read_table):
    Image.fromarray(scenes.X_test[0].image).resize((6000, 4000)).save("large.jpg")
    peak = 0
    with start(
        "predict", model_file, "large.jpg", "-o", "out", "--cutouts", "--labelme"
    ) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.005)
    assert 24e6 < peak < 1e9
    with Image.open(Path("out", read_table("out")[0]["mask"])) as mask:
        assert mask.size == (6000, 4000)


def test_predict_prints_the_number_of_skipped_masks(model_file, scenes, photos, capsys):
    Image.fromarray(scenes.X_test[0].mask).save("new/0_mask.png")
    run("predict", model_file, "new", "-o", "out")
    assert "Skipped 1 mask file. " in capsys.readouterr().out
