"""The rows of interfaces.py: each public call, and the axis along which its input grows."""

import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from typing import Any
from unittest.mock import patch

import _interface_inputs as inputs
import numpy as np
from _interface_inputs import model, new_folder, photo, records, scenes, subcategory_model
from matplotlib import pyplot
from sklearn.base import clone
from sklearn.utils import Bunch

import sksubrec
from sksubrec import datasets, features, metrics, plot, segmentation, submodular, workflow
from sksubrec.datasets import _fetch


@dataclass(frozen=True)
class Row:
    """A call whose input has `size` units, and then ten times as many.

    Attributes
    ----------
    names : str
        The public names that the call runs, with commas between. ".name" is a further method of
        the same class, and what follows " (" tells the row from another of the same names.
    prepare : callable
        Takes the size, and gives what is timed: a function, or the words of a command.
    power, memory_power : int
        The power of the size with which the job's time and memory must grow. Without the latter,
        memory is not measured.
    """

    names: str
    size: int | None
    unit: str
    prepare: Callable[[Any], Callable[[], Any] | list[Any]]
    power: int = 1
    memory_power: int | None = None

    def covered(self) -> list[str]:
        first, *others = self.names.partition(" (")[0].split(", ")
        owner = first.partition(".")[0]
        return [first, *(owner + name if name.startswith(".") else name for name in others)]


def _calls(function: Callable, arguments: Callable[[int], tuple], **options: Any) -> Callable:
    """A `prepare` whose call is ``function(*arguments(size), **options)``."""
    return lambda size: partial(function, *arguments(size), **options)


def _drained(function: Callable) -> Callable:
    return lambda *arguments: deque(function(*arguments), maxlen=0)


def _labelled(n_photos: int) -> tuple[list, np.ndarray]:
    return scenes(n_photos).data, scenes(n_photos).target


def pipelines() -> Iterator[Row]:
    for factory, size in [
        (sksubrec.make_recognizer, 10),
        (sksubrec.make_paper_recognizer, 4),
        (sksubrec.make_subcategory_recognizer, 10),
    ]:
        fit = _calls(lambda X, y, factory=factory: factory().fit(X, y), _labelled)
        yield Row(f"{factory.__name__} (fit)", size, "photos", fit)
    recognize = _drained(sksubrec.recognize)
    many = _calls(recognize, lambda n: (model(), scenes(n).data))
    yield Row("recognize", 4, "photos", many, memory_power=0)
    large = _calls(recognize, lambda n: (model(), [inputs.photo_file(n)]))
    yield Row("recognize (one photo)", 1000, "kilopixels", large, memory_power=1)
    explain = _calls(_drained(sksubrec.explain), lambda n: (subcategory_model(), scenes(n).data))
    yield Row("explain", 4, "photos", explain)


def _step(index: int, method: str, n_photos: int) -> Callable:
    """A method of a step of the default model, on what the steps before it give."""
    step, X, y = model()[index], records(n_photos, index), scenes(n_photos).target
    if method.startswith("fit"):
        return partial(getattr(clone(step), method), X, y)
    return partial(getattr(step, method), *((X, y) if method == "score" else (X,)))


def _fit_classes(index: int, n_classes: int) -> Callable:
    """The fit of a step on 100 photos, after steps that were fitted on the same labels."""
    X, y = records(100, 2), inputs.many_labels(100, n_classes)
    for _, step in model().steps[2:index]:
        X = clone(step).fit_transform(X, y)
    return partial(clone(model()[index]).fit, X, y)


def estimators() -> Iterator[Row]:
    # Where fit_transform is fit and then transform, and fit learns nothing, one row times all.
    whole = "fit_transform, .fit, .transform"
    yield Row(f"SegmentProposer.{whole}", 4, "photos", partial(_step, 0, "fit_transform"))
    for method in ("fit", "transform", "fit_transform"):
        yield Row(f"SPMEncoder.{method}", 10, "photos", partial(_step, 1, method))
    network = _calls(
        lambda folder, X: sksubrec.PretrainedEncoder(folder).fit_transform(X),
        lambda n: (inputs.network(), scenes(n).data),
    )
    yield Row(f"PretrainedEncoder.{whole}", 4, "photos", network)

    bank = "OverlapRegressorBank"
    yield Row(f"{bank}.fit", 20, "photos", partial(_step, 2, "fit"), memory_power=1)
    yield Row(f"{bank}.fit (100 photos)", 5, "classes", partial(_fit_classes, 2))
    for method in ("transform", "fit_transform"):
        yield Row(f"{bank}.{method}", 20, "photos", partial(_step, 2, method))
    selector = partial(_step, 3, "fit_transform")
    yield Row(f"SubmodularSegmentSelector.{whole}", 20, "photos", selector)
    pool = _calls(lambda X: sksubrec.MaskPooler().fit_transform(X), lambda n: (records(n, 4),))
    yield Row(f"MaskPooler.{whole}", 20, "photos", pool)

    ridge = "RidgeMaskClassifier"
    yield Row(f"{ridge}.fit", 20, "photos", partial(_step, 4, "fit"), memory_power=1)
    yield Row(f"{ridge}.fit (100 photos)", 5, "classes", partial(_fit_classes, 4))
    for method in ("decision_function", "predict_proba", "predict", "score"):
        yield Row(f"{ridge}.{method}", 20, "photos", partial(_step, 4, method))

    def encoder(method: str, n_photos: int) -> Callable:
        step = subcategory_model()["encode"]
        if method.startswith("fit"):
            return partial(getattr(clone(step), method), *_labelled(n_photos))
        return partial(_drained(getattr(step, method)), scenes(n_photos).data)

    for method in ("fit", "fit_transform", "transform", "detect"):
        yield Row(f"SubcategoryEncoder.{method}", 4, "photos", partial(encoder, method))

    def relevance(method: str, n_rows: int) -> Callable:
        X, y = inputs.clusters(n_rows), inputs.many_labels(n_rows, 10)
        step = sksubrec.RelevanceClassifier()
        if method != "fit":
            step.fit(X[:200], y[:200])
        arguments = (X, y) if method in ("fit", "score", "explain") else (X,)
        return partial(getattr(step, method), *arguments)

    # Each row is compared with every other.
    yield Row("RelevanceClassifier.fit", 50, "rows", partial(relevance, "fit"), 2, memory_power=2)
    for method in ("decision_function", "predict_proba", "predict", "score", "explain"):
        yield Row(f"RelevanceClassifier.{method}", 200, "rows", partial(relevance, method))


def algorithms() -> Iterator[Row]:
    propose = _calls(segmentation.propose_segments, lambda n: (photo(n).image,))
    yield Row("propose_segments", 1000, "kilopixels", propose, memory_power=1)
    more = _calls(segmentation.propose_segments, lambda n: (photo(100).image, n))
    yield Row("propose_segments (one photo)", 30, "segments", more)

    def on_segments(method: str, kilopixels: int) -> Callable:
        mask = photo(kilopixels).mask
        arguments = {"to_masks": (), "count_cells": ((16, 16),)}.get(method, (mask,))
        proposals = segmentation.propose_segments(photo(kilopixels).image)
        return partial(getattr(proposals, method), *arguments)

    masks = partial(on_segments, "to_masks")
    yield Row("Segments.to_masks", 100, "kilopixels", masks, memory_power=1)
    for names in ("overlaps, .coverage", "count_cells", "from_mask"):
        prepare = partial(on_segments, names.partition(",")[0])
        yield Row(f"Segments.{names}", 1000, "kilopixels", prepare)
    yield Row("load_proposal_model", None, "", lambda _: segmentation.load_proposal_model)
    sift = _calls(features.dense_sift, lambda n: (inputs.gray(n),))
    yield Row("dense_sift", 100, "kilopixels", sift, memory_power=1)
    for learn in (features.learn_codebook, features.learn_dictionary):
        prepare = _calls(learn, lambda n: (inputs.descriptors(n), 256), random_state=0)
        yield Row(learn.__name__, 1000, "descriptors", prepare)
    for code in (features.code_nearest, features.code_lasso):
        prepare = _calls(code, lambda n: (inputs.descriptors(n), inputs.codebook()))
        yield Row(code.__name__, 1000, "descriptors", prepare)
    # Both have a value for each pair of segments.
    chi2 = _calls(submodular.chi2_similarity, lambda n: (inputs.random(n, 2048),))
    yield Row("chi2_similarity", 100, "segments", chi2, power=2)
    select = _calls(submodular.select_facilities, lambda n: (inputs.random(n, n), 15))
    yield Row("select_facilities", 200, "segments", select, power=2)


def scores() -> Iterator[Row]:
    iou = _calls(metrics.mask_iou, lambda n: (photo(n).mask, photo(n).mask[::-1].copy()))
    yield Row("mask_iou", 1000, "kilopixels", iou)
    selected = _calls(
        sksubrec.SelectedValuesMask.draw,
        lambda n: (sksubrec.SelectedValuesMask(photo(n).image[..., 0], [0, 255]),),
    )
    yield Row("SelectedValuesMask.draw", 1000, "kilopixels", selected)
    best = _calls(
        metrics.best_overlap,
        lambda n: (photo(n).mask, segmentation.propose_segments(photo(n).image)),
    )
    yield Row("best_overlap", 1000, "kilopixels", best, memory_power=1)
    masks = _calls(metrics.best_overlap, lambda n: (photo(100).mask, [photo(100).mask] * n))
    yield Row("best_overlap (of arrays)", 100, "masks", masks)
    scorer = _calls(metrics.mask_iou_scorer, lambda n: (model(), scenes(n).data))
    yield Row("mask_iou_scorer", 4, "photos", scorer)
    precision = _calls(
        metrics.voc_average_precision,
        lambda n: (inputs.random(n, 20)[::-1] > 0.9, inputs.random(n, 20)),
    )
    yield Row("voc_average_precision (20 classes)", 5000, "rows", precision)


def _fetch_from(archive: Any, checksum: str) -> None:
    """Fetch from a file that is in place already, which leaves out only the download."""
    shutil.copy(archive, home := new_folder())
    with patch.multiple(_fetch, _SHA256=checksum, _URL="http://127.0.0.1:0/unused"):
        datasets.fetch_caltech101(data_home=home, download_if_missing=False)


def _draw_masks(loader: Callable, path: Any) -> None:
    for mask in loader(path).data[0].mask.values():
        np.asarray(mask)


def data_sets() -> Iterator[Row]:
    for make in (datasets.make_scenes, datasets.make_carts):
        yield Row(make.__name__, 20, "photos", _calls(make, lambda n: (n,), random_state=0))
    for loader, arguments in [
        (datasets.load_folder, inputs.class_folders),
        (datasets.load_dataset, lambda n: (inputs.coco(n).parent,)),
        (datasets.load_coco, lambda n: (inputs.coco(n),)),
        (datasets.load_labelme, lambda n: (inputs.labelme(n),)),
        (datasets.load_caltech101, lambda n: (inputs.caltech(n),)),
        (datasets.load_voc, lambda n: (inputs.voc(n), "test")),
        (datasets.load_ethz, lambda n: (inputs.ethz(n),)),
    ]:
        yield Row(loader.__name__, 300, "photos", _calls(loader, arguments))
    for loader, write in [
        (datasets.load_coco, inputs.coco),
        (datasets.load_labelme, inputs.labelme),
    ]:
        drawn = _calls(partial(_draw_masks, loader), lambda n, write=write: (write(1, n),))
        yield Row(f"{loader.__name__} (one photo, drawn)", 300, "polygons", drawn)
    fetch = _calls(_fetch_from, inputs.caltech_archive)
    yield Row("fetch_caltech101 (local archive)", 100, "photos", fetch)
    for choose in (datasets.as_presence, datasets.select_classes):
        prepare = _calls(choose, lambda n: (inputs.many_classes(n), ["class 1", "class 2"]))
        yield Row(choose.__name__, 3000, "photos", prepare)
    coco = _calls(
        datasets.save_coco,
        lambda n: (
            new_folder() / "coco.json",
            [inputs.photo_file(100)] * n,
            [{"star": photo(100).mask}] * n,
        ),
    )
    yield Row("save_coco", 100, "photos", coco, memory_power=0)
    labelme = _calls(
        datasets.save_labelme,
        lambda n: (new_folder() / "1.json", inputs.photo_file(n), {"star": photo(n).mask}),
    )
    yield Row("save_labelme", 1000, "kilopixels", labelme, memory_power=1)


def _rendered(make: Callable) -> Callable:
    """matplotlib does most of its work only when a figure is shown or saved."""

    def render(*arguments: Any, **options: Any) -> None:
        figure = make(*arguments, **options).figure_
        figure.savefig(BytesIO(), format="raw")
        pyplot.close(figure)

    return render


def _grid(n_points: int) -> dict[str, np.ndarray]:
    weights, costs = np.divmod(np.arange(n_points), round(n_points**0.5))
    settings = {"param_select__entropy_weight": weights, "param_select__facility_cost": costs}
    return {**settings, "mean_test_score": inputs.random(n_points)}


def displays() -> Iterator[Row]:
    def row(method: Callable, size: int, unit: str, arguments: Callable, **options: Any) -> Row:
        prepare = _calls(_rendered(method), arguments, **options)
        return Row(f"{method.__qualname__}, .plot", size, unit, prepare)

    def found(n_photos: int) -> tuple[list, list]:
        X = scenes(n_photos).data
        return X, list(sksubrec.recognize(model(), X))

    yield row(plot.ProposalsDisplay.from_photo, 1000, "kilopixels", lambda n: (photo(n),))
    for display, fitted in [
        (plot.ProposalsDisplay, model),
        (plot.ConfidenceDisplay, model),
        (plot.RelevanceDisplay, subcategory_model),
    ]:
        yield row(display.from_estimator, 1000, "kilopixels", lambda n, f=fitted: (f(), photo(n)))
    results = plot.RecognitionDisplay
    yield row(results.from_estimator, 4, "photos", lambda n: (model(), scenes(n).data))
    yield row(results.from_predictions, 4, "photos", found)
    members = plot.SubcategoryDisplay.from_estimator
    yield row(members, 4, "photos", lambda n: (subcategory_model(), *_labelled(n)), subcategory=0)
    grid = plot.SelectionGridDisplay
    yield row(grid.from_cv_results, 9, "settings", lambda n: (_grid(n),))
    yield row(grid.from_estimator, 9, "settings", lambda n: (Bunch(tuning_=_grid(n)),))


def _predict(photos: Any, output: Any = None) -> Any:
    output = output or new_folder()
    workflow.predict(model(), photos, output, cutouts=True, coco=True, labelme=True)
    return output


def _evaluation(n_photos: int) -> workflow.Evaluation:
    """That of four photos, repeated."""
    result, copies = workflow.evaluate(model(), scenes(4, seed=1)), n_photos // 4
    tables = {name: np.tile(table, (copies, 1)) for name, table in vars(result.answers).items()}
    answers = type(result.answers)(**tables)
    cases = [replace(c, name=f"/photos/{i}.jpg") for i, c in enumerate(result.cases * copies)]
    return replace(result, answers=answers, baseline=answers, cases=cases)


def _on_dask(X: list) -> None:
    from distributed import LocalCluster

    here = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    # The worker is two threads of this process, whose CPU time therefore counts it.
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **here) as cluster,
        workflow.dask_cluster(cluster.scheduler_address),
    ):
        deque(sksubrec.recognize(model(), X, n_jobs=2), maxlen=0)


def workflows() -> Iterator[Row]:
    def photos(n_photos: int) -> Any:
        return inputs.scene_folders(n_photos, 1)[0]

    def sheet(n_photos: int) -> Callable:
        checked = workflow.check(*inputs.class_folders(n_photos))
        return partial(checked.save_sheet, new_folder() / "check.html")

    def report(n_photos: int) -> Callable:
        return partial(_evaluation(n_photos).save_report, new_folder() / "report.html")

    yield Row("check", 300, "photos", _calls(workflow.check, inputs.class_folders))
    yield Row("DatasetCheck.save_sheet", 300, "photos", sheet)
    yield Row("make_model", None, "", lambda _: workflow.make_model)
    yield Row("train", 10, "photos", _calls(workflow.train, lambda n: (scenes(n),)))
    tune = _calls(workflow.train, lambda n: (scenes(n),), tune=True)
    yield Row("train (tuned)", 6, "photos", tune)
    folds = _calls(workflow.cross_evaluate, lambda n: (scenes(n),), n_folds=3)
    yield Row("cross_evaluate (3 folds)", 6, "photos", folds)
    evaluate = _calls(workflow.evaluate, lambda n: (model(), scenes(n, seed=1)))
    yield Row("evaluate", 4, "photos", evaluate)
    yield Row("Evaluation.save_report", 2000, "photos", report)
    yield Row("predict", 4, "photos", _calls(_predict, lambda n: (photos(n),)), memory_power=0)
    large = _calls(_predict, lambda n: (inputs.photo_file(n),))
    yield Row("predict (one photo)", 1000, "kilopixels", large, memory_power=1)
    resume = _calls(_predict, lambda n: (photos(n), _predict(photos(n))))
    yield Row("predict (all done already)", 10, "photos", resume)
    save = _calls(workflow.save_model, lambda n: (inputs.model_of(n), new_folder() / "model"))
    yield Row("save_model", 10, "classes", save)
    load = _calls(workflow.load_model, lambda n: (inputs.saved(inputs.model_of(n)),))
    yield Row("load_model", 10, "classes", load)
    names = _calls(workflow.class_names, lambda n: (inputs.model_of(n),))
    yield Row("class_names", 10, "classes", names)
    dask = _calls(_on_dask, lambda n: (scenes(n).data,))
    yield Row("dask_cluster (recognize)", 10, "photos", dask)


def commands() -> Iterator[Row]:
    python = [sys.executable]
    command = [*python, "-m", "sksubrec"]

    def words(name: str, output: str, *arguments: Any) -> list[Any]:
        return [*command, name, *arguments, "--jobs", 1, "-o", new_folder() / output]

    def data(n_photos: int, seed: int = 0) -> list[Any]:
        photos, masks = inputs.scene_folders(n_photos, seed)
        return [photos, "--masks", masks]

    def test(n_photos: int) -> list[Any]:
        return words("evaluate", "report.html", *data(n_photos, 1), "--model", saved())

    def predict(n_photos: int) -> list[Any]:
        return words("predict", "out", saved(), data(n_photos, 1)[0])

    def saved() -> Any:
        return inputs.saved(model())

    for code in ("import sksubrec", "from sksubrec import recognize"):
        yield Row(code, None, "", lambda _, code=code: [*python, "-c", code])
    yield Row("sksubrec --help", None, "", lambda _: [*command, "--help"])
    yield Row("sksubrec demo", None, "", lambda _: words("demo", "demo.png"), memory_power=0)
    for name, prepare, memory_power in [
        ("check", lambda n: words("check", "check.html", *data(n)), 0),
        ("train", lambda n: words("train", "model.joblib", *data(n)), 1),
        ("evaluate (saved model)", test, 0),
        ("predict", predict, 0),
    ]:
        yield Row(f"sksubrec {name}", 10, "photos", prepare, memory_power=memory_power)


PARTS = (pipelines, estimators, algorithms, scores, data_sets, displays, workflows, commands)
ROWS = [row for part in PARTS for row in part()]
