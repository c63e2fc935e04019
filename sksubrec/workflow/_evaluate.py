"""Testing a fitted model on new photos, or a method by cross-validation."""

from collections.abc import Iterator, Sequence
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch, check_scalar

from sksubrec._core.decoding import PathLike
from sksubrec._core.parallel import progress_bar
from sksubrec._core.records import new_record
from sksubrec._core.sample import Sample
from sksubrec._core.stream import stream
from sksubrec._fitted import execution
from sksubrec.datasets._classes import (
    Objects,
    absence_of,
    absent_class,
    as_presence,
    has_columns,
    objects_of,
    take_photos,
)
from sksubrec.workflow._evaluation import Answers, Evaluation
from sksubrec.workflow._examine import Answer, Examiner, Outcome
from sksubrec.workflow._findings import describe_unused_files, summarize_findings
from sksubrec.workflow._folds import NEAR_DUPLICATES_HINT, has_near_duplicates, make_folds
from sksubrec.workflow._group_names import Groups, resolve_group_names
from sksubrec.workflow._grouping import collect_keys
from sksubrec.workflow._inspection import inspect_images
from sksubrec.workflow._leakage import exclude_training_images
from sksubrec.workflow._train import (
    cache_folder,
    check_training,
    fit_model,
    make_model,
)
from sksubrec.workflow._wording import count, listed

# For a row of the set, the classes of the model that was tested on it, and the outcome.
_Outcomes = dict[int, tuple[list[str], Outcome]]


def evaluate(
    model: Any,
    dataset: Bunch,
    *,
    groups: Groups | None = None,
    near_duplicates: bool = True,
    reject_unknown: bool = True,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Evaluation:
    """Test a fitted model on labelled photos.

    Classes are matched by name. It excludes unreadable images, classes that the model does not
    know, and the images on which :func:`train` fitted it with their near-duplicates and groups.
    The result's ``notes`` say so.

    Parameters
    ----------
    model : Pipeline or search
        Fitted. It has a whole-image baseline if :func:`train` made it.
    dataset : Bunch
        From any loader.
    groups : sequence, path or str, default=None
        Groups that :func:`train` saw are excluded, and the intervals allow for the others.
        One value per image, a CSV file of image paths and groups, or a regular expression whose
        captures in an image's path name its group.
    near_duplicates : bool, default=True
        Treat near-duplicates as one group. With False, only images with identical pixels.
    reject_unknown : bool, default=True
        As for :func:`~sksubrec.recognize`. An unknown image counts as an error.
    n_jobs : int, default=None
        Worker processes. By default, as many as the model's first step is set to use.
    verbose : bool, default=None
        Whether to show a progress bar. By default, as the model's first step is set.

    Returns
    -------
    Evaluation
        The figures, each photo's result, and a method that saves the report.

    Examples
    --------
    >>> from sksubrec import workflow
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(4, n_classes=2, size=96, random_state=0)
    >>> fresh = make_scenes(2, n_classes=2, size=96, random_state=1)
    >>> result = workflow.evaluate(workflow.train(scenes), fresh)
    >>> result.protocol
    'A saved model on new photos'
    >>> result.mask_iou.value > 0.5
    True
    """
    examiner = Examiner(model, reject_unknown)
    group_names = resolve_group_names(dataset.data, groups)
    n_jobs, verbose = execution(examiner.predictor.steps, n_jobs, verbose)
    objects, notes = _known_objects(dataset, examiner)
    rows = [row for row, each in enumerate(objects) if each or examiner.presence]
    inspection = inspect_images(dataset.data, objects, n_jobs, verbose, rows)
    errors = list(inspection.errors.values())
    if not inspection.images:
        raise errors[0]
    keys = collect_keys(inspection, objects, group_names)
    selection = exclude_training_images(keys, model, near_duplicates, inspection.names)
    notes += selection.notes
    notes += summarize_findings(inspection, selection.grouping, objects)
    rows = list(compress(inspection.images, selection.is_tested))
    group_ids = dict(zip(inspection.images, selection.grouping.group_ids.tolist(), strict=True))

    outcomes = {}
    for row, outcome in _examine(examiner, dataset, objects, rows, n_jobs, verbose):
        if isinstance(outcome, Exception):
            errors.append(outcome)
        else:
            outcomes[row] = examiner.names, outcome
    if not outcomes:
        raise errors[0]
    notes += [f"Left out: {error}" for error in errors]
    return _collect(
        dataset,
        objects,
        outcomes,
        group_ids,
        examiner.names,
        examiner.presence,
        selection.protocol,
        notes,
    )


def cross_evaluate(
    dataset: Bunch,
    model: Pipeline | None = None,
    *,
    n_folds: int = 5,
    tune: bool = False,
    cache: PathLike | None = None,
    random_state: int = 0,
    groups: Groups | None = None,
    near_duplicates: bool = True,
    reject_unknown: bool = True,
) -> Evaluation:
    """Test each photo with a model that :func:`train` fitted on the other folds.

    Folds are stratified, and each group and each cluster of near-duplicates stays in one fold.

    Parameters
    ----------
    dataset : Bunch
        From any loader.
    model : Pipeline, default=make_recognizer()
        It is left unchanged. Its steps' `n_jobs` and `verbose` apply.
    n_folds : int, default=5
        At least 2. There are fewer if there are fewer groups.
    tune : bool, default=False
        Tune within each fold's training photos, as :func:`train` does.
    cache : path, default=None
        A folder that keeps the steps' results for later runs. By default, a temporary one.
    random_state : int, default=0
        Seeds the folds.
    groups : sequence, path or str, default=None
        Images that are not independent, such as the views of one object.
        One value per image, a CSV file of image paths and groups, or a regular expression whose
        captures in an image's path name its group.
    near_duplicates : bool, default=True
        Treat near-duplicates as one group. With False, only images with identical pixels.
    reject_unknown : bool, default=True
        As for :func:`~sksubrec.recognize`. An unknown image counts as an error.

    Returns
    -------
    Evaluation
        The figures, each photo's result, and a method that saves the report.

    Examples
    --------
    >>> from sksubrec import workflow
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(6, n_classes=2, size=96, random_state=0)
    >>> result = workflow.cross_evaluate(scenes, n_folds=2)
    >>> result.protocol, len(result.cases)
    ('2-fold cross-validation', 6)
    """
    check_scalar(n_folds, "n_folds", Integral, min_val=2)
    model = make_model() if model is None else model
    grouping, findings = check_training(dataset, model, tune, groups, near_duplicates)
    folds, objects = make_folds(dataset, grouping, n_folds, random_state), objects_of(dataset)
    outcomes: _Outcomes = {}
    with cache_folder(cache, needed=True) as folder:
        for number, (train, test) in enumerate(folds, 1):
            fitted = fit_model(
                take_photos(dataset, train), grouping.take(train), model, tune, folder
            )
            examiner = Examiner(fitted, reject_unknown)
            title = f"Testing fold {number} of {len(folds)}"
            tested = _examine(
                examiner,
                dataset,
                objects,
                test.tolist(),
                *execution(examiner.predictor.steps),
                title,
            )
            for row, outcome in tested:
                if isinstance(outcome, Exception):
                    raise outcome
                outcomes[row] = examiner.names, outcome
    names = sorted({name for each in objects for name in each})
    untaught = {n for row, (known, _) in outcomes.items() for n in objects[row] if n not in known}
    notes = []
    if untaught:
        notes.append(
            "These classes have too few independent images to be in every training set, and count "
            f"as missed where they were not: {listed(sorted(untaught))}."
        )
        if has_near_duplicates(grouping):
            notes.append(NEAR_DUPLICATES_HINT)
    notes += findings
    if (group_count := len(np.unique(grouping.group_ids))) < len(objects):
        notes.append(f"The images form {count(group_count, 'group')}. Each stays in one fold.")
    group_ids = dict(enumerate(grouping.group_ids.tolist()))
    protocol = f"{len(folds)}-fold cross-validation"
    return _collect(
        dataset, objects, outcomes, group_ids, names, has_columns(dataset), protocol, notes
    )


def _known_objects(dataset: Bunch, examiner: Examiner) -> tuple[list[Objects], list[str]]:
    """Each photo's objects of the classes that the model knows, and notes about the rest."""
    known, objects = set(examiner.names), objects_of(dataset)
    present = {name for each in objects for name in each}
    if not present & known:
        raise ValueError(
            f"The model knows {listed(examiner.names)}, but the photos hold "
            f"{listed(sorted(present))}. Name the classes as they were named in training."
        )
    kept = [{name: mask for name, mask in each.items() if name in known} for each in objects]
    absences = set(map(absence_of, known))
    notes = []
    if unknown := sorted(present - known - absences):
        notes.append(f"Left out, as the model does not know them: {listed(unknown)}.")
    if examiner.presence:
        return kept, notes
    if (absent := absent_class(examiner.names)) and has_columns(dataset):
        return [each or {absent: None} for each in kept], notes
    for sample, each in zip(dataset.data, kept, strict=True):
        if len(each) > 1:
            raise ValueError(
                f"{sample.image} holds {listed(list(each))}, but the model gives one label a "
                "photo. Test it on photos of one class each, or train on photos like these."
            )
    if n_empty := sum(not each or each.keys() <= absences - known for each in objects):
        notes.append(f"Left out: {count(n_empty, 'photo')} of nothing, which the model cannot say.")
    return kept, notes


def _examine(
    examiner: Examiner,
    dataset: Bunch,
    objects: list[Objects],
    rows: Sequence[int],
    n_jobs: int | None,
    verbose: bool | None,
    title: str = "Testing",
) -> Iterator[tuple[int, Outcome | Exception]]:
    photos = ((new_record(Sample(dataset.data[row].image), row), objects[row]) for row in rows)
    with progress_bar(title, len(rows), verbose) as bar:
        for pair in zip(rows, stream(examiner, photos, n_jobs, promptly=True), strict=True):
            bar.update()
            yield pair


def _collect(
    dataset: Bunch,
    objects: list[Objects],
    outcomes: _Outcomes,
    group_ids: dict[int, int],
    names: list[str],
    presence: bool,
    protocol: str,
    notes: list[str],
) -> Evaluation:
    rows, columns = sorted(outcomes), {name: column for column, name in enumerate(names)}
    tested = [outcomes[row] for row in rows]

    def table(answers: list[Answer | None]) -> Answers | None:
        scores, predicted = (
            np.zeros((len(rows), len(names))),
            np.zeros((len(rows), len(names)), bool),
        )
        for index, ((known, _), answer) in enumerate(zip(tested, answers, strict=True)):
            if answer is None:
                return None
            own = [column for column, name in enumerate(known) if name in columns]
            places = [columns[known[column]] for column in own]
            scores[index, places], predicted[index, places] = (
                answer.scores[own],
                answer.predicted[own],
            )
        return Answers(
            truth, scores, predicted, difficult, np.array([group_ids[row] for row in rows])
        )

    truth = np.array([[name in objects[row] for name in names] for row in rows])
    difficult = np.zeros_like(truth)
    if presence and "difficult" in dataset:
        difficult = as_presence(take_photos(dataset, rows), names).difficult
    answers = table([outcome.answer for _, outcome in tested])
    assert answers is not None
    baseline = table([outcome.baseline for _, outcome in tested])
    cases = [
        (case, group_ids[row])
        for row, skipped, (_, outcome) in zip(rows, difficult, tested, strict=True)
        for case in outcome.cases
        if case.true_label is not None
        or (case.label in columns and not skipped[columns[case.label]])
    ]
    notes = [*notes, *describe_unused_files(dataset)]
    if unknown := list(dict.fromkeys(case.name for case, _ in cases if case.is_outlier)):
        total = count(len(unknown), "image")
        notes.append(f"Unknown, and counted as errors, {total}: {listed(unknown)}.")
    return Evaluation(
        protocol,
        names,
        presence,
        answers,
        baseline,
        [case for case, _ in cases],
        notes,
        [group_id for _, group_id in cases],
    )
