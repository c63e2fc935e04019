"""The default pipeline, through the calls that users make."""

from argparse import Namespace
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import _peers
import joblib
import numpy as np
from _protocol import split_caltech
from _timing import Row, peak_gigabytes, race, seconds
from joblib.externals.loky import get_reusable_executor
from PIL import Image
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

from sksubrec import Sample, make_recognizer, recognize
from sksubrec._core.images import read_photo

_MODEL = "model.joblib"
# GrabCut is timed on one training photo in this many.
_GRABCUT_STRIDE = 15


def _model(options: Namespace) -> Pipeline:
    path = options.model or options.work / _MODEL
    if not path.exists():
        raise ImportError("Run the part fit first, or give --model", name="a model")
    return joblib.load(path)


def _test_paths(options: Namespace, n: int) -> list[str]:
    test = split_caltech(options.data, 30, seed=1).test
    return [test[i].image for i in np.random.default_rng(0).permutation(len(test))[:n]]


def _consume(model: Pipeline, photos: Iterable, n_jobs: int = 1) -> None:
    deque(recognize(model, photos, n_jobs=n_jobs, verbose=False), maxlen=0)


def fit(options: Namespace) -> Iterator[Row]:
    split, model = split_caltech(options.data, 30, seed=1), make_recognizer(verbose=False)
    ours, peak = seconds(partial(model.fit, split.train, split.train_labels)), peak_gigabytes()
    joblib.dump(model, options.work / _MODEL)
    cuts = (_peers.grabcut(read_photo(s, 300).pixels) for s in split.train[::_GRABCUT_STRIDE])
    theirs = np.mean([seconds(cut) for cut in cuts]) * len(split.train)
    checks = {f"{peak:.1f} GB": peak < 4}
    against = f"GrabCut on them, from 1 in {_GRABCUT_STRIDE}"
    yield Row("`fit`, 102 x 30 photos", against, (ours, theirs), at_most=1, checks=checks)


def one_photo(options: Namespace) -> Iterator[Row]:
    paths = _test_paths(options, 100)
    cuts = [_peers.grabcut(read_photo(path, 300).pixels) for path in paths]
    model = _model(options)
    ours = [partial(_consume, model, [path]) for path in paths]
    ours[0]()
    times = race(zip(ours, cuts, strict=True), 1)
    yield Row("`recognize`, file to label and mask", "OpenCV GrabCut, mask only", times, 2.5)


def search(options: Namespace) -> Iterator[Row]:
    split = split_caltech(options.data, 30, seed=1)
    chosen = np.flatnonzero(np.isin(split.train_labels, np.unique(split.train_labels)[5::10]))
    X, y = [split.train[i] for i in chosen], split.train_labels[chosen]
    grid = {
        "select__entropy_weight": [0, 0.75, 1.5, 3, 6],
        "select__facility_cost": [0.5, 1, 2, 4, 8],
    }
    once, often = (make_recognizer(memory=options.work / name, verbose=False) for name in "ab")
    theirs = seconds(partial(cross_val_score, once, X, y, cv=3, error_score="raise"))
    ours = seconds(partial(GridSearchCV(often, grid, cv=3, error_score="raise").fit, X, y))
    work = "`GridSearchCV`, 5 x 5, 3 folds and refit, 10 x 30 photos"
    yield Row(work, "one `cross_val_score`", (ours, theirs), at_most=3)


def workers(options: Namespace) -> Iterator[Row]:
    model, paths = _model(options), _test_paths(options, 1000)
    _consume(model, paths[:1])
    single = race([tuple(partial(_consume, model, [p], n) for n in (2, 1)) for p in paths[:5]], 1)

    def with_fresh_workers() -> None:
        _consume(model, paths, 2)
        get_reusable_executor(reuse=True).shutdown(wait=False)

    times = race([(with_fresh_workers, partial(_consume, model, paths))], 3)
    yield Row("`recognize`, 1,000 photos, `n_jobs=2`", "`n_jobs=1`", times, 1.8)
    yield Row("`recognize`, one photo, `n_jobs=2`", "`n_jobs=1`", single, at_most=1.5)


def scaling(options: Namespace) -> Iterator[Row]:
    if options.eth80 is None:
        raise ImportError("ETH-80 was not given", name="ETH-80")
    folders = sorted(path for path in options.eth80.iterdir() if path.name.isdigit())
    rng, times = np.random.default_rng(0), []
    for per_class in (300, 30):
        paths = [p for f in folders for p in rng.permutation(sorted(f.glob("*/*.png")))[:per_class]]
        X = [Sample(path, path.parent / "maps" / f"{path.stem}-map.png") for path in paths]
        y = [path.parents[1].name for path in paths]
        times.append(seconds(partial(make_recognizer(verbose=False).fit, X, y)))
    yield Row("`fit`, 8 x 300 photos of ETH-80", "8 x 30", tuple(times), at_most=12)


def large_photo(options: Namespace) -> Iterator[Row]:
    def decode(path: Path) -> None:
        with Image.open(path) as image:
            image.load()

    model, pairs = _model(options), []
    for index, source in enumerate(_test_paths(options, 5)):
        path = options.work / f"{index}.jpg"
        photo = Image.fromarray(read_photo(source).pixels)
        photo.resize((6000, 4000), Image.Resampling.BICUBIC).save(path, quality=92)
        pairs.append((partial(_consume, model, [path]), partial(decode, path)))
    times, peak = race(pairs, 3), peak_gigabytes()
    work, checks = "`recognize`, a 24-megapixel JPEG", {f"{peak:.2f} GB": peak < 1}
    yield Row(work, "Pillow decoding it", times, at_most=5, checks=checks)


def stream(options: Namespace) -> Iterator[Row]:
    """A small model keeps this short. Photos and masks have their own size all the same."""
    import psutil

    split = split_caltech(options.data, 10, seed=1)
    model = make_recognizer(verbose=False).set_params(
        propose__max_side=32, propose__n_segments=10, encode__max_side=32, encode__n_atoms=32
    )
    model.fit(split.train[:30], split.train_labels[:30])
    paths = islice(cycle(_test_paths(options, 10_000)), 10_000)
    results = recognize(model, paths, n_jobs=2)
    times, held = [], []
    for _ in range(10):
        times.append(seconds(lambda: deque(islice(results, 1000), maxlen=0)))
        processes = [psutil.Process(), *psutil.Process().children()]
        held.append(sum(process.memory_info().rss for process in processes) / 1e6)
    checks = {f"{held[-1]:.0f} MB with workers against {held[0]:.0f}": held[-1] < held[0] + 20}
    work = "`recognize`, 10,000 paths, a small model, `n_jobs=2`"
    yield Row(work, "the first 1,000", (sum(times), times[0]), at_most=11, checks=checks)


def pretrained(options: Namespace) -> Iterator[Row]:
    import torch
    from transformers import AutoModel

    split, paths = split_caltech(options.data, 2, seed=1), _test_paths(options, 30)
    model = make_recognizer("dinov2", verbose=False).fit(split.train, split.train_labels)
    network, pixels = AutoModel.from_pretrained(model["encode"].model), torch.randn(1, 3, 224, 224)
    forward = partial(torch.inference_mode()(network), pixels)
    for n_threads, title in [(1, ""), (2, ", 2 threads")]:
        torch.set_num_threads(n_threads)
        times = race([(partial(_consume, model, [path]), forward) for path in paths], 3)
        work = f"`recognize` with DINOv2, 102 classes{title}"
        yield Row(work, "one float32 forward pass at 224 px", times, at_most=1.5)
