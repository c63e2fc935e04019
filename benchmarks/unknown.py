"""How `recognize` scores images of no trained class, with few Caltech-101 classes of 10 images."""

from argparse import Namespace
from dataclasses import dataclass
from functools import partial

import numpy as np
from _protocol import make_parser, print_table, remember, split_caltech
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from sksubrec import Sample, make_recognizer
from sksubrec._core.records import as_records
from sksubrec._inference import Classification, Predictor

TRAINING_PER_CLASS = 10
MIN_SCORE = 0.5
# For each class count: the random class subsets per seed, and the test images per class.
PROTOCOL = {2: (8, 20), 5: (4, 20), 50: (1, 10)}
COLUMNS = {
    "answered": "test images answered",
    "accuracy": "accuracy",
    "kept": "correct answers kept",
    "dropped": "unrelated dropped",
    "dropped_without_rejection": "with `reject_unknown=False`",
    "contentless_unknown": "blank and noise unknown",
}


@dataclass(frozen=True)
class Task:
    train: list[Sample]
    train_labels: NDArray
    test: list[Sample]
    test_labels: NDArray
    unrelated: list[Sample]


def draw_task(root: str, class_count: int, seed: int, subset_index: int) -> Task:
    """Draw the trained classes, and one unrelated image from each of the other classes."""
    split = split_caltech(root, TRAINING_PER_CLASS, seed, n_test=PROTOCOL[class_count][1])
    # Faces_easy contains crops of the images in Faces, and the background class contains objects.
    names = np.setdiff1d(split.train_labels, ["BACKGROUND_Google", "Faces_easy"])
    names = np.random.default_rng([seed, class_count, subset_index]).permutation(names)
    train, test = (
        np.flatnonzero(np.isin(labels, names[:class_count]))
        for labels in (split.train_labels, split.test_labels)
    )
    unrelated = [np.flatnonzero(split.test_labels == name)[0] for name in names]
    return Task(
        [split.train[index] for index in train],
        split.train_labels[train],
        [split.test[index] for index in test],
        split.test_labels[test],
        [split.test[index] for index in unrelated[class_count:]],
    )


def make_contentless_images(seed: int) -> list[NDArray[np.uint8]]:
    """Return uniform images, and uniform, Gaussian and binary noise of several sizes."""
    rng = np.random.default_rng(seed)
    colors = [(0, 0, 0), (255, 255, 255), (128, 128, 128), rng.integers(256, size=3)]
    images = [np.full((200, 300, 3), color) for color in colors]
    images += [rng.integers(256, size=shape) for shape in [(96, 96, 3), (300, 200), (900, 1200, 3)]]
    images += [rng.normal(mean, mean / 4, (240, 300, 3)) for mean in (16, 128)]
    images.append(255 * rng.integers(2, size=(200, 200)))
    return [image.clip(0, 255).astype(np.uint8) for image in images]


def classify_images(model: Pipeline, images: list) -> list[Classification]:
    """Compute the labels and scores of `recognize`, but with the cache and without masks."""
    return Predictor.from_model(model).classify(as_records(images))


def measure_task(model: Pipeline, task: Task, seed: int) -> dict[str, float]:
    """Fit, and return the fractions in `COLUMNS`. An unknown image counts as an error."""
    model.fit(task.train, task.train_labels)
    test, unrelated, contentless = (
        classify_images(model, images)
        for images in (task.test, task.unrelated, make_contentless_images(seed))
    )
    pairs = zip(test, task.test_labels, strict=True)
    correct = [result for result, label in pairs if label in result.predicted.values()]
    flags = {
        "answered": [not result.is_outlier for result in test],
        "kept": [result.object_scores.max() >= MIN_SCORE for result in correct],
        "dropped": [result.object_scores.max() < MIN_SCORE for result in unrelated],
        "dropped_without_rejection": [result.scores.max() < MIN_SCORE for result in unrelated],
        "contentless_unknown": [result.is_outlier for result in contentless],
    }
    fractions = {name: float(np.mean(values)) for name, values in flags.items()}
    return {"accuracy": len(correct) / len(test), **fractions}


def measure_row(options: Namespace, features: str, class_count: int) -> list[str]:
    results = []
    for seed in options.seeds:
        for subset_index in range(PROTOCOL[class_count][0]):
            task = draw_task(options.data, class_count, seed, subset_index)
            model = make_recognizer(features, n_jobs=options.jobs, memory=options.cache)
            name = f"unknown {features}, {class_count} classes, seed {seed}, subset {subset_index}"
            results.append(remember(options, name, model, partial(measure_task, model, task, seed)))
    cells = [features, str(class_count)]
    for name in COLUMNS:
        values = 100 * np.array([result[name] for result in results])
        value_range = f" ({values.min():.0f} to {values.max():.0f})"
        cells.append(f"{values.mean():.1f}%" + value_range * (name in ("kept", "dropped")))
    return cells


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--features", nargs="+", default=["sift"], choices=["sift", "dinov2"])
    parser.add_argument(
        "--class-counts", type=int, nargs="+", default=[*PROTOCOL], choices=PROTOCOL
    )
    options = parser.parse_args()
    rows = [
        measure_row(options, features, class_count)
        for features in options.features
        for class_count in options.class_counts
    ]
    print_table(["features", "classes", *COLUMNS.values()], rows)


if __name__ == "__main__":
    main()
