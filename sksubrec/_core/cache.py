"""Results kept on disk under a digest of everything that they depend on."""

import hashlib
import os
import pickle
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import joblib
import numpy as np

type MemoryLike = str | os.PathLike[str] | joblib.Memory | None

# Hidden, so that a cache inside a dataset is never listed as a class.
_DIRECTORY_NAME = ".sksubrec_cache"


def digest(*parts: Any) -> str:
    """A hex digest of arrays, scalars, and lists, tuples and mappings of them."""
    state = hashlib.sha256()

    def feed(part: Any) -> None:
        if isinstance(part, np.ndarray):
            feed((part.dtype.str, part.shape))
            state.update(np.ascontiguousarray(part).data)
        elif isinstance(part, Mapping):
            feed(sorted(part.items()))
        elif isinstance(part, list | tuple):
            state.update(b"[%d:" % len(part))
            for item in part:
                feed(item)
        else:
            state.update(f"{part.item() if isinstance(part, np.generic) else part!r},".encode())

    feed(parts)
    return state.hexdigest()


def _open_memory(directory: str | os.PathLike[str] | None) -> joblib.Memory:
    # joblib writes a .gitignore of "*" into its location, which must not be the user's directory.
    return joblib.Memory(None if directory is None else Path(directory, _DIRECTORY_NAME), verbose=0)


class Cache:
    """A step's `memory` parameter, as a store of results by key.

    It uses the store of a joblib.Memory directly, since the keys are digests already. That store
    writes each entry atomically, so processes can share a folder, and a damaged entry is computed
    again. A folder that cannot be made, as after a model moves to another machine, turns the cache
    off, and `problem` says why.
    """

    def __init__(self, memory: MemoryLike) -> None:
        if not isinstance(memory, str | os.PathLike | joblib.Memory | None):
            raise TypeError(f"memory must be a folder, a joblib.Memory or None, got {memory!r}.")
        self._store, self.problem = None, ""
        # The caller's Memory may store directly in a directory that has other files.
        self._prefix = [_DIRECTORY_NAME] if isinstance(memory, joblib.Memory) else []
        try:
            opened = memory if isinstance(memory, joblib.Memory) else _open_memory(memory)
            self._store = opened.store_backend
        except OSError as error:
            self.problem = str(error)

    @property
    def is_on(self) -> bool:
        return self._store is not None

    def __contains__(self, key: str) -> bool:
        return self._store is not None and self._store.contains_item([*self._prefix, key])

    def fetch[T](self, key: str, compute: Callable[[], T]) -> T:
        """The result stored under `key`, or else that of `compute()`, which is then stored."""
        result: T
        if (data := self._read(key)) is not None:
            result = pickle.loads(data)
        else:
            result = compute()
            self.store(key, result)
        return result

    def store(self, key: str, result: Any) -> None:
        """Keep `result` under `key`. If the disk refuses, joblib warns."""
        if self._store is not None:
            # joblib reads one string of bytes many times faster than an object of many arrays.
            data = pickle.dumps(result, protocol=pickle.HIGHEST_PROTOCOL)
            self._store.dump_item([*self._prefix, key], (data, zlib.crc32(data)), verbose=0)

    def _read(self, key: str) -> bytes | None:
        if self._store is None:
            return None
        try:
            data, checksum = self._store.load_item([*self._prefix, key], verbose=0)
            return data if zlib.crc32(data) == checksum else None
        except Exception:  # An entry that is absent or damaged raises many kinds.
            return None
