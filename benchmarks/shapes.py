"""The paper's protocol for the ETHZ Shape Classes, on that set or on SYSU-Shapes.

Half of each class trains and half tests, five times over. It gives each class's average precision,
as in the paper's Table 3, and ROC curves, as in its Figure 6.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from _configurations import CONFIGURATIONS, PRESENCE_MODELS, PRETRAINED_MODELS
from _protocol import in_batches, print_table, remember, summarize
from _sysu import load_sysu
from sklearn.metrics import roc_curve
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from sksubrec.datasets import load_ethz
from sksubrec.metrics import voc_average_precision

LOADERS = {"SYSU-Shapes": load_sysu, "ETHZ": load_ethz}
FALSE_ALARMS = np.linspace(0, 1, 201)


def evaluate(model: Pipeline, shapes: Bunch, seed: int) -> dict[str, list]:
    """Each class's average precision, and its hit rate at each of FALSE_ALARMS."""
    train, test, train_labels, labels = train_test_split(
        shapes.data, shapes.target, test_size=0.5, stratify=shapes.target, random_state=seed
    )
    model.fit(train, train_labels)
    scores = np.vstack([model[-1].decision_function(each) for each in in_batches(model, test)])
    curves = [roc_curve(*column)[:2] for column in zip(labels.T, scores.T, strict=True)]
    return {
        "precisions": (100 * voc_average_precision(labels, scores, average=None)).tolist(),
        "hits": [np.interp(FALSE_ALARMS, *curve).tolist() for curve in curves],
    }


def draw_curves(results: dict[str, list[dict]], classes: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((3 * len(classes), 3.2), layout="constrained")
    for column, axes in enumerate(figure.subplots(1, len(classes), sharey=True)):
        for name, repeats in results.items():
            hits = np.mean([repeat["hits"][column] for repeat in repeats], axis=0)
            axes.plot(FALSE_ALARMS, hits, label=name)
        axes.set(title=classes[column], xlabel="false positive rate")
    figure.axes[0].set_ylabel("true positive rate")
    figure.axes[-1].legend(loc="lower right")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=LOADERS)
    parser.add_argument("data", type=Path, help="the folder of its five classes")
    parser.add_argument(
        "--models", nargs="+", choices=PRESENCE_MODELS + PRETRAINED_MODELS, default=PRESENCE_MODELS
    )
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5], help="of the splits"
    )
    parser.add_argument("--roc", type=Path, help="save the mean ROC curves as this picture")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--cache", type=Path, help="keep steps' results and finished rows here")
    options = parser.parse_args()

    shapes, results, rows = LOADERS[options.set](options.data), {}, []
    classes = shapes.target_names.tolist()
    for name in options.models:
        model = CONFIGURATIONS[name](memory=options.cache, n_jobs=options.jobs)
        results[name] = [
            remember(options, f"{name}, seed {seed}", model, partial(evaluate, model, shapes, seed))
            for seed in options.seeds
        ]
        table = [
            {**dict(zip(classes, each, strict=True)), "mean": np.mean(each)}
            for each in (repeat["precisions"] for repeat in results[name])
        ]
        rows.append([name, *(summarize(table, column) for column in table[0])])
    print_table([f"AP on {options.set} (%)", *classes, "mean"], rows)
    if options.roc:
        draw_curves(results, classes, options.roc)


if __name__ == "__main__":
    main()
