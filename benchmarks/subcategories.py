"""Measure make_subcategory_recognizer() on Caltech-101, and RelevanceClassifier on noisy digits."""

import tempfile
import time
from argparse import Namespace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from _configurations import CONFIGURATIONS
from _distortions import DISTORTIONS
from _protocol import Result, Split, make_parser, print_table, remember, split_caltech, summarize
from _timing import peak_gigabytes
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from sksubrec import make_recognizer, make_subcategory_recognizer
from sksubrec._core.masks import decode_mask
from sksubrec._core.records import Record, as_records
from sksubrec._inference import Localization, Predictor, get_subcategory_localizer
from sksubrec.metrics import mask_iou
from sksubrec.subcategories import RelevanceClassifier

ENCODERS = {
    "default": {},
    "region descriptors alone (`n_parts=1`)": {"encode__n_parts": 1},
    "untempered posteriors (`temperature=1`)": {"encode__temperature": 1.0},
}
CLASSIFIERS = {
    "learned, neighbour": {},
    "uniform, neighbour": {"max_iter": 0},
    "learned, linear": {"rule": "linear"},
}
MASKS = ["learned relevances", "uniform relevances", "most salient region", "whole frame"]


def digits(options: Namespace) -> None:
    results = []
    for seed in options.seeds:
        X, y = load_digits(return_X_y=True)
        X = np.hstack([X, np.random.default_rng(seed).uniform(0, 16, (len(X), 200))])
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
        models = {name: RelevanceClassifier(**settings) for name, settings in CLASSIFIERS.items()}
        results.append({k: 100 * m.fit(X, y).score(X_test, y_test) for k, m in models.items()})
    print_table(list(CLASSIFIERS), [[summarize(results, name) for name in CLASSIFIERS]])


def fit_times(options: Namespace) -> None:
    """Without a cache, on one thread. The peak memory is the process's so far, so ours go first."""
    runs = [(make_subcategory_recognizer, per_class) for per_class in sorted(options.timed)]
    runs += [] if options.alone else [(make_recognizer, max(options.timed))]
    rows = []
    for factory, per_class in runs:
        split = split_caltech(options.data, per_class, options.seeds[0], n_masks=0)
        start = time.process_time()
        with threadpool_limits(1):
            factory().fit(split.train, split.train_labels)
        figures = [len(split.train), round(time.process_time() - start), f"{peak_gigabytes():.1f}"]
        rows.append([f"`{factory.__name__}()`", *map(str, figures)])
    print_table(["model", "photos", "CPU seconds to fit", "peak memory so far (GB)"], rows)


def ablation(options: Namespace) -> None:
    rows, masks = [], []
    for name, settings in ENCODERS.items():
        model = _model(options).set_params(**settings)
        results = [
            remember(
                options,
                f"subcategories, {name}, {options.per_class} a class, seed {seed}",
                model,
                partial(_ablate, model, _split(options, seed), with_masks=not settings),
            )
            for seed in options.seeds
        ]
        rows.append([name, *(summarize(results, each) for each in CLASSIFIERS)])
        masks = masks or [
            [each, *(summarize([r[each] for r in results], key) for key in ("inside", "iou"))]
            for each in MASKS
        ]
    print_table(["encoder", *CLASSIFIERS], rows)
    print_table(["regions weighed by", "relevance inside the true mask (%)", "mask IoU"], masks)


def _ablate(model: Pipeline, split: Split, with_masks: bool) -> dict:
    encoder = model["encode"]
    train = encoder.fit_transform(split.train, split.train_labels)
    records, test = Predictor([encoder]).transform(as_records(split.test))
    n_classes = np.count_nonzero(encoder.sharing_, axis=0)
    result: dict = {"subcategories": len(n_classes), "shared": int(np.sum(n_classes > 1))}
    selected = []
    for name, settings in CLASSIFIERS.items():
        classifier = clone(model["classify"]).set_params(**settings).fit(train, split.train_labels)
        result[name] = 100 * balanced_accuracy_score(split.test_labels, classifier.predict(test))
        if with_masks and classifier.rule == "neighbor":
            localizer = get_subcategory_localizer(Predictor([encoder, classifier]))
            relevances = [each.region_relevances for each in localizer.explain(records, test)]
            selected.append(list(zip(localizer.localize(records, test), relevances, strict=True)))
    if with_masks:
        selected += [[_only(r, r.results["detections"].salience.argmax()) for r in records]]
        selected += [[_only(r, 0) for r in records]]
        result |= dict(zip(MASKS, map(_measure_masks, selected), strict=True))
    return result


def _only(record: Record, region: int) -> tuple[Localization, NDArray]:
    """Return the mask and the region relevances with all the relevance on one region."""
    regions = record.results["detections"].regions
    return Localization(record, regions.take([region])), np.arange(len(regions)) == region


def _measure_masks(results: list[tuple[Localization, NDArray]]) -> Result:
    """A region's relevance is spread evenly over its pixels."""
    rows = []
    for localization, relevances in results:
        if (record := localization.record).sample.mask is not None:
            truth, regions = decode_mask(record.sample.mask), record.results["detections"].regions
            _, inside, _ = regions.coverage(truth.object).agreement(regions.members)
            iou = mask_iou(truth, localization.predict_full_size_mask())
            rows.append((100 * relevances @ inside, iou))
    return dict(zip(("inside", "iou"), np.mean(rows, axis=0).tolist(), strict=True))


def robustness(options: Namespace) -> None:
    whole = CONFIGURATIONS["whole-image pipeline"](memory=options.cache, n_jobs=options.jobs)
    models = {"subcategories": _model(options), "whole-image pipeline": whole}
    results: dict[str, list[Result]] = {name: [] for name in models}
    for (name, model), seed in product(models.items(), options.seeds):
        title = f"{name}, {options.per_class} a class, {options.distorted} distorted, seed {seed}"
        split = _split(options, seed, n_test=options.distorted)
        results[name].append(remember(options, title, model, partial(_distort, model, split, seed)))
    rows = [[each, *(summarize(r, each) for r in results.values())] for each in DISTORTIONS]
    print_table(["change to the test photos", *models], rows)


def _distort(model: Pipeline, split: Split, seed: int) -> Result:
    model = clone(model).fit(split.train, split.train_labels).set_params(encode__memory=None)
    result = {}
    for name, distortion in DISTORTIONS.items():
        rng = np.random.default_rng(seed)
        predicted = model.predict([distortion(sample, rng) for sample in split.test])
        result[name] = 100 * balanced_accuracy_score(split.test_labels, predicted)
    return result


def _model(options: Namespace) -> Pipeline:
    return make_subcategory_recognizer(memory=options.cache, n_jobs=options.jobs)


def _split(options: Namespace, seed: int, **sizes: int) -> Split:
    return split_caltech(options.data, options.per_class, seed, n_masks=0, **sizes)


PARTS = {"time": fit_times, "digits": digits, "ablation": ablation, "robustness": robustness}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    parser.add_argument("--per-class", type=int, default=30, help="training photos")
    parser.add_argument("--distorted", type=int, default=10, help="test photos a class to distort")
    parser.add_argument("--timed", type=int, nargs="+", default=[10, 30], help="photos a class")
    parser.add_argument("--alone", action="store_true", help="do not time make_recognizer() too")
    options = parser.parse_args()
    # The rows share their trees and descriptors through the cache, so there always is one.
    with tempfile.TemporaryDirectory() as folder:
        options.cache = options.cache or Path(folder)
        for name, part in PARTS.items():
            if name in options.parts:
                part(options)


if __name__ == "__main__":
    main()
