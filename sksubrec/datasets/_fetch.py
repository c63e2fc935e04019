"""Downloading Caltech-101."""

import tarfile
import warnings
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import sklearn
from filelock import FileLock
from sklearn.utils import Bunch, check_scalar

from sksubrec._core.decoding import PathLike
from sksubrec.datasets._caltech101 import PHOTO_FOLDER, load_caltech101
from sksubrec.datasets._download import download_file, has_checksum

# The archive on CaltechDATA, with the checksum that TensorFlow Datasets records for it.
_URL = "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip?download=1"
_SHA256 = "331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91"
_NAME = "caltech-101"
_MEMBERS = (f"{PHOTO_FOLDER}.tar.gz", "Annotations.tar")


def fetch_caltech101(
    *,
    data_home: PathLike | None = None,
    download_if_missing: bool = True,
    n_retries: int = 3,
    delay: float = 1.0,
) -> Bunch:
    """Download Caltech-101 (137 MB) if need be, and load it as :func:`load_caltech101` does.

    The archive is checked against its SHA-256 before it is opened. A download that fails or is
    interrupted leaves nothing that passes for the set.

    Parameters
    ----------
    data_home : path, default=None
        The set goes into ``caltech-101`` in this folder; by default, scikit-learn's data home. A
        ``caltech-101.zip`` that you put there is used in place of the download.
    download_if_missing : bool, default=True
        If False, a set that is not there raises OSError.
    n_retries : int, default=3
        Retries after a connection error, 30 seconds without data, a truncated response, or an HTTP
        status of 408, 429 or 5xx.
    delay : float, default=1.0
        Seconds between attempts.

    Returns
    -------
    Bunch
        With ``data``, ``target`` and ``target_names``, as :func:`load_caltech101` gives them.

    Examples
    --------
    >>> from sksubrec.datasets import fetch_caltech101
    >>> len(fetch_caltech101().target_names)  # doctest: +SKIP
    102
    """
    check_scalar(n_retries, "n_retries", Integral, min_val=0)
    # scikit-learn imports its datasets on first use, which spares every worker's start.
    home = Path(sklearn.datasets.get_data_home(data_home))
    root, archive = home / _NAME, home / f"{_NAME}.zip"
    if not root.exists():
        if not download_if_missing and not has_checksum(archive, _SHA256):
            raise OSError(f"Caltech-101 is not in {home}, and download_if_missing is False.")
        with FileLock(home / f".{_NAME}.lock"):
            # Another process may have fetched it while this one waited.
            if not root.exists():
                _install_dataset(archive, n_retries, delay)
    return load_caltech101(root)


def _install_dataset(archive: Path, n_retries: int, delay: float) -> None:
    was_there = archive.exists()
    try:
        if not has_checksum(archive, _SHA256):
            if was_there:
                warnings.warn(f"{archive} has the wrong checksum; downloading it.", stacklevel=3)
            download_file(_URL, archive, _SHA256, n_retries, delay)
    except OSError as error:
        raise OSError(
            f"Caltech-101 could not be downloaded: {error}. Try again, or save {_URL} as {archive}."
        ) from error
    with TemporaryDirectory(prefix=".", dir=archive.parent) as scratch, ZipFile(archive) as outer:
        unpacked = Path(scratch, _NAME)
        for member in _MEMBERS:
            with outer.open(f"{_NAME}/{member}") as file, tarfile.open(None, "r|*", file) as inner:
                inner.extractall(unpacked, filter="data")
        unpacked.rename(archive.with_suffix(""))
    if not was_there:
        archive.unlink()
