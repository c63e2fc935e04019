"""The output folder of a batch run, and its record of what is finished.

A photo's files are moved into place first, and its line is then added to the journal. So whenever a
run dies, every file is whole, and a line vouches only for files that are there.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO

from sksubrec._core.files import atomic_bytes, atomic_text, writing
from sksubrec._core.images import photo_digest
from sksubrec.datasets._files import LABELME, RUN_STATE
from sksubrec.workflow._photo_files import Job
from sksubrec.workflow._render import Entry, Rendered, annotation_of


class Journal:
    """One line of JSON for each finished or failed image. Only the offsets are kept in memory.

    Attributes
    ----------
    root : str
        The folder that the photos' keys start from.
    staging : str
        Where this run's workers put their files.
    stems : dict
        The stem of each photo that earlier runs finished, by its key.
    """

    def __init__(self, folder: Path, file: BinaryIO, root: str, staging: str) -> None:
        self.folder, self.root, self.staging, self._file = folder, root, staging, file
        self.stems: dict[str, str] = {}
        self._offsets: dict[str, int] = {}
        offset = file.seek(0)
        for line in iter(file.readline, b""):
            if not line.endswith(b"\n"):
                file.truncate(offset)
            elif entry := _parse(line):
                self._offsets[entry["photo"]] = offset
                if "stem" in entry:
                    self.stems[entry["photo"]] = entry["stem"]
            offset += len(line)

    def get(self, key: str) -> Entry | None:
        """The latest entry of a photo."""
        return _parse(self._line(key)) if key in self._offsets else None

    def is_finished(self, job: Job, outputs: frozenset[str]) -> bool:
        """Whether the photo, as it is now, has all of these outputs."""
        entry = self.get(job.key)
        if entry is None or "error" in entry or not outputs <= set(entry["outputs"]):
            return False
        wanted = (name for name in entry["files"] if name.partition("/")[0] in outputs)
        try:
            settled = all(self._is_settled(name, entry) for name in wanted)
            return settled and photo_digest(job.path) == entry["digest"]
        except OSError, ValueError:
            return False

    def add(self, rendered: Rendered) -> None:
        """Move an image's files into the directory, and record it. Edited files are kept."""
        entry = dict(rendered.entry)
        old = self._get_or_default(entry["photo"])
        with writing(self.folder):
            if old["digest"] == entry["digest"]:
                kept_files = self._select_kept_files(old, entry)
                entry["outputs"] = sorted({*old["outputs"], *entry["outputs"]})
                obsolete_names = set()
            else:
                # The user may have drawn on a photo that got no annotation.
                kept_files, obsolete_names = {}, {annotation_of(entry)} if old["digest"] else set()
            # Format 1 copied images that are now converted. A kept annotation names that copy.
            keeps_copy = any(_is_labelme_image(name, old) for name in kept_files)
            new_files = {
                name: checksum
                for name, checksum in entry["files"].items()
                if name not in kept_files and not (keeps_copy and _is_labelme_image(name, entry))
            }
            entry["files"] = kept_files | new_files
            for name in (old["files"].keys() | obsolete_names) - entry["files"].keys():
                self._clear(name, {old["files"].get(name)})
            for name, staged in rendered.staged.items():
                if name not in new_files:
                    os.remove(staged)
                    continue
                self._clear(name, {old["files"].get(name), new_files[name]})
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                os.replace(staged, self.folder / name)
        self.append(entry)

    def _select_kept_files(self, old: Entry, new: Entry) -> dict[str, int]:
        """Return the checksums of the files of an unchanged image that `new` does not replace."""
        kept_files = {}
        for name, checksum in old["files"].items():
            output = name.partition("/")[0]
            is_valid = output in old["outputs"] and self._is_settled(name, old)
            if is_valid or output not in new["outputs"]:
                kept_files[name] = checksum
        return kept_files

    def add_error(self, key: str, message: str) -> None:
        """Record that an image failed, and remove its masks and cut-outs unless they are edited."""
        entry = self._get_or_default(key)
        self.append(entry | {"error": message})
        for name in entry["files"]:
            if not name.startswith(LABELME) and self.is_unedited(name, entry):
                (self.folder / name).unlink()

    def append(self, entry: Entry) -> None:
        """Make `entry` the latest one of its image."""
        text = json.dumps(entry, sort_keys=True).encode()
        with writing(self.folder):
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(b"%08x %s\n" % (zlib.crc32(text), text))
            self._file.flush()
        self._offsets[entry["photo"]] = offset

    def is_unedited(self, name: str, entry: Entry) -> bool:
        """Return whether a file of `entry` has the content that was written."""
        return self._is_as_written(name, {entry["files"].get(name)})

    def has_error(self, key: str) -> bool:
        """Return whether an image failed in its latest run."""
        return "error" in self._get_or_default(key)

    def has_written(self, name: str) -> bool:
        """Return whether a file that `replacing` has written still exists."""
        return (self.folder / name).exists() and self._get_checksum_path(name).exists()

    def _get_or_default(self, key: str) -> Entry:
        return self.get(key) or {"photo": key, "digest": None, "files": {}}

    def _get_checksum_path(self, name: str) -> Path:
        return self.folder / RUN_STATE / f"{name}.sha256"

    @contextmanager
    def replacing(self, name: str) -> Iterator[Path]:
        """The path of a file that each run writes anew. A copy that was edited is set aside."""
        path, record = self.folder / name, self._get_checksum_path(name)
        if path.exists() and not (record.exists() and record.read_text() == _file_digest(path)):
            with writing(path):
                _set_aside(path)
        yield path
        with atomic_text(record) as file:
            file.write(_file_digest(path))

    def compact(self, path: Path) -> None:
        """Close the journal, and save it at `path` in a form that does not show its history."""
        with atomic_bytes(path) as file, self._file:
            file.writelines(map(self._line, sorted(self._offsets)))

    def _line(self, key: str) -> bytes:
        self._file.seek(self._offsets[key])
        return self._file.readline()

    def _holds(self, name: str) -> bool:
        # After a power cut, a file that had not reached the disk is there but empty.
        return (self.folder / name).is_file() and (self.folder / name).stat().st_size > 0

    def _is_settled(self, name: str, entry: Entry) -> bool:
        """Whether a file is there, or is an annotation that the user deleted from its photo."""
        if name == annotation_of(entry) and not (self.folder / name).exists():
            return any(self._holds(other) for other in entry["files"] if other.startswith(LABELME))
        return self._holds(name)

    def _is_as_written(self, name: str, checksums: set[int | None]) -> bool:
        return self._holds(name) and zlib.crc32((self.folder / name).read_bytes()) in checksums

    def _clear(self, name: str, checksums: set[int | None]) -> None:
        """Remove a file that is as it was written. Set aside one that is not."""
        if self._holds(name) and not self._is_as_written(name, checksums):
            _set_aside(self.folder / name)
        (self.folder / name).unlink(missing_ok=True)


def _is_labelme_image(name: str, entry: Entry) -> bool:
    return name.startswith(LABELME) and name != annotation_of(entry)


def _set_aside(path: Path) -> None:
    asides = (Path(f"{path}.edited-{number}") for number in count(1))
    path.rename(next(aside for aside in asides if not aside.exists()))


def _file_digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _parse(line: bytes) -> Entry | None:
    checksum, _, text = line.rstrip(b"\n").partition(b" ")
    return json.loads(text) if checksum == b"%08x" % zlib.crc32(text) else None
