import os
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from sksubrec import MaskPooler, Sample, make_paper_recognizer, make_recognizer
from sksubrec._core.segments import Segments
from sksubrec.datasets import make_scenes
from sksubrec.recognition import _bank, _encoder, _proposer

# Not square, so that swapped axes show.
HEIGHT, WIDTH = 64, 72


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real photos that SKSUBREC_DATA names."""
    if not os.environ.get("SKSUBREC_DATA"):
        pytest.skip("SKSUBREC_DATA is not set")
    return Path(os.environ["SKSUBREC_DATA"])


@pytest.fixture(scope="session")
def scenes():
    """Six training and three test photos of each of three classes. All arrays are read-only."""

    def generate(n_samples, seed):
        bunch = make_scenes(n_samples, n_classes=3, size=WIDTH, random_state=seed)
        samples = [Sample(each.image[:HEIGHT], each.mask[:HEIGHT]) for each in bunch.data]
        for array in (bunch.target, *(s.image for s in samples), *(s.mask for s in samples)):
            array.flags.writeable = False
        return samples, bunch.target

    (X, y), (X_test, y_test) = generate(18, 0), generate(9, 1)
    return Bunch(X=X, y=y, X_test=X_test, y_test=y_test)


@pytest.fixture(scope="session")
def make_model(tmp_path_factory):
    """Build a small pipeline. Proposals, the slowest part, come from one shared cache."""
    proposals = str(tmp_path_factory.mktemp("proposals"))

    def make(kind="default", *, memory=None, **params):
        model = (make_paper_recognizer if kind == "paper" else make_recognizer)(memory=memory)
        model["propose"].set_params(n_segments=16, max_side=WIDTH, memory=proposals)
        model["encode"].set_params(n_atoms=32, max_side=WIDTH)
        if kind == "whole image":
            model = Pipeline([model.steps[1], model.steps[-1]])
        elif kind == "pooler":
            ending = [("pool", MaskPooler()), ("classify", LogisticRegression(C=100))]
            model = Pipeline(model.steps[:-1] + ending)
        return model.set_params(**params)

    return make


@pytest.fixture(scope="session")
def fitted_model(make_model, scenes):
    """The one fitted pipeline of each kind. Copy it before changing it."""
    return cache(lambda kind: make_model(kind).fit(scenes.X, scenes.y))


@pytest.fixture(scope="session")
def fitted(fitted_model):
    return fitted_model("default")


@pytest.fixture(scope="session")
def inputs(make_model, fitted, scenes):
    """What each step of the default pipeline is given, by its name: `train` and `test`."""
    train, test, given = scenes.X, scenes.X_test, {}
    for name, step in make_model().steps:
        given[name] = Bunch(train=train, test=test)
        if name != "classify":
            train, test = step.fit_transform(train, scenes.y), fitted[name].transform(test)
    return given


@pytest.fixture(scope="session")
def outcome():
    """For each photo, a pipeline's probabilities followed by its selected mask, as one row."""

    def run(model, X):
        rows = []
        for _, step in model.steps[:-1]:
            X = step.transform(X)
            if isinstance(X, list) and hasattr(X[0], "selection"):
                rows = [np.array([record.selection.mask.to_masks().ravel() for record in X])]
        return np.hstack([model[-1].predict_proba(X), *rows])

    return run


@pytest.fixture
def calls(monkeypatch):
    """Count the expensive work that is done in this process."""
    counts = Counter()

    def count(name, module, attribute):
        original = getattr(module, attribute)

        def counted(*args, **kwargs):
            counts[name] += 1
            return original(*args, **kwargs)

        monkeypatch.setattr(module, attribute, counted)

    count("propose", _proposer, "propose_in")
    count("learn codebook", _encoder, "learn_cue")
    count("encode", _encoder, "encode")
    count("train regressors", _bank, "cross_fit_models")
    count("score", _bank, "predict_segment_scores")
    return counts


@pytest.fixture
def save_samples(tmp_path):
    """Write samples as PNG files, and return samples of their paths."""

    def save(samples, folder="photos"):
        (tmp_path / folder).mkdir()
        saved = []
        for index, sample in enumerate(samples):
            photo, mask = (tmp_path / folder / f"{index}{end}.png" for end in ("", "_mask"))
            Image.fromarray(sample.image).save(photo)
            Image.fromarray(sample.mask).save(mask)
            saved.append(Sample(photo, mask))
        return saved

    return save


@pytest.fixture(scope="session")
def random_segments():
    """Segments on blocky superpixels. The first is empty, the second full, the third one piece."""

    def make(rng, shape, n_segments=6):
        n_superpixels = int(rng.integers(1, 30))
        blocks = rng.integers(n_superpixels, size=(6, 6), dtype=np.uint16)
        rows, columns = (np.sort(rng.integers(6, size=side)) for side in shape)
        superpixels = np.ascontiguousarray(blocks[np.ix_(rows, columns)])
        members = rng.random((n_segments, n_superpixels)) < rng.random((n_segments, 1))
        members[:3] = [[False], [True], [False]]
        members[2, superpixels[-1, -1]] = True
        superpixels.flags.writeable = members.flags.writeable = False
        return Segments(superpixels, members, shape)

    return make
