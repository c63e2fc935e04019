import subprocess
import sys
from contextlib import contextmanager

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sksubrec._core.cache import Cache, digest

SHARE = """
import sys
from sksubrec._core.cache import Cache

print("ready", flush=True)
input()
for folder in range(20):
    cache = Cache(f"{sys.argv[1]}/{folder}")
    for key in map(str, range(5)):
        if key not in cache:
            cache.store(key, key * 50_000)
        assert cache.fetch(key, lambda: key * 50_000) == key * 50_000
"""


def never():
    raise AssertionError("The result should have come from the cache.")


@contextmanager
def full_disk():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_different_values_have_different_digests():
    long = np.zeros(5000)
    values = [
        *(None, "None", 1, "1", 1.5, "", [], [[]], [1, 2], [12], [[1], 2], [[1, 2]], [2, 1]),
        *(["a", "b"], ["a,b"], ["a','b"], {"a": 1}, {"a": 2}, {"b": 1}),
        *(np.zeros(4), np.zeros((2, 2)), np.zeros(4, np.int64), np.zeros(0), np.zeros((0, 3))),
        *(long, np.where(np.arange(5000) == 2500, 1e-9, long)),
    ]
    assert len({digest(value) for value in values}) == len(values)


def test_digest_ignores_layout_key_order_and_numpy_scalar_types():
    array = np.arange(12).reshape(3, 4)
    assert digest(array) == digest(np.asfortranarray(array)) == digest(array.repeat(2, 1)[:, ::2])
    assert digest({"a": array, "b": 2}) == digest({"b": 2, "a": array})
    assert digest([np.int64(3), np.float64(0.5), np.str_("a")]) == digest((3, 0.5, "a"))


@pytest.mark.parametrize("form", [str, lambda path: path, joblib.Memory])
def test_stored_result_is_found_by_another_cache_on_the_folder(tmp_path, capsys, form):
    Cache(form(tmp_path)).store("key", np.arange(3))
    cache = Cache(form(tmp_path))
    assert "key" in cache
    assert "other" not in cache
    assert_array_equal(cache.fetch("key", never), [0, 1, 2])
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("memory", [None, joblib.Memory(None)])
def test_without_a_folder_nothing_is_kept(memory):
    cache = Cache(memory)
    cache.store("key", 1)
    assert "key" not in cache
    assert cache.fetch("key", lambda: 2) == 2


def test_changing_a_result_leaves_the_entry(tmp_path):
    cache = Cache(tmp_path)
    cache.fetch("key", lambda: [1]).append(2)
    assert cache.fetch("key", never) == [1]


@pytest.mark.parametrize("error", [KeyboardInterrupt, FileNotFoundError])
def test_failed_work_runs_once_and_leaves_no_entry(tmp_path, error):
    runs = []

    def fail():
        runs.append(1)
        raise error

    with pytest.raises(error):
        Cache(tmp_path).fetch("key", fail)
    assert len(runs) == 1
    assert "key" not in Cache(tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("share", [0, 0.5, 0.99])
@pytest.mark.parametrize("pattern", ["*.pkl", "*.*"])
def test_truncated_entry_is_computed_again_and_mended(tmp_path, pattern, share):
    Cache(tmp_path).store("key", np.arange(1000))
    for path in filter(lambda path: path.is_file(), tmp_path.rglob(pattern)):
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert Cache(tmp_path).fetch("key", lambda: "fresh") == "fresh"
    assert Cache(tmp_path).fetch("key", never) == "fresh"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_entry_with_a_lost_block_is_computed_again(tmp_path):
    Cache(tmp_path).store("key", np.ones(4096))
    (path,) = tmp_path.rglob("*.pkl")
    content = path.read_bytes()
    path.write_bytes(content[:4096] + bytes(4096) + content[8192:])
    assert_array_equal(Cache(tmp_path).fetch("key", lambda: np.ones(4096)), 1)


def test_folder_that_cannot_be_made_turns_the_cache_off(tmp_path):
    (tmp_path / "file").touch()
    assert Cache(tmp_path / "file" / "cache").fetch("key", lambda: 1) == 1


def test_folder_may_vanish_while_in_use(tmp_path):
    cache = Cache(tmp_path / "cache")
    cache.store("key", 1)
    (tmp_path / "cache").rename(tmp_path / "gone")
    assert "key" not in cache
    assert cache.fetch("key", lambda: 2) == 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("used", [False, True])
def test_folder_that_takes_no_writes_costs_no_result(tmp_path, used):
    cache = Cache(tmp_path)
    if used:
        cache.store("earlier", 0)
    with full_disk():
        found = "key" in cache
        cache.store("key", 1)
        result = cache.fetch("key", lambda: 1)
    assert (found, result) == (False, 1)
    assert Cache(tmp_path).fetch("key", lambda: 2) == 2


def test_two_processes_share_a_folder(tmp_path):
    command = [sys.executable, "-c", SHARE, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as second:
        # Both start writing together, once their imports are done.
        for process in (first, second):
            process.stdout.readline()
        for process in (first, second):
            process.stdin.write(b"\n")
            process.stdin.close()
        assert [first.wait(), second.wait()] == [0, 0]
    assert Cache(tmp_path / "19").fetch("4", never) == "4" * 50_000


@pytest.mark.parametrize("name", [".", "joblib"])
def test_cache_writes_only_one_subdirectory(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Cache(name).store("key", 1)
    assert [path.name for path in (tmp_path / name).iterdir()] == [".sksubrec_cache"]
    assert not (tmp_path / ".gitignore").exists()


def test_cache_adds_only_one_subdirectory_to_a_joblib_memory(tmp_path):
    memory = joblib.Memory(tmp_path)
    (tmp_path / ".gitignore").unlink(missing_ok=True)
    Cache(memory).store("key", 1)
    assert [path.name for path in tmp_path.iterdir()] == [".sksubrec_cache"]
