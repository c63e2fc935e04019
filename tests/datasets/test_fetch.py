"""Every test here talks to a server on loopback that it starts."""

import hashlib
import socket
import struct
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zipfile import ZipFile

import numpy as np
import pytest
from scipy.io import savemat
from sklearn.utils import Bunch

from sksubrec.datasets import _download, _fetch, fetch_caltech101

pytestmark = pytest.mark.filterwarnings("ignore:Retry downloading")


@pytest.fixture
def archive(tmp_path, blank_photo):
    """Two photos and an outline, packed as CaltechDATA packs the set."""
    for name in ("ant", "bass"):
        blank_photo(f"101_ObjectCategories/{name}/image_0001.jpg")
    (tmp_path / "Annotations" / "ant").mkdir(parents=True)
    outline = {"box_coord": [[1, 30, 1, 30]], "obj_contour": [[0, 20, 20], [0, 0, 20]]}
    savemat(tmp_path / "Annotations" / "ant" / "annotation_0001.mat", outline)
    with ZipFile(tmp_path / "set.zip", "w") as outer:
        for name, mode in {"101_ObjectCategories.tar.gz": "w:gz", "Annotations.tar": "w"}.items():
            with tarfile.open(tmp_path / name, mode) as inner:
                inner.add(tmp_path / name.split(".")[0], name.split(".")[0])
            outer.write(tmp_path / name, f"caltech-101/{name}")
    return (tmp_path / "set.zip").read_bytes()


@pytest.fixture(autouse=True)
def server(archive, tmp_path, monkeypatch):
    """It sends `replies` in turn, and then the archive: a body, a status code or a failure."""
    state = Bunch(replies=[], n_requests=0, home=tmp_path / "home")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.n_requests += 1
            body = state.replies.pop(0) if state.replies else archive
            if body == "stalled header":
                self.rfile.read()
                return
            self.send_response(body if isinstance(body, int) else 200)
            if body == "truncated chunk":
                self.send_header("Transfer-Encoding", "chunked")
            elif body != "truncated without length":
                self.send_header("Content-Length", str(len(archive)))
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else b"ff\r\npartial")
            if body == "stalled body":
                self.rfile.read()
            elif body == "reset":
                linger = struct.pack("ii", 1, 0)
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
                self.rfile.close()
                self.connection.close()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(_fetch, "_URL", f"http://127.0.0.1:{httpd.server_port}/set.zip")
        monkeypatch.setattr(_fetch, "_SHA256", hashlib.sha256(archive).hexdigest())
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("SCIKIT_LEARN_DATA", str(state.home))
        yield state
        httpd.shutdown()


def contents(home):
    return sorted(path.name for path in home.iterdir() if path.suffix != ".lock")


def test_the_set_is_downloaded_once_into_the_data_home(server):
    for _ in range(2):
        bunch = fetch_caltech101()
        assert bunch.target.tolist() == ["ant", "bass"]
        assert np.asarray(bunch.data[0].mask)[[2, 15], [15, 2]].tolist() == [True, False]
    assert (server.n_requests, contents(server.home)) == (1, ["caltech-101"])


def test_an_error_or_a_broken_transfer_is_tried_again(server, archive):
    server.replies = [503, archive[:100]]
    assert len(fetch_caltech101(delay=0).data) == 2
    assert server.n_requests == 3


@pytest.mark.parametrize(
    "failure",
    [
        *(429, 500, b"truncated", "truncated chunk", "truncated without length"),
        *("reset", "stalled header", "stalled body"),
    ],
)
def test_transient_failure_is_retried_n_retries_times(server, monkeypatch, failure):
    monkeypatch.setattr(_download, "_TIMEOUT_SECONDS", 0.3)
    server.replies = [failure] * 3
    with pytest.raises(OSError, match=r"could not be downloaded.*save http"):
        fetch_caltech101(n_retries=1, delay=0)
    assert (server.n_requests, contents(server.home)) == (2, [])
    assert len(fetch_caltech101(delay=0).data) == 2


def test_client_error_is_not_retried(server):
    server.replies = [404]
    with pytest.raises(OSError, match=r"could not be downloaded.*404"):
        fetch_caltech101()
    assert server.n_requests == 1


def test_another_file_is_refused_and_leaves_nothing(server, archive):
    server.replies = [archive[::-1]]
    with pytest.raises(OSError, match=r"could not be downloaded.*checksum"):
        fetch_caltech101()
    assert contents(server.home) == []


def test_an_interrupted_unpacking_does_not_pass_for_the_set(server, monkeypatch):
    def unpack_then_stop(*args, **kwargs):
        unpack(*args, **kwargs)
        raise KeyboardInterrupt

    unpack = tarfile.TarFile.extractall
    with monkeypatch.context() as patch:
        patch.setattr(tarfile.TarFile, "extractall", unpack_then_stop)
        with pytest.raises(KeyboardInterrupt):
            fetch_caltech101()
    assert contents(server.home) == ["caltech-101.zip"]
    assert len(fetch_caltech101().data) == 2
    assert server.n_requests == 1


def test_nothing_is_downloaded_when_that_is_forbidden(server, archive, tmp_path):
    options = {"data_home": tmp_path / "mine", "download_if_missing": False}
    file = tmp_path / "mine" / "caltech-101.zip"
    with pytest.raises(OSError, match="is not in"):
        fetch_caltech101(**options)
    file.write_bytes(archive[:100])
    with pytest.raises(OSError, match="is not in"):
        fetch_caltech101(**options)
    file.write_bytes(archive)
    assert len(fetch_caltech101(**options).data) == 2
    assert (server.n_requests, file.exists()) == (0, True)
