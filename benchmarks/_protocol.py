"""The Caltech-101 protocol, and results that are kept so that a long run can be resumed."""

import argparse
import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline

from sksubrec import Sample
from sksubrec._core.cache import digest
from sksubrec._core.masks import decode_mask
from sksubrec._core.parallel import map_photos
from sksubrec._core.records import Record
from sksubrec._core.step import ALGORITHM_VERSION
from sksubrec._inference import localize_selection
from sksubrec.datasets import load_caltech101
from sksubrec.metrics import mask_iou

MAX_TEST_A_CLASS = 50
Result = dict[str, float]


@dataclass(frozen=True)
class Split:
    train: list[Sample]
    train_labels: NDArray
    test: list[Sample]
    test_labels: NDArray


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", help="the folder that holds 101_ObjectCategories and Annotations")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="of the splits")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument(
        "--cache", type=Path, help="keep steps' results and finished rows here; clear it to rerun"
    )
    return parser


_load = cache(load_caltech101)


def split_caltech(
    root: str, per_class: int, seed: int, n_masks: int | None = None, n_test: int = MAX_TEST_A_CLASS
) -> Split:
    """Draw `per_class` training photos and up to `n_test` others from each class.

    With `n_masks`, only that many training photos of each class keep their mask.
    """
    caltech, rng = _load(root), np.random.default_rng(seed)
    orders = [rng.permutation(np.flatnonzero(caltech.target == c)) for c in caltech.target_names]
    train = np.concatenate([order[:per_class] for order in orders])
    test = np.concatenate([order[per_class:][:n_test] for order in orders])
    masked = set(np.concatenate([order[:n_masks] for order in orders]))
    return Split(
        [caltech.data[i] if i in masked else Sample(caltech.data[i].image) for i in train],
        caltech.target[train],
        [caltech.data[i] for i in test],
        caltech.target[test],
    )


def evaluate(model: Pipeline, split: Split, n_jobs: int) -> Result:
    """Fit, then `measure` on the test photos."""
    model.fit(split.train, split.train_labels)
    return measure(model, in_batches(model, split.test), split.test_labels, n_jobs)


def in_batches(model: Pipeline, samples: list[Sample]) -> Iterator[list[Record]]:
    """The input of the last step, about a thousand photos at a time."""
    for start in range(0, len(samples), 1024):
        yield model[:-1].transform(samples[start : start + 1024])


def measure(
    model: Pipeline, batches: Iterable[list[Record]], labels: NDArray, n_jobs: int
) -> Result:
    """Mean per-class accuracy in percent and the mean IoU of the masks, from selected records.

    "iou" is that of the final masks, and "unrefined" that of their superpixels. Rejection of
    unknown images is off: the labels are those of ``predict``.
    """
    predicted, overlaps = [], []

    def overlap(record: Record) -> tuple[float, float]:
        truth = decode_mask(record.sample.mask)
        final = localize_selection(record).predict_full_size_mask()
        coarse = record.selection.mask.to_masks()[0] if "selection" in record.results else final
        return mask_iou(truth, final), mask_iou(truth, coarse)

    for records in batches:
        predicted += list(model[-1].predict(records))
        masked = [record for record in records if record.sample.mask is not None]
        overlaps += map_photos(
            overlap, masked, title="Cutting out", n_jobs=n_jobs, verbose=None, prefer="threads"
        )
    accuracy = 100 * balanced_accuracy_score(labels, predicted)
    iou, unrefined = np.mean(overlaps, axis=0).tolist()
    return {"accuracy": accuracy, "iou": iou, "unrefined": unrefined}


def remember(
    options: argparse.Namespace, name: str, model: Pipeline, compute: Callable[[], Any]
) -> Any:
    """The stored JSON result for this name, data and model, or else that of `compute()`."""
    settings = {
        parameter: value
        for parameter, value in model.get_params().items()
        if isinstance(value, str | int | float | tuple | None)
        and not parameter.endswith(("memory", "n_jobs"))
    }
    key = digest(ALGORITHM_VERSION, name, str(Path(options.data).resolve()), settings)
    path = options.cache and options.cache / "rows" / f"{key}.json"
    if path and path.exists():
        return json.loads(path.read_text())
    start = time.perf_counter()
    result = compute()
    print(f"{name}: {str(result)[:200]} in {time.perf_counter() - start:.0f} s", flush=True)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(result))
        path.with_suffix(".part").replace(path)
    return result


def summarize(results: Sequence[Result], name: str, less: Sequence[Result] = ()) -> str:
    """The mean over splits and, if there are several, the standard deviation.

    With `less`, those of the difference from these results on the same splits.
    """
    values = np.array([result[name] for result in results])
    values -= [result[name] for result in less] or 0
    digits = 3 if name == "iou" else 1
    spread = f" ± {values.std(ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{values.mean():{'+' if less else ''}z.{digits}f}{spread}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """Print in Markdown, as the manual holds it."""
    print()
    for cells in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(cells) + " |")
