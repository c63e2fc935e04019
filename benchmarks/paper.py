"""The paper's Table 2 and Figure 3, and an ablation of what the default adds, on Caltech-101."""

from argparse import Namespace
from functools import partial
from itertools import product

import numpy as np
from _configurations import ABLATIONS, PAPER_ROWS, run_caltech
from _protocol import Result, make_parser, measure, print_table, remember, split_caltech, summarize
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import Pipeline

from sksubrec import Sample, make_recognizer
from sksubrec.metrics import mask_iou

SIZES = (5, 10, 15, 20, 25, 30)
PAPER_SIZES = (15, 30)
ENTROPY_WEIGHTS = (0, 1.5, 15, 150)
FACILITY_COSTS = (0.5, 2, 32)
FIGURE_MEASURES = {
    "accuracy": "accuracy (%)",
    "iou": "mask IoU",
    "segments": "segments selected",
    "changed": "masks changed (%)",
}
# Two masks of one photo differ at a glance when their IoU is below this.
VISIBLY_OTHER = 0.9


def table_2(options: Namespace) -> None:
    rows = []
    for name in ["default", *PAPER_ROWS]:
        sizes = SIZES if name == "default" else PAPER_SIZES
        cells = {
            n: summarize([run_caltech(options, name, n, s) for s in options.seeds], "accuracy")
            for n in sizes
        }
        rows.append([name, *(cells.get(n, "") for n in SIZES)])
    print_table(["accuracy (%)", *map(str, SIZES)], rows)


def ablation(options: Namespace) -> None:
    def run(name: str) -> list[Result]:
        return [
            run_caltech(options, name, options.per_class, seed, n_test=options.test_per_class)
            for seed in options.seeds
        ]

    default = run("default")
    variants = {name: run(name) for name in ABLATIONS}
    variants["no refinement"] = [{**result, "iou": result["unrefined"]} for result in default]
    rows = [["default", summarize(default, "accuracy"), summarize(default, "iou")]]
    for name, results in variants.items():
        rows.append([name, *(summarize(results, m, default) for m in ("accuracy", "iou"))])
    print_table([f"{options.per_class} a class", "accuracy (%)", "mask IoU"], rows)


def _search(options: Namespace, seed: int) -> list[Result]:
    """Score each point of the grid on the test photos, and compare its masks with the default's."""
    split = split_caltech(options.data, options.per_class, seed, n_test=options.test_per_class)
    model = make_recognizer(memory=options.cache, n_jobs=options.jobs)
    usual = clone(model)[:-1].fit(split.train, split.train_labels).transform(split.test)

    def score(fitted: Pipeline, X: list[Sample], y: NDArray) -> Result:
        records = fitted[:-1].transform(X)
        agreements = [
            mask_iou(record.selection.mask.to_masks()[0], other.selection.mask.to_masks()[0])
            for record, other in zip(records, usual, strict=True)
        ]
        return {
            **measure(fitted, [records], y, options.jobs),
            "segments": float(np.mean([len(record.selection.indices[0]) for record in records])),
            "changed": 100 * float(np.mean(np.less(agreements, VISIBLY_OTHER))),
        }

    search = GridSearchCV(
        model,
        {"select__entropy_weight": ENTROPY_WEIGHTS, "select__facility_cost": FACILITY_COSTS},
        scoring=score,
        cv=PredefinedSplit([-1] * len(split.train) + [0] * len(split.test)),
        refit=False,
        error_score="raise",
    ).fit(split.train + split.test, np.r_[split.train_labels, split.test_labels])
    columns = [search.cv_results_[f"mean_test_{name}"].tolist() for name in FIGURE_MEASURES]
    return [dict(zip(FIGURE_MEASURES, point, strict=True)) for point in zip(*columns, strict=True)]


def figure_3(options: Namespace) -> None:
    title = f"{ENTROPY_WEIGHTS} x {FACILITY_COSTS}, {options.per_class}, {options.test_per_class}"
    grids = [
        remember(options, f"{title}, {seed}", make_recognizer(), partial(_search, options, seed))
        for seed in options.seeds
    ]
    points = zip(product(ENTROPY_WEIGHTS, FACILITY_COSTS), zip(*grids, strict=True), strict=True)
    print_table(
        ["lambda", "delta", *FIGURE_MEASURES.values()],
        [
            [*map(str, point), *(summarize(results, name) for name in FIGURE_MEASURES)]
            for point, results in points
        ],
    )


PARTS = {"table2": table_2, "figure3": figure_3, "ablation": ablation}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--per-class", type=int, default=10, help="for figure3 and ablation")
    parser.add_argument("--test-per-class", type=int, default=15, help="for those two as well")
    options = parser.parse_args()
    if options.cache is None:
        parser.error("rows share most of their work, so give a folder for it with --cache")
    for part in options.parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
