"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import BinaryIO, TextIO
from uuid import uuid4

from sksubrec._core.decoding import PathLike

UNFINISHED = ".sksubrec-*.part"


def check_target(path: PathLike) -> None:
    """Refuse a place where no file can be saved. Call it before long work."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise ValueError(f"Cannot save {path}. Name a file in a folder that exists.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot save {path}: its folder is read-only. Name another.")


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Name `path` in an error of the system, which for a full disk names nothing."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def atomic_bytes(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on disk."""
    check_target(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(UNFINISHED.replace("*", uuid4().hex))
    try:
        with writing(path):
            with open(draft, "xb+") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_text(path: PathLike) -> Iterator[TextIO]:
    """As `atomic_bytes`, in UTF-8. The bytes of a file name that are no text are spelled out."""
    with atomic_bytes(path) as file:
        text = TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        yield text
        text.detach()
