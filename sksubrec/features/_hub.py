"""Snapshots of a Hugging Face Hub repository: cached ones first, downloads with a timeout."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError, RevisionNotFoundError

MAIN_BRANCH = "main"
_TIMEOUT_SECONDS = 20
_CONFIG_FILE, _PREPROCESSOR_FILE = "config.json", "preprocessor_config.json"
# In transformers' order of preference. An index lists the shards of a large checkpoint.
_WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_timeout_lock = threading.Lock()


def find_cached_snapshot(repository: str, revision: str) -> Path | None:
    """Return the cached snapshot directory of `revision` if it is complete. Send no request."""
    config_path = try_to_load_from_cache(repository, _CONFIG_FILE, revision=revision)
    if isinstance(config_path, str) and _is_complete(snapshot := Path(config_path).parent):
        return snapshot
    return None


def list_cached_snapshots(repository: str, preferred_revision: str) -> list[Path]:
    """Return all complete cached snapshots, that of `preferred_revision` first."""
    preferred = find_cached_snapshot(repository, preferred_revision)
    root = Path(constants.HF_HUB_CACHE, "--".join(["models", *repository.split("/")]), "snapshots")
    return sorted(filter(_is_complete, root.glob("*")), key=lambda path: (path != preferred, path))


def fetch_snapshot(repository: str, revision: str) -> Path:
    """Return the snapshot directory of `revision`, and download it only if it is not cached.

    The directory's name is the commit hash. If the hub no longer has `revision`, as after its
    history was squashed, the result is the main branch, so the caller must verify the weights.
    """
    if snapshot := find_cached_snapshot(repository, revision):
        return snapshot
    try:
        with _limit_timeouts():
            return _download_snapshot(repository, revision)
    except Exception as error:  # The HTTP client's exception types vary with the hub's version.
        if isinstance(error, RevisionNotFoundError) and revision != MAIN_BRANCH:
            return fetch_snapshot(repository, MAIN_BRANCH)
        raise OSError(
            f"Revision {revision} is not cached, and its download from {constants.ENDPOINT} failed "
            f"(timeout: {_TIMEOUT_SECONDS} s). {type(error).__name__}: {error}"
        ) from error


def _download_snapshot(repository: str, revision: str) -> Path:
    snapshot = _download_file(repository, _CONFIG_FILE, revision).parent
    # All other files come from the same commit, even if the branch moves meanwhile.
    commit = snapshot.name
    _download_file(repository, _PREPROCESSOR_FILE, commit)
    for file_name in _WEIGHT_FILES:
        try:
            weights_path = _download_file(repository, file_name, commit)
        except RemoteEntryNotFoundError:
            continue
        for shard_name in _list_shards(weights_path):
            _download_file(repository, shard_name, commit)
        return snapshot
    raise FileNotFoundError(f"The repository contains none of {_WEIGHT_FILES}.")


def _download_file(repository: str, file_name: str, revision: str) -> Path:
    # hf_hub_download retries a stalled server for six minutes, so probe it once first. An error
    # status is a response: hf_hub_download retries or reports it.
    with suppress(HfHubHTTPError):
        url = hf_hub_url(repository, file_name, revision=revision)
        get_hf_file_metadata(url, timeout=_TIMEOUT_SECONDS)
    return Path(hf_hub_download(repository, file_name, revision=revision))


@contextmanager
def _limit_timeouts() -> Iterator[None]:
    """Cap huggingface_hub's timeouts. Their environment variables override any argument."""
    with _timeout_lock:
        original = constants.HF_HUB_ETAG_TIMEOUT, constants.HF_HUB_DOWNLOAD_TIMEOUT
        limited = [min(timeout, _TIMEOUT_SECONDS) for timeout in original]
        constants.HF_HUB_ETAG_TIMEOUT, constants.HF_HUB_DOWNLOAD_TIMEOUT = limited
        try:
            yield
        finally:
            constants.HF_HUB_ETAG_TIMEOUT, constants.HF_HUB_DOWNLOAD_TIMEOUT = original


def _is_complete(snapshot: Path) -> bool:
    weights_path = next(filter(Path.is_file, (snapshot / name for name in _WEIGHT_FILES)), None)
    return weights_path is not None and all(
        (snapshot / name).is_file()
        for name in (_CONFIG_FILE, _PREPROCESSOR_FILE, *_list_shards(weights_path))
    )


def _list_shards(weights_path: Path) -> list[str]:
    if weights_path.suffix != ".json":
        return []
    return sorted(set(json.loads(weights_path.read_bytes())["weight_map"].values()))
