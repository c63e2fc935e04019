"""The result of a test, as figures, as text and as a page."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.decoding import PathLike
from sksubrec.metrics import voc_average_precision
from sksubrec.workflow._examine import GOOD_IOU, Case
from sksubrec.workflow._pages import save_page
from sksubrec.workflow._statistics import (
    Estimate,
    calibration_error,
    confusion_counts,
    mean_estimate,
    share_estimate,
)
from sksubrec.workflow._thumbnails import thumbnail
from sksubrec.workflow._wording import count, shortener

_MIN_SCORES = (0.0, 0.3, 0.5, 0.7, 0.9)
_MAX_MATRIX_CLASSES = 120
_N_CONFUSIONS = 10


class Answers:
    """What one classifier said of the test photos, beside the truth.

    Attributes
    ----------
    truth, predicted : ndarray of shape (n_photos, n_classes), dtype bool
        The classes that each photo holds, and those that were answered.
    scores : ndarray of shape (n_photos, n_classes)
        The probability of each class.
    difficult : ndarray of shape (n_photos, n_classes), dtype bool
        Where VOC counts no answer as wrong. `predicted` is False there.
    groups : ndarray of shape (n_photos,)
        Near-duplicates and the members of a group share an id.
    """

    def __init__(
        self,
        truth: NDArray,
        scores: NDArray,
        predicted: NDArray,
        difficult: NDArray,
        groups: NDArray,
    ) -> None:
        self.truth, self.scores, self.difficult = truth, scores, difficult
        self.predicted, self.groups = predicted & ~difficult, groups

    @property
    def right(self) -> NDArray[np.bool_]:
        """Whether each photo got exactly its classes."""
        return np.asarray((self.truth == self.predicted).all(axis=1))

    @property
    def accuracy(self) -> Estimate:
        """The share of photos that are `right`, with its 95% interval."""
        return share_estimate(self.right, self.groups)

    def recalls(self) -> list[float | None]:
        """For each class, the share of its photos in which it was found."""
        return _shares(self.truth & self.predicted, self.truth)

    def precisions(self) -> list[float | None]:
        """For each class, the share of its answers that were right."""
        return _shares(self.truth & self.predicted, self.predicted)

    def average_precisions(self) -> list[float | None]:
        """For each class, the 11-point average precision of its scores."""
        return [
            float(voc_average_precision(truth, scores, difficult=difficult))
            if truth.any()
            else None
            for truth, scores, difficult in zip(
                self.truth.T, self.scores.T, self.difficult.T, strict=True
            )
        ]

    def confusion(self) -> NDArray[np.intp]:
        """Photos by true class (rows) and answer (columns), and a last of each for "nothing"."""
        return confusion_counts(self.truth, self.predicted)


def _shares(parts: NDArray[np.bool_], wholes: NDArray[np.bool_]) -> list[float | None]:
    pairs = zip(parts.sum(axis=0).tolist(), wholes.sum(axis=0).tolist(), strict=True)
    return [part / whole if whole else None for part, whole in pairs]


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What :func:`evaluate` or :func:`cross_evaluate` found. ``print`` gives a summary.

    Attributes
    ----------
    protocol : str
        How the photos were held out.
    classes : list of str
        The name of each column of the answers.
    presence : bool
        Whether a photo may hold any number of the classes.
    answers : Answers
        The model's. ``truth``, ``predicted`` and ``scores`` have shape (n_photos, n_classes).
        ``recalls()``, ``precisions()`` and ``average_precisions()`` give a value for each class,
        and ``confusion()`` the matrix, with a last row and column for "nothing".
    baseline : Answers or None
        Those of a classifier of the whole photo, if the model has one.
    cases : list of Case
        One for each photo, or with `presence` for each class that is present or predicted in it.
        Each has ``name``, ``true_label``, ``label``, ``score``, ``iou`` and ``stage``.
    notes : list of str
        What was left out, and what else bears on the figures.
    case_groups : list of int
        The group of each case, as in ``answers.groups``.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from sksubrec import workflow
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(4, n_classes=2, size=96, random_state=0)
    >>> fresh = make_scenes(2, n_classes=2, size=96, random_state=1)
    >>> result = workflow.evaluate(workflow.train(scenes), fresh)
    >>> result.classes, result.answers.confusion().shape
    (['fish', 'star'], (3, 3))
    >>> with TemporaryDirectory() as folder:
    ...     result.save_report(Path(folder, "report.html"))
    """

    protocol: str
    classes: list[str]
    presence: bool
    answers: Answers
    baseline: Answers | None
    cases: list[Case]
    notes: list[str]
    case_groups: list[int]

    @property
    def accuracy(self) -> Estimate:
        """The share of photos that got exactly their classes, as (value, low, high) at 95%."""
        return self.answers.accuracy

    @property
    def mask_iou(self) -> Estimate | None:
        """The mean IoU with the true masks, whatever the label; None without any to compare."""
        groups = compress(self.case_groups, (case.iou is not None for case in self.cases))
        overlaps = [case.iou for case in self.cases if case.iou is not None]
        return mean_estimate(overlaps, list(groups)) if overlaps else None

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between the answers' class probabilities and accuracy, over 15 bins."""
        answered = [(c.probability, c.is_right) for c in self.cases if c.label is not None]
        return calibration_error(*np.transpose(answered)) if answered else None

    def __repr__(self) -> str:
        lines = [f"{self._headline()}:"]
        for title, ours, theirs in self._figures():
            lines.append(
                f"  {title + ':':<26}{ours:<28}" + (f"whole image {theirs}" if theirs else "")
            )
        return "\n".join([*map(str.rstrip, lines), *self.notes])

    def save_report(self, path: PathLike, *, n_worst: int = 20) -> None:
        """Write one HTML page that needs no other file. It holds small copies of some photos.

        Parameters
        ----------
        path : path
            Ending in ``.html``. The page appears whole or not at all.
        n_worst : int, default=20
            How many wrong labels to show, and how many poor masks.
        """
        wrong = [case for case in self.cases if not case.is_right]
        wrong.sort(key=lambda case: -case.score if case.label is not None else case.score - 1)
        wrong.sort(key=lambda case: not case.is_taught)
        masked = [case for case in self.cases if case.is_right and case.iou is not None]
        masked.sort(key=lambda case: case.iou or 0)
        save_page(
            path,
            "evaluation.html",
            result=self,
            headline=self._headline(),
            figures=self._figures(),
            stages=Counter((case.stage, case.is_right) for case in self.cases),
            good_iou=GOOD_IOU,
            cuts_out=any(case.small_mask is not None for case in self.cases),
            classes=self._class_rows(),
            thresholds=self._threshold_rows(),
            n_wrong=len(wrong),
            wrong=[(case, thumbnail(case.sample, case.small_mask)) for case in wrong[:n_worst]],
            poor=[(case, thumbnail(case.sample, case.small_mask)) for case in masked[:n_worst]],
            short=shortener(case.name for case in self.cases),
            **self._confusion(),
        )

    def _headline(self) -> str:
        photos, classes = count(len(self.answers.truth), "photo"), count(len(self.classes), "class")
        return f"{self.protocol}, {photos}, {classes}"

    def _figures(self) -> list[tuple[str, str, str]]:
        """The title of each headline figure, the model's value and the baseline's."""

        def column(answers: Answers) -> list[str]:
            value, low, high = answers.accuracy
            mean = _mean(answers.average_precisions() if self.presence else answers.recalls())
            return [f"{value:.1%} ({low:.1%} to {high:.1%})", "" if mean is None else f"{mean:.1%}"]

        titles = ["Accuracy", "Mean per-class accuracy"]
        if self.presence:
            titles = ["Accuracy (all classes)", "Mean average precision"]
        theirs = column(self.baseline) if self.baseline else ["", ""]
        figures = list(zip(titles, column(self.answers), theirs, strict=True))
        if iou := self.mask_iou:
            frame = _mean([case.frame_iou for case in self.cases])
            figures.append(("Mask IoU", "{:.3f} ({:.3f} to {:.3f})".format(*iou), f"{frame:.3f}"))
        return figures

    def _class_rows(self) -> list[dict[str, Any]]:
        overlaps = defaultdict(list)
        for case in self.cases:
            overlaps[case.true_label].append(case.iou)
        columns: dict[str, list[Any]] = {
            "name": self.classes,
            "photos": self.answers.truth.sum(axis=0).tolist(),
            "recall": self.answers.recalls(),
            "precision": self.answers.precisions(),
            "iou": [_mean(overlaps[name]) for name in self.classes],
        }
        if self.baseline:
            columns["baseline"] = self.baseline.recalls()
        if self.presence:
            columns["ap"] = self.answers.average_precisions()
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return sorted(rows, key=lambda row: (not row["photos"], row["recall"] or 0))

    def _threshold_rows(self) -> list[tuple[float, float, float | None]]:
        """For some values of min_score, the share of the answers that stay and their accuracy."""
        answered = [case for case in self.cases if case.label is not None]
        kept = {least: [c.is_right for c in answered if c.score >= least] for least in _MIN_SCORES}
        return [
            (least, len(right) / len(answered), _mean(list(right)))
            for least, right in kept.items()
            if answered
        ]

    def _confusion(self) -> dict[str, Any]:
        counts, names = self.answers.confusion(), [*self.classes, None]
        mistakes = counts * ~np.eye(len(counts), dtype=bool)
        commonest = np.argsort(-mistakes, axis=None, kind="stable")[:_N_CONFUSIONS]
        pairs = zip(*np.unravel_index(commonest, counts.shape), strict=True)
        used = np.flatnonzero(counts.any(axis=0) | counts.any(axis=1))
        trouble = (mistakes.sum(axis=0) + mistakes.sum(axis=1))[used]
        shown = np.sort(used[np.argsort(-trouble, kind="stable")[:_MAX_MATRIX_CLASSES]])
        return {
            "confusions": [(names[i], names[j], counts[i, j]) for i, j in pairs if mistakes[i, j]],
            "matrix": [(names[i], counts[i, shown].tolist(), counts[i].sum()) for i in shown],
            "n_hidden": len(used) - len(shown),
        }
