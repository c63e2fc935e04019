"""The paper's Table 1 on PASCAL VOC 2007: average precision, and the IoU of the classes' masks."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from _configurations import CONFIGURATIONS, PRESENCE_MODELS, PRETRAINED_MODELS
from _protocol import in_batches, print_table, remember
from _timing import peak_gigabytes
from numpy.typing import NDArray
from PIL import Image
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from sksubrec import recognize
from sksubrec.datasets import load_voc
from sksubrec.metrics import voc_average_precision

# From Table 1 of Zhu, Jiang and Shao (2014), in the order of VOC's classes.
PUBLISHED = {
    "whole image": "74.8 65.2 50.7 70.9 28.7 68.8 78.5 61.7 54.3 48.6 "
    "51.8 44.1 76.6 66.9 83.5 30.8 44.6 53.4 78.2 53.5 59.3",
    "FL": "81.2 82.2 56.7 73.5 56.2 76.5 88.5 67.8 58.0 60.1 "
    "61.7 48.1 85.1 77.8 89.3 45.5 60.6 64.4 84.3 69.2 69.3",
    "FL+EN": "83.7 82.5 63.3 77.3 58.0 80.2 89.4 68.8 63.1 63.7 "
    "67.4 53.5 86.4 82.7 90.5 48.4 62.0 67.9 87.2 71.5 72.4",
}
_VOID = 255


def class_overlaps(model: Pipeline, test: Bunch) -> NDArray[np.float64]:
    """VOC's segmentation measure: each class's IoU over all pixels, with the background first.

    A pixel goes to the likeliest class that is predicted and whose mask holds it. Rejection of
    unknown images is off, as it is for the average precision.
    """
    photos = [Path(sample.image) for sample in test.data if sample.mask is not None]
    n_labels = 1 + len(test.target_names)
    counts = np.zeros(n_labels**2, np.intp)
    for photo, found in zip(photos, recognize(model, photos, reject_unknown=False), strict=True):
        truth = np.asarray(Image.open(photo.parents[1] / "SegmentationClass" / f"{photo.stem}.png"))
        labels = np.zeros(truth.shape, np.intp)
        for each in reversed(found.objects):
            labels[each.mask] = 1 + each.label
        counts += np.bincount((labels * n_labels + truth)[truth != _VOID], minlength=n_labels**2)
    table = counts.reshape(n_labels, n_labels)
    return table.diagonal() / np.maximum(table.sum(0) + table.sum(1) - table.diagonal(), 1)


def evaluate(model: Pipeline, train: Bunch, test: Bunch) -> dict[str, list[float]]:
    model.fit(train.data, train.target)
    scores = np.vstack([model[-1].decision_function(each) for each in in_batches(model, test.data)])
    precisions = voc_average_precision(test.target, scores, difficult=test.difficult, average=None)
    overlaps = class_overlaps(model, test).tolist() if "select" in model.named_steps else []
    return {"precisions": precisions.tolist(), "overlaps": overlaps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the VOC2007 folder, with both halves unpacked into it")
    parser.add_argument(
        "--models", nargs="+", choices=PRESENCE_MODELS + PRETRAINED_MODELS, default=PRESENCE_MODELS
    )
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--cache", type=Path, help="keep steps' results and finished rows here")
    options = parser.parse_args()

    train, test = (load_voc(options.data, split) for split in ("trainval", "test"))
    columns = {}
    for name in options.models:
        model = CONFIGURATIONS[name](memory=options.cache, n_jobs=options.jobs)
        result = remember(options, f"VOC, {name}", model, partial(evaluate, model, train, test))
        precisions, overlaps = (100 * np.array(result[key]) for key in ("precisions", "overlaps"))
        columns[name] = [f"{value:.1f}" for value in (*precisions, precisions.mean())]
        columns[name].append(f"{overlaps.mean():.1f}" if len(overlaps) else "")
        if name in PUBLISHED:
            columns[f"{name}, published"] = [*PUBLISHED[name].split(), ""]
    titles = [*test.target_names, "mean AP", "mean class IoU"]
    print_table(["%", *columns], [list(row) for row in zip(titles, *columns.values(), strict=True)])
    print(f"\nPeak memory: {peak_gigabytes():.1f} GB, without worker processes or cached work")


if __name__ == "__main__":
    main()
