import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

import movierec as mr
from movierec.data.readers.download import RELEASES, DownloadError, Release, fetch_release


def build_release_zip():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("ml-1m/ratings.dat", "1::10::5::978300760\n")
        archive.writestr("../../README", "terms")
        archive.writestr("ml-1m/genome-scores.csv", "unused")
    return content.getvalue()


ZIP = build_release_zip()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        failure = self.server.failure if self.server.requests <= self.server.failure_count else None
        self.send_response({"absent": 404, "unavailable": 503}.get(failure, 200))
        if failure != "unsized":
            self.send_header("Content-Length", str(len(ZIP)))
        self.end_headers()
        self.wfile.write(
            {"truncated": ZIP[:50], "unsized": ZIP[:50], "changed": ZIP[::-1]}.get(failure, ZIP)
        )

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.failure, server.failure_count = 0, None, 99
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/set.zip"
        monkeypatch.setitem(RELEASES, "ml-1m", Release(url, hashlib.md5(ZIP).hexdigest(), ""))
        monkeypatch.setitem(RELEASES, "ml-latest", Release(url, None, ""))
        monkeypatch.setenv("MOVIEREC_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
        monkeypatch.chdir(tmp_path)
        yield server
        server.shutdown()


def test_release_is_downloaded_once(server, tmp_path):
    assert mr.load("ml-1m").ratings["rating"].tolist() == [5]
    assert fetch_release("ML-1M") == tmp_path / "data" / "ml-1m"
    assert server.requests == 1
    files = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*"))
    assert files == ["data", "data/ml-1m", "data/ml-1m/README", "data/ml-1m/ratings.dat"]


@pytest.mark.parametrize("name", ["ml-1m", "ml-latest"])
@pytest.mark.parametrize("failure", ["truncated", "changed", "absent", "unavailable"])
def test_failed_download_leaves_nothing(server, tmp_path, name, failure):
    server.failure = failure
    with pytest.raises(mr.MovierecError, match="download it manually"):
        fetch_release(name)
    assert list((tmp_path / "data").iterdir()) == []
    assert server.requests == 3
    server.failure = None
    assert len(mr.load(name).ratings) == 1


def test_manually_downloaded_zip_is_verified_and_used(server, tmp_path):
    manual_path = tmp_path / "data" / "ml-1m.zip"
    manual_path.parent.mkdir()
    manual_path.write_bytes(ZIP[:50])
    with pytest.raises(DownloadError, match="checksum"):
        fetch_release("ml-1m")
    manual_path.write_bytes(ZIP)
    assert (fetch_release("ml-1m") / "ratings.dat").exists()
    assert server.requests == 0


@pytest.mark.parametrize("name", ["ml-1m", "ml-latest"])
@pytest.mark.parametrize("failure", ["truncated", "unsized", "unavailable"])
def test_transient_failure_is_retried(server, name, failure):
    server.failure, server.failure_count = failure, 2
    assert (len(mr.load(name).ratings), server.requests) == (1, 3)
