"""What a fitted pipeline is made of, and what it says of its classes."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sksubrec._core.step import Step
from sksubrec.recognition import SubmodularSegmentSelector
from sksubrec.subcategories import SubcategoryEncoder


def fitted_steps(model: Any) -> list[Any]:
    """The estimators of a fitted pipeline, with searches and nested pipelines opened."""
    model = _unwrap(model)
    if not isinstance(model, Pipeline):
        raise TypeError(
            f"Expected a fitted Pipeline, or a search over one, but got a {type(model).__name__}. "
            "make_recognizer() builds one."
        )
    check_is_fitted(model)
    steps = _flatten(model)
    for step in steps:
        inner = step.get_params().values() if hasattr(step, "get_params") else ()
        for part in inner:
            if isinstance(part, SubmodularSegmentSelector | SubcategoryEncoder):
                name = "encoder" if isinstance(part, SubcategoryEncoder) else "selector"
                raise ValueError(
                    f"The {name} is inside a {type(step).__name__}, which hides its masks. Make "
                    "it a step of the pipeline, and wrap only the steps after it."
                )
    return steps


def _unwrap(model: Any) -> Any:
    if isinstance(model, FrozenEstimator):
        return _unwrap(model.estimator)
    if not hasattr(model, "refit"):
        return model
    check_is_fitted(model)
    if not hasattr(model, "best_estimator_"):
        raise ValueError("This search kept no model. Fit it with refit=True.")
    return _unwrap(model.best_estimator_)


def _flatten(step: Any) -> list[Any]:
    step = _unwrap(step)
    if isinstance(step, Pipeline):
        return [inner for _, part in step.steps for inner in _flatten(part)]
    return [] if step in (None, "passthrough") else [step]


def scoring_steps(model: Any) -> list[Any]:
    """The estimators of a fitted pipeline, the last of which gives probabilities."""
    steps = fitted_steps(model)
    if not hasattr(steps[-1], "predict_proba"):
        raise TypeError(
            f"The pipeline ends in {type(steps[-1]).__name__}, which gives no probabilities. End "
            "it in a classifier with predict_proba, such as CalibratedClassifierCV(classifier)."
        )
    return steps


def execution(
    steps: list[Any], n_jobs: int | None = None, verbose: bool | None = None
) -> tuple[int | None, bool | None]:
    """`n_jobs` and `verbose` for `steps`: as they are given, or else as the first step is set."""
    if n_jobs is None:
        shareable = all(step._suits_workers() for step in steps if isinstance(step, Step))
        n_jobs = getattr(steps[0], "n_jobs", None) if shareable else 1
    return n_jobs, getattr(steps[0], "verbose", None) if verbose is None else verbose


def mark_trained(model: Pipeline) -> None:
    """Tie what `train` notes on a model to its present fit."""
    for step in _learners(model):
        step._from_train = True


def noted(model: Any, attribute: str, default: Any) -> Any:
    """What `train` noted on a model, unless it has been fitted again and that no longer holds."""
    holds = all(step._from_train for step in _learners(model))
    return getattr(model, attribute, default) if holds else default


def _learners(model: Any) -> list[Step]:
    return [s for s in fitted_steps(model) if isinstance(s, Step) and get_tags(s).requires_fit]


def class_names(model: Any) -> list[str]:
    """The name of each of a fitted model's classes, in the order of its probabilities.

    A model of presence/absence knows its classes by number, and has names if :func:`train` made it.

    Parameters
    ----------
    model : Pipeline or search
        Fitted.

    Returns
    -------
    list of str
        One name for each of ``classes_``.

    Examples
    --------
    >>> from sksubrec import workflow
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(6, n_classes=2, size=96, max_objects=2, random_state=0)
    >>> model = workflow.train(scenes)
    >>> model.classes_.tolist(), workflow.class_names(model)
    ([0, 1], ['fish', 'star'])
    """
    classes = scoring_steps(model)[-1].classes_
    names = noted(model, "target_names_", classes) if is_presence(model) else classes
    return [str(name) for name in names]


def is_presence(model: Any) -> bool:
    """Whether a fitted model tells of each class whether it is present."""
    return bool(getattr(scoring_steps(model)[-1], "multilabel_", False))
