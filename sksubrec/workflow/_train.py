"""Training on a loaded set, with a whole-image baseline and optional tuning."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import compress
from multiprocessing.dummy import DummyProcess
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from sksubrec._core.decoding import PathLike
from sksubrec._core.labels import check_labels
from sksubrec._core.parameters import check_option
from sksubrec._core.records import is_records
from sksubrec._fitted import execution, mark_trained
from sksubrec.datasets._classes import (
    absent_class,
    has_columns,
    names_of,
    objects_of,
    select_classes,
)
from sksubrec.metrics import mask_iou_scorer
from sksubrec.pipeline import make_paper_recognizer, make_recognizer, make_subcategory_recognizer
from sksubrec.recognition import PretrainedEncoder
from sksubrec.workflow._findings import describe_unused_files, summarize_findings
from sksubrec.workflow._folds import make_folds
from sksubrec.workflow._group_names import Groups, resolve_group_names
from sksubrec.workflow._grouping import Grouping, collect_keys, group_images
from sksubrec.workflow._inspection import inspect_images
from sksubrec.workflow._leakage import record_training_images
from sksubrec.workflow._wording import listed

METHODS: dict[str, Callable[..., Pipeline]] = {
    "submodular": make_recognizer,
    "paper": make_paper_recognizer,
    "subcategory": make_subcategory_recognizer,
}
# The defaults come first, so that they win a tie.
_GRID = {"select__entropy_weight": [1.5, 0.0, 15.0], "select__facility_cost": [2.0, 0.5, 8.0]}
_TUNING_FOLDS = 3


def make_model(method: str = "submodular", features: str = "sift", **settings: Any) -> Pipeline:
    """An unfitted pipeline, chosen by name.

    Parameters
    ----------
    method : {"submodular", "paper", "subcategory"}, default="submodular"
        That of ``make_recognizer``, ``make_paper_recognizer`` or ``make_subcategory_recognizer``.
    features : {"sift", "dinov2"}, default="sift"
        Only the submodular method has a choice.
    **settings : dict
        For the factory, such as `n_jobs`, `random_state` and `verbose`.

    Returns
    -------
    Pipeline
        Ready for :func:`train` or :func:`cross_evaluate`.

    Examples
    --------
    >>> from sksubrec import workflow
    >>> list(workflow.make_model("subcategory", n_jobs=2).named_steps)
    ['encode', 'classify']
    """
    check_option(method, "method", tuple(METHODS))
    if method == "submodular":
        settings["features"] = features
    elif features != "sift":
        raise ValueError(f"The {method} method has its own features. Omit {features}.")
    return METHODS[method](**settings)


def train(
    dataset: Bunch,
    model: Pipeline | None = None,
    *,
    tune: bool = False,
    cache: PathLike | None = None,
    groups: Groups | None = None,
    near_duplicates: bool = True,
) -> Pipeline:
    """Fit a copy of `model`, and keep with it what :func:`evaluate` and :func:`predict` need.

    Unused images or annotations, duplicates and unexpected empty masks give a ``UserWarning``.

    Parameters
    ----------
    dataset : Bunch
        From any loader. Columns of an indicator matrix that no photo holds are dropped.
    model : Pipeline, default=make_recognizer()
        It is left unchanged. Its steps' `n_jobs` and `verbose` apply.
    tune : bool, default=False
        Choose the selector's lambda and delta on a 3 x 3 grid, by 3-fold cross-validation of
        accuracy (F1 for presence/absence) plus, if every fold has masks, their IoU.
    cache : path, default=None
        A folder that keeps the steps' results for later runs. By default only tuning has one.
    groups : sequence, path or str, default=None
        Tuning keeps each group in one fold, and :func:`evaluate` can exclude these groups.
        One value per image, a CSV file of image paths and groups, or a regular expression whose
        captures in an image's path name its group.
    near_duplicates : bool, default=True
        Treat near-duplicates as one group. With False, only images with identical pixels.

    Returns
    -------
    Pipeline
        Fitted, and with no cache. It has these further attributes. ``fit`` does not renew them, so
        after it :func:`evaluate`, :func:`predict` and :func:`class_names` ignore them.

        ``target_names_`` : ndarray of str
            The name of each class.
        ``baseline_`` : Pipeline
            A classifier of the whole photo, trained on the same photos.
        ``absent_class_`` : str or None
            Of two classes "cat" and "no cat", the latter if it has no masks. It is not cut out.
        ``training_digests_`` : list of str
            The pixel digest of each training image.
        ``training_hashes_``, ``training_hash_thresholds_`` : ndarray
            A perceptual hash of each, and the similarity from which a new image is its copy.
        ``training_groups_`` : ndarray of str
            The group of each, or "".
        ``tuning_`` : dict of ndarray
            With `tune`, each setting and its mean scores, named as in ``cv_results_``.

    Examples
    --------
    >>> from sksubrec import workflow
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(4, n_classes=2, size=96, random_state=0)
    >>> model = workflow.train(scenes)
    >>> model.target_names_.tolist()
    ['fish', 'star']
    >>> list(model.baseline_.named_steps)
    ['encode', 'classify']
    """
    model = make_model() if model is None else model
    grouping, findings = check_training(dataset, model, tune, groups, near_duplicates)
    for message in [*describe_unused_files(dataset, is_data=True), *findings]:
        warnings.warn(message, stacklevel=2)
    with cache_folder(cache, needed=tune) as folder:
        return fit_model(dataset, grouping, model, tune, folder)


def check_training(
    dataset: Bunch, model: Pipeline, tune: bool, groups: Groups | None, near_duplicates: bool
) -> tuple[Grouping, list[str]]:
    """Raise before any long work if training would fail. Return the groups and the warnings."""
    if tune and not _GRID.keys() <= model.get_params().keys():
        raise ValueError("This method selects no segments, so it has no lambda and delta to tune.")
    if len(np.unique(dataset.target, axis=0)) < 2:
        names = _held_classes(dataset)
        kind = "one class only" if len(names) == 1 else "the same classes"
        raise ValueError(
            f"Every photo holds {kind} ({listed(names) or 'none'}), so there is nothing to tell "
            "apart. Add photos that differ."
        )
    check_labels(dataset.target, len(dataset.data))
    group_names = resolve_group_names(dataset.data, groups)
    if isinstance(encoder := model.named_steps.get("encode"), PretrainedEncoder):
        # It would otherwise find torch or its weights missing only after all the proposals.
        clone(encoder).fit(dataset.data)
    objects = objects_of(dataset)
    inspection = inspect_images(dataset.data, objects, *execution([model[0]]))
    if inspection.errors:
        raise next(iter(inspection.errors.values()))
    keys = collect_keys(inspection, objects, group_names)
    grouping = group_images(keys, near_duplicates=near_duplicates)
    return grouping, list(summarize_findings(inspection, grouping, objects))


def _held_classes(dataset: Bunch) -> list[str]:
    """The set's classes, without the columns that no photo holds."""
    names = names_of(dataset)
    return list(compress(names, np.any(dataset.target, axis=0))) if has_columns(dataset) else names


@contextmanager
def cache_folder(cache: PathLike | None, needed: bool) -> Iterator[str | None]:
    """The caller's folder; failing that, a temporary one if one is `needed`."""
    if cache is None and needed:
        with TemporaryDirectory(prefix="sksubrec-", ignore_cleanup_errors=True) as folder:
            earlier_threads = set(threading.enumerate())
            try:
                yield folder
            finally:
                # After an interrupt, joblib's threads finish their tasks and recreate the cache.
                deadline = time.monotonic() + 10
                for thread in set(threading.enumerate()) - earlier_threads:
                    if isinstance(thread, DummyProcess):
                        thread.join(max(deadline - time.monotonic(), 0))
    else:
        yield None if cache is None else os.path.abspath(cache)


def fit_model(
    dataset: Bunch, grouping: Grouping, model: Pipeline, tune: bool, cache: str | None
) -> Pipeline:
    """Do as `train`, for a set that `check_training` has passed."""
    if has_columns(dataset) and len(held := _held_classes(dataset)) < len(dataset.target_names):
        dataset = select_classes(dataset, held)
    model = clone(model)
    if cache is not None:
        _set_cache(model, cache)
    if tune:
        model.tuning_ = _tune(model, dataset, grouping)
    # In two parts, so that the baseline can learn from the same codes.
    head = model[:-1]
    features = head.fit_transform(dataset.data, dataset.target)
    # A pipeline with a memory of its own fits clones of its steps.
    model.steps[:-1] = head.steps
    model[-1].fit(features, dataset.target)
    model.baseline_ = _fit_baseline(model, features, dataset, cache)
    names = names_of(dataset) if has_columns(dataset) else model.classes_
    model.target_names_ = np.array(names, dtype=str)
    record_training_images(model, grouping)
    absent = absent_class(model.target_names_.tolist())
    has_masks = any(objects.get(absent or "") is not None for objects in objects_of(dataset))
    model.absent_class_ = None if has_masks else absent
    for each in (model, model.baseline_):
        _set_cache(each, None)
    mark_trained(model)
    return model


def _set_cache(model: Pipeline, folder: str | None) -> None:
    model.set_params(**{name: folder for name in model.get_params() if name.endswith("__memory")})


def _fit_baseline(model: Pipeline, features: Any, dataset: Bunch, cache: str | None) -> Pipeline:
    n_jobs, verbose = execution([model[0]])
    stock = make_recognizer(memory=cache, n_jobs=n_jobs, verbose=verbose)
    if "encode" in model.named_steps and is_records(features) and "encoding" in features[0].results:
        encoder = model["encode"]
    else:
        encoder = stock["encode"]
        features = encoder.fit_transform(dataset.data)
    classifier = stock["classify"].set_params(sources=["photo", "cues"])
    return Pipeline([("encode", encoder), ("classify", classifier.fit(features, dataset.target))])


def _tune(model: Pipeline, dataset: Bunch, grouping: Grouping) -> dict[str, Any]:
    """Set the best point of the grid on `model`, and return the scores of all."""
    seed = model.get_params().get("regress__random_state")
    folds = make_folds(dataset, grouping, _TUNING_FOLDS, seed if isinstance(seed, int) else 0)
    scoring: dict[str, Any] = {"accuracy": "accuracy"}
    if has_columns(dataset):
        scoring = {"f1": make_scorer(f1_score, average="micro", zero_division=1)}
    if all(any(dataset.data[row].mask is not None for row in test) for _, test in folds):
        scoring["iou"] = mask_iou_scorer
    search = GridSearchCV(model, _GRID, scoring=scoring, cv=folds, refit=False, error_score="raise")
    results = search.fit(dataset.data, dataset.target).cv_results_
    scores = {f"mean_test_{name}": results[f"mean_test_{name}"] for name in scoring}
    model.set_params(**results["params"][np.argmax(sum(scores.values()))])
    settings = {f"param_{name}": np.array(results[f"param_{name}"], float) for name in _GRID}
    return {**settings, **scores}
