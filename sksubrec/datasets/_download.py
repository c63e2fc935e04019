"""Download a file with a timeout, retries and a checksum."""

import hashlib
import shutil
import time
import warnings
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from ssl import SSLError
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

from sksubrec._core.files import atomic_bytes

# For each connection attempt and each read, so that a slow transfer still completes.
_TIMEOUT_SECONDS = 30
_NETWORK_ERRORS = (ConnectionError, HTTPException, SSLError, TimeoutError, URLError)
_TRANSIENT_CLIENT_ERRORS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class _TransientError(OSError):
    """A failure that another attempt may not have."""


def has_checksum(path: Path, sha256: str) -> bool:
    """Return whether `path` is a file with the hex digest `sha256`."""
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def download_file(url: str, path: Path, sha256: str, n_retries: int, delay: float) -> None:
    """Save `url` as `path`, or raise OSError and leave `path` unchanged."""
    for _ in range(n_retries):
        try:
            return _attempt_download(url, path, sha256)
        except _TransientError as error:
            warnings.warn(f"Retry downloading {url} in {delay:g} s: {error}", stacklevel=2)
            time.sleep(delay)
    return _attempt_download(url, path, sha256)


def _attempt_download(url: str, path: Path, sha256: str) -> None:
    with atomic_bytes(path) as file:
        try:
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                shutil.copyfileobj(response, file)
                missing_byte_count = response.length
        except _NETWORK_ERRORS as error:
            if isinstance(error, HTTPError):
                error.close()
                if error.code < 500 and error.code not in _TRANSIENT_CLIENT_ERRORS:
                    raise
            raise _TransientError(f"{type(error).__name__}: {error}") from error
        if missing_byte_count:
            raise _TransientError(f"the response ended {missing_byte_count} bytes early")
        file.seek(0)
        if (actual := hashlib.file_digest(file, "sha256").hexdigest()) != sha256:  # type: ignore[call-overload]
            # Without a Content-Length, only the checksum reveals a truncated response.
            error_type = _TransientError if missing_byte_count is None else OSError
            raise error_type(f"its SHA-256 checksum is {actual}; expected {sha256}")
