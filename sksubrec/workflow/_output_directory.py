"""Opening an output directory for one run: its lock, its settings and its temporary files."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from sksubrec._core.files import UNFINISHED, atomic_text, writing
from sksubrec.datasets._annotations import link_to
from sksubrec.datasets._files import RUN_OUTPUTS, RUN_STATE, TABLE
from sksubrec.workflow._journal import Journal

_SETTINGS_HINT = "Pass another output directory."


@dataclass(frozen=True)
class RunSettings:
    """What all runs in an output directory must have in common.

    Attributes
    ----------
    model : str
        The model's fingerprint.
    min_score : float
    reject_unknown : bool or None
        None for a model without an out-of-distribution detector, on which it has no effect.
    root : str
        The directory that contains the images.
    """

    model: str
    min_score: float
    reject_unknown: bool | None
    root: str


@contextmanager
def open_journal(folder: Path, settings: RunSettings) -> Iterator[Journal]:
    """Lock `folder` for one run with `settings`."""
    state = folder / RUN_STATE
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, but the output is a folder. Name another.")
    if not (state / "settings.json").exists():
        for name in RUN_OUTPUTS:
            if (folder / name).exists():
                raise ValueError(f"{folder} holds a {name} that is not ours. Name another folder.")
    with writing(folder):
        state.mkdir(parents=True, exist_ok=True)
    lock, staging = FileLock(state / "lock"), state / f"staging-{uuid4().hex}"
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise ValueError(f"Another run is writing to {folder}. Wait for it to end.") from None
    try:
        root = _check_settings(folder, settings)
        _remove_temporary_files(folder)
        staging.mkdir()
        with open(state / "journal", "ab+") as file:
            journal = Journal(folder, file, root, str(staging.absolute()))
            yield journal
            journal.compact(state / "journal")
    finally:
        _remove_temporary_files(folder)
        lock.release()


def _check_settings(output_directory: Path, settings: RunSettings) -> str:
    """Raise ValueError if an earlier run had other settings. Save them, and return the root."""
    path, saved = output_directory / RUN_STATE / "settings.json", None
    if path.exists():
        try:
            saved = json.loads(path.read_bytes())
            settings = _merge_settings(output_directory, saved, settings)
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged. {_SETTINGS_HINT}") from error
    # Both locations are updated, so that the directory can move more than once.
    current = asdict(settings) | {"link": link_to(settings.root, output_directory / TABLE)}
    if current != saved:
        with atomic_text(path) as file:
            json.dump(current, file)
    return settings.root


def _merge_settings(directory: Path, saved: dict[str, Any], settings: RunSettings) -> RunSettings:
    """Return `settings` with the present location of the saved root."""
    prefix = f"{directory} holds"
    if saved["model"] != settings.model:
        raise ValueError(f"{prefix} the results of a different model. {_SETTINGS_HINT}")
    if (min_score := saved["min_score"]) != settings.min_score:
        raise ValueError(f"{prefix} results for a min score of {min_score}. {_SETTINGS_HINT}")
    if (reject_unknown := saved.get("reject_unknown")) != settings.reject_unknown:
        raise ValueError(f"{prefix} results for {reject_unknown=}. {_SETTINGS_HINT}")
    # Another folder's IMG_1.jpg would otherwise replace the results of this one's.
    # The photos may have moved together with the output, though.
    for root in (saved["root"], os.path.abspath(directory / saved["link"])):
        if Path(settings.root).is_relative_to(root):
            return replace(settings, root=root)
    raise ValueError(f"{prefix} the results of the photos in {saved['root']}. {_SETTINGS_HINT}")


def _remove_temporary_files(folder: Path) -> None:
    """Remove what this run or a killed one left unfinished."""
    for staging in (folder / RUN_STATE).glob("staging-*"):
        shutil.rmtree(staging, ignore_errors=True)
    for draft in (*folder.glob(UNFINISHED), *(folder / RUN_STATE).glob(UNFINISHED)):
        draft.unlink(missing_ok=True)
