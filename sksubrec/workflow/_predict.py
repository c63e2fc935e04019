"""From any number of photo files to a table, masks and cut-outs, in a run that can be resumed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sksubrec._core.decoding import PathLike
from sksubrec._core.parallel import progress_bar
from sksubrec._core.parameters import check_number
from sksubrec._core.stream import stream
from sksubrec._core.workers import WorkerCrashError
from sksubrec._fitted import class_names, execution, is_presence, noted, scoring_steps
from sksubrec._inference import Predictor, recognize
from sksubrec.datasets._classes import absent_class
from sksubrec.datasets._coco_ids import CocoReference, assign_category_ids
from sksubrec.datasets._export import write_coco, write_coco_results
from sksubrec.datasets._files import COCO_FILE, COCO_RESULTS_FILE, CUTOUTS, LABELME, MASKS, TABLE
from sksubrec.workflow._fingerprint import compute_fingerprint
from sksubrec.workflow._image_index import ImageIndex, load_index, save_index
from sksubrec.workflow._journal import Journal
from sksubrec.workflow._output_directory import RunSettings, open_journal
from sksubrec.workflow._output_migration import migrate_output_directory
from sksubrec.workflow._photo_files import Job, class_folders, get_key, list_photos, plan_jobs
from sksubrec.workflow._render import COCO, Rendered, Renderer
from sksubrec.workflow._tables import iter_coco_images, write_table


@dataclass(frozen=True)
class Tally:
    """What one call of :func:`predict` did.

    The counts cover the images of that call. The table also has the rows of earlier calls.

    Attributes
    ----------
    table : Path
        The CSV file.
    n_photos : int
        The images that the call was given.
    n_unknown, n_failed : int
        Those in which no object was named, and those that could not be read.
    n_resumed : int
        Those that an earlier run had finished.
    n_skipped : int
        The mask files in the given directories. They are not predicted, nor counted in `n_photos`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from sksubrec.workflow import Tally
    >>> tally = Tally(Path("out/predictions.csv"), 10, n_unknown=2, n_failed=1, n_resumed=0)
    >>> tally.n_named
    7
    """

    table: Path
    n_photos: int
    n_unknown: int
    n_failed: int
    n_resumed: int
    n_skipped: int = 0

    @property
    def n_named(self) -> int:
        """The photos that got a label."""
        return self.n_photos - self.n_unknown - self.n_failed


def predict(
    model: Any,
    photos: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    min_score: float = 0.0,
    reject_unknown: bool = True,
    cutouts: bool = False,
    coco: bool = False,
    coco_reference: PathLike | None = None,
    coco_results: bool = False,
    labelme: bool = False,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Tally:
    """Recognise photo files, and write ``predictions.csv`` and their masks into a folder.

    A photo that cannot be read gets a row with its error, and the run goes on. Called again with
    the same folder, it does only the photos that are new, changed, failed or unfinished, and keeps
    the earlier results of other images. It raises ValueError for a different model, `min_score` or
    `reject_unknown`, and never overwrites a file that you have corrected.

    Parameters
    ----------
    model : Pipeline or search
        Fitted.
    photos : path or iterable of path
        Files, and directories to search at any depth. Masks in those directories, such as
        ``1_mask.png`` beside ``1.png``, are skipped. A listed file is always predicted.
    output : path
        The folder. It is made if need be.
    min_score : float, default=0.0
        An answer less probable than this becomes "unknown", with no mask.
    reject_unknown : bool, default=True
        Multiply each score by the probability that the image is of a trained class, and report a
        clear outlier as "unknown". With False, scores are those of ``predict_proba``.
    cutouts : bool, default=False
        Also write each object on a transparent background, cropped to its box, into ``cutouts``.
    coco : bool, default=False
        Also write ``coco.json``. An image keeps its id in all runs.
    coco_reference : path, default=None
        A COCO file, such as the ground truth, whose image and category ids the COCO outputs use.
        It must list every image and every class that has masks. Implies `coco`.
    coco_results : bool, default=False
        Also write ``coco_results.json``, the list that pycocotools' ``COCO.loadRes`` reads.
        Implies `coco`.
    labelme : bool, default=False
        Also write a copy of each photo and its polygons into ``labelme``, to correct and train on.
    n_jobs : int, default=None
        Worker processes. By default, as many as the model's first step is set to use.
    verbose : bool, default=None
        Whether to show a progress bar. By default, as the model's first step is set.

    Returns
    -------
    Tally
        The table's path, and how many photos were done, unknown and unreadable.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from sksubrec import workflow
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(4, n_classes=2, size=96, random_state=0)
    >>> model = workflow.train(scenes)
    >>> with TemporaryDirectory() as folder:
    ...     photo, out = Path(folder, "new.png"), Path(folder, "out")
    ...     Image.fromarray(scenes.data[0].image).save(photo)
    ...     tally = workflow.predict(model, photo, out, cutouts=True)
    ...     sorted(path.relative_to(out).as_posix() for path in out.rglob("*.png"))
    ['cutouts/new.png', 'masks/new.png']
    """
    check_number(min_score, "min_score", zero=True, at_most=1)
    steps, names, folder = scoring_steps(model), class_names(model), Path(output)
    predictor = Predictor(steps, reject_unknown)
    n_jobs, verbose = execution(steps, n_jobs, verbose)
    absent = noted(model, "absent_class_", absent_class(names))
    paths, root, skipped_count = list_photos(photos)
    reference = category_ids = None
    if coco_reference is not None:
        reference = CocoReference(coco_reference)
        category_ids = reference.match_categories(
            name
            for class_index, name in enumerate(names)
            if name != absent and not predictor.is_background_class(class_index)
        )
        # A mismatch must not leave a new output directory that is tied to these images.
        reference.match_images(root, (get_key(path, root) for path in paths))
    # A model that cannot run must fail here, and not once in each photo's row.
    next(recognize(model, [np.zeros((64, 64, 3), np.uint8)], n_jobs=1, verbose=False))

    rejection = bool(reject_unknown) if predictor.has_outlier_detector else None
    settings = RunSettings(compute_fingerprint(steps, names), float(min_score), rejection, root)
    with open_journal(folder, settings) as journal:
        index = load_index(folder) or migrate_output_directory(journal)
        jobs = plan_jobs(paths, journal.root, journal.stems)
        index.add_rows((job.key, job.given) for job in jobs)
        if reference is not None:
            finished_keys = (key for key in journal.stems if not journal.has_error(key))
            keys = dict.fromkeys([*(job.key for job in jobs), *finished_keys])
            index.set_image_ids(reference.match_images(journal.root, keys))
            index.category_ids = category_ids
        save_index(index, folder)

        # The COCO files of an earlier run must not fall behind the table.
        coco_results = coco_results or journal.has_written(COCO_RESULTS_FILE)
        coco = coco or coco_results or reference is not None or (folder / COCO_FILE).exists()
        is_requested = {MASKS: True, CUTOUTS: cutouts, COCO: coco, LABELME: labelme}
        outputs = frozenset(name for name in is_requested if is_requested[name])
        distinct_jobs = list({job.key: job for job in jobs}.values())
        pending_jobs = _unfinished(distinct_jobs, journal, outputs, verbose)
        renderer = Renderer(
            predictor=predictor,
            names=names,
            absent=absent,
            folders=class_folders(names) if is_presence(model) else None,
            min_score=min_score,
            outputs=outputs | {COCO},
            staging=journal.staging,
        )
        _run_jobs(pending_jobs, renderer, journal, n_jobs, verbose)
        if coco:
            _write_coco_files(index, journal, names, min_score, coco_results)
        with journal.replacing(TABLE) as path:
            statuses = write_table(path, index, journal)
    counts = Counter(statuses[job.key] for job in jobs)
    resumed_count = len(distinct_jobs) - len(pending_jobs)
    return Tally(
        folder / TABLE, len(jobs), counts["unknown"], counts["error"], resumed_count, skipped_count
    )


def _unfinished(
    jobs: list[Job], journal: Journal, outputs: frozenset[str], verbose: bool | None
) -> list[Job]:
    if not journal.stems:
        return jobs
    missing = []
    with progress_bar("Checking the last run", len(jobs), verbose) as bar:
        for job in jobs:
            if not journal.is_finished(job, outputs):
                missing.append(job)
            bar.update()
    return missing


def _run_jobs(
    jobs: list[Job], renderer: Renderer, journal: Journal, n_jobs: int | None, verbose: bool | None
) -> None:
    """Record the result or the error of each job."""
    # An image that crashed this process would block the other images in every run.
    always_use_workers = len(jobs) > 1 or any(journal.has_error(job.key) for job in jobs)
    results = stream(renderer, jobs, n_jobs, promptly=True, always_use_workers=always_use_workers)
    with progress_bar("Recognising", len(jobs), verbose) as bar:
        for job, result in zip(jobs, results, strict=True):
            if isinstance(result, Rendered):
                journal.add(result)
            elif isinstance(result, str | WorkerCrashError):
                journal.add_error(job.key, str(result))
            else:
                raise result
            bar.update()


def _write_coco_files(
    index: ImageIndex, journal: Journal, names: list[str], min_score: float, with_results: bool
) -> None:
    category_ids = index.category_ids or assign_category_ids(names)
    with journal.replacing(COCO_FILE) as path:
        write_coco(path, iter_coco_images(index, journal, min_score), category_ids)
    if with_results:
        with journal.replacing(COCO_RESULTS_FILE) as path:
            write_coco_results(path, iter_coco_images(index, journal, min_score), category_ids)
