import csv
import json
import os
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from sksubrec import workflow
from sksubrec.datasets import load_folder, make_scenes


@pytest.fixture(scope="session")
def write_folders():
    """Write samples as `root`/photos/CLASS/N.png and `root`/masks/CLASS/N.png."""

    def write(root, samples, labels):
        for index, (sample, label) in enumerate(zip(samples, labels, strict=True)):
            for folder, array in {"photos": sample.image, "masks": sample.mask}.items():
                (root / folder / label).mkdir(parents=True, exist_ok=True)
                Image.fromarray(array).save(root / folder / label / f"{index}.png")
        return Bunch(
            photos=root / "photos",
            masks=root / "masks",
            dataset=load_folder(root / "photos", root / "masks"),
        )

    return write


@pytest.fixture(scope="session")
def training(write_folders, scenes, tmp_path_factory):
    return write_folders(tmp_path_factory.mktemp("training"), scenes.X, scenes.y)


@pytest.fixture(scope="session")
def testing(write_folders, scenes, tmp_path_factory):
    return write_folders(tmp_path_factory.mktemp("testing"), scenes.X_test, scenes.y_test)


@pytest.fixture(scope="session")
def model(training, make_model):
    return workflow.train(training.dataset, make_model())


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    workflow.save_model(model, path := tmp_path_factory.mktemp("model") / "model.joblib")
    return path


@pytest.fixture(scope="session")
def crowded():
    """Scenes of up to two classes each, whose names are no safe folder names."""
    scenes = make_scenes(20, n_classes=3, size=72, max_objects=2, random_state=0)
    scenes.target_names = ["../up", "Cat", "cat"]
    return scenes


@pytest.fixture(scope="session")
def presence_model(crowded, make_model):
    return workflow.train(crowded, make_model())


@pytest.fixture(scope="session")
def shrink_image():
    """Return a near-duplicate of an array: resized to 80%."""

    def shrink(pixels):
        height, width = pixels.shape[:2]
        return np.asarray(Image.fromarray(pixels).resize((width * 4 // 5, height * 4 // 5)))

    return shrink


@pytest.fixture
def photos(scenes, tmp_path, monkeypatch):
    """Four photos in the folder "new" of the working directory."""
    monkeypatch.chdir(tmp_path)
    Path("new").mkdir()
    for index, sample in enumerate(scenes.X_test[:4]):
        Image.fromarray(sample.image).save(f"new/{index}.png")
    return [f"new/{index}.png" for index in range(4)]


@pytest.fixture(scope="session")
def read_coco_ids():
    """Return the id of each image in a COCO file, by its base name."""

    def read(path):
        images = json.loads(Path(path).read_text())["images"]
        return {Path(image["file_name"]).name: image["id"] for image in images}

    return read


@pytest.fixture(scope="session")
def add_crashing_step():
    """Return a model whose first step ends a worker process that gets the image `file_name`."""

    class CrashingStep(BaseEstimator):
        def __init__(self, file_name, parent_pid):
            self.file_name, self.parent_pid = file_name, parent_pid

        def transform(self, X):
            if X[0].name.endswith(self.file_name):
                assert os.getpid() != self.parent_pid, "The image ran in the calling process."
                os._exit(1)
            return X

    return lambda model, file_name: Pipeline(
        [("crash", CrashingStep(file_name, os.getpid())), *model.steps]
    )


@pytest.fixture(scope="session")
def read_table():
    def read(folder):
        with open(Path(folder, "predictions.csv"), encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture(scope="session")
def snapshot():
    """The bytes of every file below a folder, hidden ones too."""
    return lambda folder: {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


@pytest.fixture(scope="session")
def read_page():
    """A page's text, its tags, and the sources of its pictures."""

    def read(path):
        page, parser = Bunch(text="", tags=set(), sources=[]), HTMLParser()

        def start(tag, attributes):
            page.tags.add(tag)
            page.sources += [value for name, value in attributes if name in ("src", "href")]

        parser.handle_starttag = start
        parser.handle_data = lambda data: page.update(text=page.text + data)
        parser.feed(Path(path).read_text(encoding="utf-8"))
        return page

    return read
