"""What each command does with its options. One that returns a number exits with it."""

from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from sksubrec import workflow
from sksubrec._core.decoding import PathLike
from sksubrec.cli._arguments import TRAINING_OPTIONS
from sksubrec.cli._demo import demo
from sksubrec.datasets import load_dataset, select_classes
from sksubrec.datasets._classes import has_columns, names_of
from sksubrec.workflow._check import ONE_CLASS
from sksubrec.workflow._findings import describe_similar_names, describe_unused_files
from sksubrec.workflow._models import check_model_target
from sksubrec.workflow._pages import check_page_target
from sksubrec.workflow._wording import count, listed

__all__ = ["check", "demo", "evaluate", "predict", "train"]


def check(options: Namespace) -> int:
    check_page_target(options.output)
    checked = _check_data(options, near_duplicates=options.near_duplicates)
    print(checked, flush=True)
    checked.save_sheet(options.output, per_class=options.per_class)
    print(f"\nSaved the sheet to {options.output}")
    return int(bool(checked.errors))


def train(options: Namespace) -> None:
    check_model_target(options.output)
    model, (dataset, _) = _make_model(options), _read_data(options)
    # The unused files are printed already, so `workflow.train` need not warn of them.
    dataset.pop("unused", None)
    with _cluster(options, options.data, options.masks, options.photos):
        model = workflow.train(
            dataset,
            model,
            tune=bool(options.tune),
            cache=options.cache,
            **_get_group_options(options),
        )
    workflow.save_model(model, options.output)
    if options.tune:
        selector = model["select"]
        print(f"Chose lambda = {selector.entropy_weight:g} and delta = {selector.facility_cost:g}.")
    names = workflow.class_names(model)
    print(f"Saved a model of {count(len(names), 'class')} to {options.output}: {listed(names)}")


def evaluate(options: Namespace) -> None:
    check_page_target(options.output)
    for name in ("folds", *TRAINING_OPTIONS):
        if options.model and getattr(options, name) is not None:
            raise ValueError(f"--{name} is for cross-validation, which --model replaces. Omit one.")
    model = _load_model(options) if options.model else _make_model(options)
    dataset, printed_notes = _read_data(options)
    with _cluster(options, options.data, options.masks, options.photos):
        if options.model:
            result = workflow.evaluate(
                model,
                dataset,
                reject_unknown=options.reject_unknown,
                n_jobs=options.jobs,
                verbose=options.progress,
                **_get_group_options(options),
            )
        else:
            result = workflow.cross_evaluate(
                dataset,
                model,
                n_folds=options.folds or 5,
                tune=bool(options.tune),
                cache=options.cache,
                random_state=options.seed or 0,
                reject_unknown=options.reject_unknown,
                **_get_group_options(options),
            )
    printed = set(printed_notes)
    new_notes = [note for note in result.notes if note not in printed]
    print(replace(result, notes=new_notes), flush=True)
    replace(result, notes=[*new_notes, *printed_notes]).save_report(options.output)
    print(f"Saved the report to {options.output}")


def predict(options: Namespace) -> int:
    model, output = _load_model(options), Path(options.output)
    place = next(path for path in (output, *output.absolute().parents) if path.exists())
    with _cluster(options, place, *options.photos):
        tally = workflow.predict(
            model,
            options.photos,
            output,
            min_score=options.min_score,
            reject_unknown=options.reject_unknown,
            cutouts=options.cutouts,
            coco=options.coco,
            coco_reference=options.coco_reference,
            coco_results=options.coco_results,
            labelme=options.labelme,
            n_jobs=options.jobs,
            verbose=options.progress,
        )
    if tally.n_skipped:
        print(f"Skipped {count(tally.n_skipped, 'mask file')}. To predict one, pass its path.")
    resumed = f" {tally.n_resumed:,} were done already." if tally.n_resumed else ""
    print(
        f"{count(tally.n_photos, 'photo')}: {tally.n_named:,} named, {tally.n_unknown:,} unknown, "
        f"{tally.n_failed:,} failed.{resumed}\nSaved the table to {tally.table}"
    )
    return int(tally.n_failed == tally.n_photos)


def _get_loader_options(options: Namespace) -> dict[str, Any]:
    values = options.mask_values
    if values and "nonzero" in values:
        if len(values) > 1:
            raise ValueError("--mask-values takes either nonzero or integers, not both.")
        values = "nonzero"
    return {"photos": options.photos, "split": options.split, "mask_values": values}


def _get_group_options(options: Namespace) -> dict[str, Any]:
    return {"groups": options.groups, "near_duplicates": options.near_duplicates}


def _check_data(options: Namespace, *, near_duplicates: bool) -> workflow.DatasetCheck:
    return workflow.check(
        options.data,
        options.masks,
        **_get_loader_options(options),
        near_duplicates=near_duplicates,
        n_jobs=options.jobs,
        verbose=options.progress,
    )


def _raise_problem(message: str) -> NoReturn:
    """Raise as the loaders do by default, but without their own warning about unused files."""
    raise ValueError(message)


def _read_data(options: Namespace) -> tuple[Bunch, list[str]]:
    """Load DATA and print what is not used. Return the dataset and those notes."""
    if options.skip_bad:
        checked = _check_data(options, near_duplicates=False)
        if not (dataset := checked.usable).data:
            raise ValueError(f"No photo is usable. {checked.errors[0]}")
        notes = [f"Left out: {error}" for error in checked.errors if error != ONE_CLASS]
    else:
        loader_options, notes = _get_loader_options(options), []
        dataset = load_dataset(
            options.data, options.masks, **loader_options, on_problem=_raise_problem
        )
    notes += [*describe_unused_files(dataset), *describe_similar_names(dataset)]
    kind, image_count = dataset.format, len(dataset.data)
    if options.classes:
        dataset = select_classes(dataset, options.classes)
    if excluded_count := image_count - len(dataset.data):
        notes.append(f"Not used: {count(excluded_count, 'image')} of classes outside --classes.")
    n_masked = sum(sample.mask is not None for sample in dataset.data)
    summary = [f"Read as {kind}: {count(len(dataset.data), 'photo')}, {n_masked:,} with masks."]
    summary.append(f"Classes: {listed(names_of(dataset))}")
    if has_columns(dataset) and (odd := np.flatnonzero(dataset.target.sum(axis=1) != 1)).size:
        summary.append(
            f"These are labels of presence and absence, with no class or several in "
            f"{count(len(odd), 'photo')}, such as {dataset.data[odd[0]].image}."
        )
    print(*notes, *summary, sep="\n", flush=True)
    return dataset, notes


def _load_model(options: Namespace) -> Any:
    return workflow.load_model(options.model, trusted=options.trust_model)


def _make_model(options: Namespace) -> Pipeline:
    if options.dask and options.tune and not options.cache:
        raise ValueError("To tune on Dask, give a --cache folder that the workers can see.")
    chosen = {name: value for name in ("method", "features") if (value := getattr(options, name))}
    return workflow.make_model(
        **chosen, n_jobs=options.jobs, random_state=options.seed or 0, verbose=options.progress
    )


def _cluster(options: Namespace, *shared: PathLike | None) -> AbstractContextManager:
    """The Dask cluster, if one was named, whose workers must see the `shared` paths."""
    if not options.dask:
        return nullcontext()
    return workflow.dask_cluster(options.dask, shared=[path for path in shared if path])
