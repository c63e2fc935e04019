"""Generated inputs of any size for interfaces.py. Each is made once, and never timed."""

import atexit
import hashlib
import json
import shutil
import tarfile
from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import mkdtemp
from zipfile import ZipFile

import numpy as np
from PIL import Image
from scipy.io import savemat
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

import sksubrec
from sksubrec import datasets, features, workflow

SIDE = 128
_CORNERS = [[20, 20], [100, 30], [90, 100], [30, 90]]
_ETHZ_CLASSES = ("Applelogos", "Bottles", "Giraffes", "Mugs", "Swans")


@cache
def _scratch() -> str:
    atexit.register(shutil.rmtree, folder := mkdtemp(prefix="sksubrec-"), ignore_errors=True)
    return folder


def new_folder() -> Path:
    return Path(mkdtemp(dir=_scratch()))


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _encoded(pixels: np.ndarray, kind: str = "PNG") -> bytes:
    Image.fromarray(pixels).save(file := BytesIO(), kind)
    return file.getvalue()


# Arrays and models


@cache
def scenes(n_photos: int, seed: int = 0) -> Bunch:
    return datasets.make_scenes(n_photos, size=SIDE, random_state=seed)


@cache
def photo(kilopixels: int) -> sksubrec.Sample:
    """One scene, enlarged."""
    (scene,) = datasets.make_scenes(1, size=400, random_state=0).data
    size = [round((1000 * kilopixels) ** 0.5)] * 2
    arrays = (np.array(Image.fromarray(each).resize(size)) for each in (scene.image, scene.mask))
    return sksubrec.Sample(*arrays)


@cache
def photo_file(kilopixels: int) -> Path:
    _write(path := new_folder() / "photo.jpg", _encoded(photo(kilopixels).image, "JPEG"))
    return path


def gray(kilopixels: int) -> np.ndarray:
    return photo(kilopixels).image.mean(axis=2, dtype=np.float32) / 255


def random(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape, np.float32)


def clusters(n_rows: int) -> np.ndarray:
    """Rows of 200 columns, one of which tells each of `many_labels`' ten classes."""
    return random(n_rows, 200) + 2 * np.eye(10, 200)[np.arange(n_rows) % 10]


@cache
def descriptors(n_descriptors: int) -> np.ndarray:
    found = features.dense_sift(gray(100), step=2)[1]
    return np.random.default_rng(0).permutation(found[found.any(axis=1)])[:n_descriptors]


@cache
def codebook() -> np.ndarray:
    return features.learn_codebook(descriptors(5000), 1024, random_state=0)


def many_labels(n_photos: int, n_classes: int) -> np.ndarray:
    """More classes than the scenes have shapes, which costs as much as true ones."""
    return np.array([f"class {row % n_classes}" for row in range(n_photos)])


@cache
def model() -> Pipeline:
    return workflow.train(scenes(20))


@cache
def model_of(n_classes: int) -> Pipeline:
    """A whole-image model, whose size follows its classes."""
    pipeline = sksubrec.make_recognizer()
    pipeline.steps = [("encode", model()["encode"]), pipeline.steps[-1]]
    pipeline[-1].fit(whole_photos(200), many_labels(200, n_classes))
    return pipeline


@cache
def saved(fitted: Pipeline) -> Path:
    workflow.save_model(fitted, path := new_folder() / "model.joblib")
    return path


@cache
def subcategory_model() -> Pipeline:
    return sksubrec.make_subcategory_recognizer().fit(scenes(20).data, scenes(20).target)


@cache
def records(n_photos: int, n_steps: int) -> list:
    """The scenes after the first steps of `model`."""
    if n_steps == 0:
        return scenes(n_photos).data
    return model()[n_steps - 1].transform(records(n_photos, n_steps - 1))


@cache
def whole_photos(n_photos: int) -> list:
    return model()["encode"].transform(scenes(n_photos).data)


@cache
def network() -> Path:
    """A transformer of DINOv2-small's size with random weights, so that nothing is downloaded."""
    from transformers import Dinov2Config, Dinov2Model, logging

    logging.disable_progress_bar()
    config = Dinov2Config(hidden_size=384, num_attention_heads=6, patch_size=14, image_size=518)
    Dinov2Model(config).save_pretrained(folder := new_folder())
    scaling = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    _write(folder / "preprocessor_config.json", json.dumps(scaling).encode())
    return folder


def many_classes(n_photos: int) -> Bunch:
    """A set of presence and absence with 80 columns. Its files do not exist."""
    rows = np.arange(n_photos)
    names = np.unique(many_labels(80, 80))
    samples = [sksubrec.Sample(f"{row}.jpg", {row % 80: f"{row}.png"}) for row in rows.tolist()]
    return Bunch(data=samples, target=np.eye(80, dtype=int)[rows % 80], target_names=names)


# Sets on disk


@cache
def scene_folders(n_photos: int, seed: int = 0) -> tuple[Path, Path]:
    """The scenes as class folders of photos, and of masks."""
    root, made = new_folder(), scenes(n_photos, seed)
    for row, (sample, label) in enumerate(zip(made.data, made.target, strict=True)):
        _write(root / "photos" / label / f"{row}.png", _encoded(sample.image))
        _write(root / "masks" / label / f"{row}.png", _encoded(sample.mask))
    return root / "photos", root / "masks"


@cache
def _blank() -> bytes:
    return _encoded(np.zeros((SIDE, SIDE), np.uint8))


@cache
def class_folders(n_photos: int) -> tuple[Path, Path]:
    root = new_folder()
    for row, label in enumerate(many_labels(n_photos, 10)):
        for kind in ("photos", "masks"):
            _write(root / kind / label / f"{row}.png", _blank())
    return root / "photos", root / "masks"


@cache
def coco(n_photos: int, n_objects: int = 7) -> Path:
    root, polygon = new_folder(), np.ravel(_CORNERS)
    images = [{"id": row, "file_name": f"{row}.png"} for row in range(n_photos)]
    for image in images:
        _write(root / "images" / image["file_name"], _blank())
    annotations = [
        {"image_id": row, "category_id": k % 3, "segmentation": [(polygon + k % 20).tolist()]}
        for row in range(n_photos)
        for k in range(n_objects)
    ]
    categories = [{"id": k, "name": f"class {k}"} for k in range(3)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    _write(path := root / "instances.json", json.dumps(content).encode())
    return path


@cache
def labelme(n_photos: int, n_objects: int = 3) -> Path:
    root = new_folder()
    shapes = [{"label": f"class {k % 3}", "points": _CORNERS} for k in range(n_objects)]
    for row in range(n_photos):
        _write(root / f"{row}.png", _blank())
        content = {"imagePath": f"{row}.png", "shapes": shapes}
        _write(root / f"{row}.json", json.dumps(content).encode())
    return root


@cache
def caltech(n_photos: int) -> Path:
    root, outline = new_folder(), BytesIO()
    savemat(outline, {"box_coord": [[1, SIDE, 1, SIDE]], "obj_contour": np.transpose(_CORNERS)})
    for row, label in enumerate(many_labels(n_photos, 10)):
        _write(root / "101_ObjectCategories" / label / f"image_{row}.jpg", _blank())
        _write(root / "Annotations" / label / f"annotation_{row}.mat", outline.getvalue())
    return root


@cache
def caltech_archive(n_photos: int) -> tuple[Path, str]:
    """A file that is packed as the published one is, and its SHA-256."""
    folder = new_folder()
    with ZipFile(path := folder / "caltech-101.zip", "w") as outer:
        for name, mode in {"101_ObjectCategories.tar.gz": "w:gz", "Annotations.tar": "w"}.items():
            with tarfile.open(folder / name, mode) as inner:
                inner.add(caltech(n_photos) / name.split(".")[0], name.split(".")[0])
            outer.write(folder / name, f"caltech-101/{name}")
    return path, hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def voc(n_photos: int) -> Path:
    root, box = new_folder(), "<xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax>"
    objects = f"<object><name>cat</name><bndbox>{box}</bndbox></object>" * 3
    for row in range(n_photos):
        _write(root / "JPEGImages" / f"{row}.jpg", _blank())
        _write(root / "Annotations" / f"{row}.xml", f"<annotation>{objects}</annotation>".encode())
    _write(root / "ImageSets" / "Main" / "test.txt", " ".join(map(str, range(n_photos))).encode())
    return root


@cache
def ethz(n_photos: int) -> Path:
    root = new_folder()
    for row in range(n_photos):
        for ending in (".jpg", ".mask.0.png"):
            _write(root / _ETHZ_CLASSES[row % 5] / f"{row}{ending}", _blank())
    return root
