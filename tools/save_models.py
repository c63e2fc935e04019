"""Save a small model of each kind, with photos and a record of what each model makes of them.

tests/test_saved_models.py opens the models and compares. After raising MODEL_FORMAT, run

    python tools/save_models.py

and commit the new folder beside those of the earlier formats. A folder that exists is never
written to: its models stand for those that users have saved, which cannot be trained again.
"""

import argparse
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import joblib
import numpy as np
from PIL import Image
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from sksubrec import (
    MaskPooler,
    make_paper_recognizer,
    make_recognizer,
    make_subcategory_recognizer,
    recognize,
)
from sksubrec._core.step import MODEL_FORMAT
from sksubrec.datasets import make_scenes
from sksubrec.features import _cues
from sksubrec.recognition import _encoder
from sksubrec.recognition._regression import _patch_prior
from sksubrec.workflow import load_model, save_model, train

KINDS = (
    "default",
    "paper",
    "presence",
    "whole-image",
    "pooler",
    "subcategories",
    "pretrained",
    "command",
)
COMMITTED = Path(__file__).parents[1] / "tests" / "saved_models" / f"format-{MODEL_FORMAT}"
# Photos are larger than the working size, so that the record covers shrinking and enlarging.
SIZE, MAX_SIDE = 96, 80
N_CLASSES = 3


def make_small(kind: str) -> Pipeline:
    """An unfitted pipeline with few atoms and segments."""
    if kind == "subcategories":
        model = make_subcategory_recognizer()
        model["encode"].set_params(n_clusters=6, n_atoms=16, n_components=16, max_side=MAX_SIDE)
        return model
    if kind == "pretrained":
        # The default precision depends on the processor.
        model = make_recognizer("dinov2").set_params(encode__side=84, encode__precision="float32")
    else:
        model = make_paper_recognizer() if kind == "paper" else make_recognizer()
        model["encode"].set_params(n_atoms=16, max_side=MAX_SIDE)
    model["propose"].set_params(n_segments=10, max_side=MAX_SIDE)
    if kind == "whole-image":
        return Pipeline([model.steps[1], model.steps[-1]])
    if kind == "pooler":
        model["regress"].set_params(quality=False, foreground=False)
        # Unlike most of scikit-learn's classifiers, this one has one state in all tested versions.
        ending = [("pool", MaskPooler()), ("classify", GaussianNB(var_smoothing=3))]
        return Pipeline(model.steps[:-1] + ending)
    return model


@contextmanager
def small_arrays() -> Iterator[None]:
    """Shrink the arrays that no parameter sizes, which would make each model 3 MB.

    Only training reads these sizes. A fitted model takes them from its own arrays.
    """
    with (
        patch.object(_cues, "_RESIDUAL_SHAPE", (4, 8)),
        patch.object(_encoder, "COLOR_PATCHES", replace(_cues.COLOR_PATCHES, n_atoms=8)),
        patch.object(_encoder, "COLORS", replace(_cues.COLORS, n_atoms=8)),
        patch.object(_patch_prior, "_HIDDEN_WIDTH", 4),
    ):
        yield


def scenes(n_samples: int, max_objects: int | None, seed: int) -> Bunch:
    return make_scenes(
        n_samples, n_classes=N_CLASSES, size=SIZE, max_objects=max_objects, random_state=seed
    )


def write_photos(folder: Path) -> list[Path]:
    """Photos of one object and of several, as files that outlast any change to `make_scenes`."""
    folder.mkdir()
    samples = scenes(16, None, seed=1).data + scenes(4, 3, seed=2).data
    paths = [folder / f"{index:02}.png" for index in range(len(samples))]
    for sample, path in zip(samples, paths, strict=True):
        # Not square, so that swapped axes show. A palette makes the file a third of the size.
        Image.fromarray(sample.image[8:]).quantize(64).save(path, optimize=True)
    return paths


@small_arrays()
def write_model(kind: str, path: Path) -> None:
    dataset = scenes(24, 2, seed=0) if kind == "presence" else scenes(12, None, seed=0)
    if kind == "command":
        # As `sksubrec train` does: with a baseline, class names and a checksum.
        save_model(train(dataset, make_small(kind)), path)
    else:
        model = make_small(kind).fit(dataset.data, dataset.target)
        joblib.dump(model, path, compress=9)


def write_record(model: Pipeline, photos: list[Path], path: Path) -> None:
    """Store scores with a row for each photo, and the objects with the photo of each."""
    results = list(recognize(model, photos))
    objects = [(index, each) for index, result in enumerate(results) for each in result.objects]
    record = {
        "predictions": model.predict(photos),
        "probabilities": model.predict_proba(photos),
        "scores": [result.scores for result in results],
        "photos": [index for index, _ in objects],
        "labels": [each.label for _, each in objects],
        "masks": [each.mask for _, each in objects],
    }
    if hasattr(model, "baseline_"):
        record["baseline_probabilities"] = model.baseline_.predict_proba(photos)
    np.savez_compressed(path, **record)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "folder", nargs="?", type=Path, default=COMMITTED, help="default: that of the tests"
    )
    parser.add_argument("--without", action="append", default=[], choices=KINDS, help="a kind")
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(
            f"{options.folder} exists. If fitted state has changed, raise MODEL_FORMAT and add a "
            "migration. Delete the folder only if no release has saved models in its format."
        )

    # A run that fails leaves no folder behind.
    with TemporaryDirectory() as temporary:
        folder = Path(temporary, "models")
        folder.mkdir()
        photos = write_photos(folder / "photos")
        for kind in KINDS:
            if kind not in options.without:
                path = folder / f"{kind}.joblib"
                write_model(kind, path)
                write_record(load_model(path), photos, path.with_suffix(".npz"))
        shutil.copytree(folder, options.folder)
    print(f"Saved the models in {options.folder}")


if __name__ == "__main__":
    main()
