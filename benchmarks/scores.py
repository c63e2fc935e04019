"""The calibration of class probabilities on Caltech-101, with rejection turned off."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from _protocol import make_parser, print_table, split_caltech
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline

from sksubrec import Sample, make_recognizer, recognize
from sksubrec.workflow import load_model
from sksubrec.workflow._statistics import calibration_error

SCORE_EDGES = (0.3, 0.5, 0.7, 0.9)


def answers(model: Pipeline, photos: list[Sample], labels: NDArray) -> tuple[NDArray, NDArray]:
    """Each photo's score, and whether its label is right."""
    results = recognize(model, photos, reject_unknown=False)
    named, scores = zip(*((found.label, found.score) for found in results), strict=True)
    return np.array(scores), np.array(named) == labels


def calibration(options: Namespace, seed: int) -> None:
    split = split_caltech(options.data, 30, seed)
    if options.model:
        model = load_model(options.model).set_params(propose__n_jobs=options.jobs)
    else:
        model = make_recognizer(n_jobs=options.jobs, memory=options.cache)
        model.fit(split.train, split.train_labels)
    scores, right = answers(model, split.test, split.test_labels)
    print(f"\nSeed {seed}, {len(right)} photos: {right.mean():.1%} right")
    print(f"Mean score: {scores.mean():.3f}")
    print(f"Expected calibration error: {calibration_error(scores, right):.3f}")
    print(f"ROC area, right against wrong: {roc_auc_score(right, scores):.3f}")
    edges, rows = (0, *SCORE_EDGES, 1), []
    for index in np.unique(bins := np.digitize(scores, SCORE_EDGES)):
        inside = bins == index
        figures = [str(inside.sum()), f"{scores[inside].mean():.2f}", f"{right[inside].mean():.0%}"]
        rows.append([f"{edges[index]} to {edges[index + 1]}", *figures])
    print_table(["score", "photos", "mean score", "right"], rows)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--model", type=Path, help="one fitted on 30 a class of the only seed")
    options = parser.parse_args()
    if options.model and len(options.seeds) > 1:
        parser.error("--model goes with the one seed of its split")
    for seed in options.seeds:
        calibration(options, seed)


if __name__ == "__main__":
    main()
