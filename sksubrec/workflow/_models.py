"""Models on disk: saved whole or not at all, and checked when they are loaded."""

import hashlib
import os
from typing import Any, BinaryIO

import joblib

from sksubrec._core.decoding import PathLike, open_file
from sksubrec._core.files import atomic_bytes, check_target
from sksubrec._core.step import NewerFormatError, Step
from sksubrec._fitted import scoring_steps
from sksubrec.workflow._reconstructors import DisallowedContentError
from sksubrec.workflow._unpickler import load_restricted

# A pickle ends at its own last mark, so joblib.load ignores the checksum that follows it.
_SEAL = b"\nsksubrec sha256 "
_SEAL_SIZE = len(_SEAL) + hashlib.sha256().digest_size
_BLOCK_SIZE = 2**20


def save_model(model: Any, path: PathLike) -> None:
    """Save a fitted model. If that fails or is interrupted, the previous file stays as it was.

    The file is that of ``joblib.dump``, followed by a checksum, and ``joblib.load`` reads it too.

    Parameters
    ----------
    model : Pipeline or search
        Fitted.
    path : path
        In a folder that exists. A file that is there is replaced only if this function saved it.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from sksubrec import workflow
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(4, n_classes=2, size=96, random_state=0)
    >>> with TemporaryDirectory() as folder:
    ...     workflow.save_model(workflow.train(scenes), Path(folder, "model.joblib"))
    ...     [path.name for path in Path(folder).iterdir()]
    ['model.joblib']
    """
    scoring_steps(model)
    check_model_target(path)
    with atomic_bytes(path) as file:
        joblib.dump(model, file)
        file.write(_SEAL + _checksum(file, file.tell()))


def check_model_target(path: PathLike) -> None:
    """Refuse a place where no model can be saved, or where it would replace something else."""
    check_target(path)
    if os.path.exists(path) and os.path.getsize(path):
        with open(path, "rb") as file:
            if _read_seal(file) is None:
                raise ValueError(
                    f"{path} exists and is no model that sksubrec saved. Name another."
                )


def load_model(path: PathLike, *, trusted: bool = False) -> Any:
    """Load a model that :func:`save_model` or ``joblib.dump`` saved.

    By default the file may contain only an allow-list of types: this package's estimators, NumPy
    arrays, and scikit-learn's pipelines, searches and common classifiers. The checksum detects
    damage, not forgery, and a file of ``joblib.dump`` has none.

    Parameters
    ----------
    path : path
        The file.
    trusted : bool, default=False
        If True, load any type, as ``joblib.load`` does. **That runs code from the file.** If False,
        every step's `memory` is also set to None, since cache entries can run code too.

    Returns
    -------
    Pipeline or search
        Fitted.

    Raises
    ------
    ValueError
        If the file is damaged, contains no fitted model, has a newer format than this package, or
        contains a type that is not allowed.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from sksubrec import workflow
    >>> from sksubrec.datasets import make_scenes
    >>> scenes = make_scenes(4, n_classes=2, size=96, random_state=0)
    >>> with TemporaryDirectory() as folder:
    ...     workflow.save_model(workflow.train(scenes), Path(folder, "model.joblib"))
    ...     model = workflow.load_model(Path(folder, "model.joblib"))
    >>> model.classes_.tolist()
    ['fish', 'star']
    """
    if os.path.isdir(path):
        raise ValueError(f"{path} is a folder, but a model file is expected.")
    with open_file(path, f"The model {path}") as file:
        if (seal := _read_seal(file)) and seal != _checksum(file, file.tell() - _SEAL_SIZE):
            raise ValueError(f"The model {path} is damaged: its checksum differs. Copy it again.")
        file.seek(0)
        try:
            model = joblib.load(file) if trusted else load_restricted(file)
        except DisallowedContentError as error:
            raise ValueError(
                f"The model {path} contains {error}, which is not allowed by default because it "
                "could run code. If you trust the file's author, pass trusted=True to load_model, "
                "or --trust-model to the command."
            ) from error
        except (ImportError, AttributeError) as error:
            raise ValueError(
                f"The model {path} needs something that is not installed: {error}. Install the "
                "packages and versions with which it was trained."
            ) from error
        except NewerFormatError as error:
            raise ValueError(f"The model {path} is too new. {error}") from error
        except Exception as error:  # A damaged pickle raises many kinds.
            raise ValueError(
                f"{path} is not a model, or is damaged ({error!r:.100}). Copy it again, or train "
                "one."
            ) from error
    try:
        steps = scoring_steps(model)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{path} holds no fitted model. {error}") from error
    if not any(isinstance(step, Step) for step in steps):
        raise ValueError(f"{path} holds a pipeline that takes no photos. Train one with sksubrec.")
    return model


def _read_seal(file: BinaryIO) -> bytes | None:
    file.seek(max(file.seek(0, os.SEEK_END) - _SEAL_SIZE, 0))
    end = file.read()
    return end.removeprefix(_SEAL) if end.startswith(_SEAL) else None


def _checksum(file: BinaryIO, size: int) -> bytes:
    file.seek(0)
    state = hashlib.sha256()
    for start in range(0, size, _BLOCK_SIZE):
        state.update(file.read(min(_BLOCK_SIZE, size - start)))
    return state.digest()
