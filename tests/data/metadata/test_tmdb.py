"""`movierec fetch tmdb`, against a local server that answers as TMDB documents."""

import json
import os
import subprocess
import sys
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

import movierec as mr
from movierec.cli import main
from movierec.data.metadata import tmdb
from movierec.data.metadata.tmdb import fetch_tmdb

TOKEN = "made-up.token_0123456789"
IDS = list(range(101, 131))


def make_reply(tmdb_id):
    return {
        "id": tmdb_id,
        "title": f"Film {tmdb_id}",
        "overview": f'=Plot {tmdb_id}, "quoted"\nand é',
        "budget": 0,
        "runtime": 90,
        "release_date": "1950-02-01",
        "genres": [{"id": 18, "name": "Drama"}],
        "credits": {
            "cast": [{"name": "B | b", "order": 1}, {"name": 'A "a"', "order": 0}],
            "crew": [{"name": "W", "job": "Writer"}, {"name": "D", "job": "Director"}],
        },
        "keywords": {"keywords": [{"id": 1, "name": "paris, france"}]},
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        tmdb_id = int(url.path.removeprefix("/3/movie/"))
        server.requests.append((tmdb_id, time.monotonic()))
        status, headers = (server.script.get(tmdb_id) or [(200, {})]).pop(0)
        if tmdb_id >= server.hang_from:
            server.release.wait(60)
            return
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            status = 401
        if parse_qs(url.query) != {"append_to_response": ["credits,keywords"]}:
            status = 400
        echo = {"success": False, "status_message": self.headers["Authorization"]}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(server.make_reply(tmdb_id) if status == 200 else echo).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("TMDB_TOKEN", TOKEN)
    monkeypatch.setattr(tmdb, "FIRST_DELAY_SECONDS", 0.005)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script, server.make_reply = [], {}, make_reply
        server.hang_from, server.release = 10**9, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.socket.listen(32)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.release.set()
        server.shutdown()


@pytest.fixture
def command(server, tmp_path):
    (tmp_path / "ratings.csv").write_text(
        "userId,movieId,rating\n" + "".join(f"1,{n - 100},4\n" for n in IDS)
    )
    (tmp_path / "links.csv").write_text(
        "movieId,tmdbId\n" + "".join(f"{n - 100},{n}\n" for n in IDS)
    )
    options = ["--data", tmp_path, "-o", tmp_path / "tmdb.csv", "--base-url", server.url]
    return ["fetch", "tmdb", "--rate", "1000", *map(str, options)]


def fetch_ids(server, tmp_path, ids=IDS, rate=1000):
    return fetch_tmdb(ids, tmp_path / "tmdb.csv", base_url=server.url, rate=rate)


def list_requested_ids(server):
    return [tmdb_id for tmdb_id, _ in server.requests]


def test_output_is_metadata_and_unknown_ids_are_requested_once(server, command, tmp_path, capsys):
    server.script[105] = [(404, {})]
    assert main(command) == main(command) == 0
    assert sorted(list_requested_ids(server)) == IDS
    out, err = capsys.readouterr()
    assert out.index("six months") < out.index("fetched: 29; unknown ids: 1")
    assert "30/30" in err
    assert TOKEN not in out + err + "".join(file.read_text("utf-8") for file in tmp_path.iterdir())
    data = mr.load(tmp_path, metadata=tmp_path / "tmdb.csv")
    assert "(29 by TMDB id)" in data.metadata
    movie = data.movies.iloc[0]
    assert movie["overview"] == make_reply(101)["overview"]
    assert (movie["cast"], movie["director"]) == (['A "a"', "B | b"], ["D"])
    assert movie["keywords"] == ["paris, france"]
    assert data.titles([1]) == ["Film 101 (1950)"]
    assert data.movies["budget"].isna().all()


def test_real_reply_is_parsed(server, tmp_path, shared_data):
    real = json.loads(
        (shared_data / "metadata/api-replies/12313-credits-keywords.json").read_bytes()
    )
    server.make_reply = lambda _: real
    movie = mr.read_metadata(fetch_ids(server, tmp_path, [12313]).path).iloc[0]
    assert movie["cast"][0] == real["credits"]["cast"][0]["name"]
    assert movie["overview"] == real["overview"]
    assert len(movie["director"]) == len(movie["keywords"]) == 1


def test_killed_run_resumes_from_journal(server, command, tmp_path):
    server.hang_from = 111
    journal = tmp_path / "tmdb.csv.journal"
    with subprocess.Popen(
        [sys.executable, "-m", "movierec", *command], stdin=subprocess.DEVNULL, env=os.environ
    ) as process:
        while (
            process.poll() is None and len(server.requests) < 18
        ):  # 10 answered, 8 expected_count waiting
            time.sleep(0.02)
        process.kill()
    assert journal.read_text().count("\n") == 10
    with journal.open("a") as log:
        log.write('{"id": 111, "fetch')
    server.hang_from, server.requests = 10**9, []
    assert main(command) == 0
    assert sorted(list_requested_ids(server)) == IDS[10:]
    assert mr.read_metadata(tmp_path / "tmdb.csv")["tmdb_id"].tolist() == IDS


def test_429_is_retried_with_or_without_retry_after(server, tmp_path):
    server.script[101] = [(429, {}), (429, {}), (503, {}), (429, {"Retry-After": "1"})]
    assert fetch_ids(server, tmp_path, [101]).movie_count == 1
    times = [moment for _, moment in server.requests]
    assert len(times) == 5
    assert times[4] - times[3] >= 1


def test_rate_limit_is_shared_by_threads(server, tmp_path):
    start = time.monotonic()
    fetch_ids(server, tmp_path, IDS[:11], rate=20)
    assert time.monotonic() - start >= 0.5


def test_failed_id_is_retried_by_next_run(server, tmp_path):
    server.script[101] = [(500, {})] * tmdb.MAX_ATTEMPTS
    assert fetch_ids(server, tmp_path).failed_ids == [101]
    assert fetch_ids(server, tmp_path).movie_count == len(IDS)


@pytest.mark.parametrize("invalid_ids", [IDS[:4], IDS[10:20]])
def test_permanent_500_does_not_block_a_resumed_fetch(server, tmp_path, invalid_ids):
    server.script = {tmdb_id: [(500, {})] * 100 for tmdb_id in invalid_ids}
    for count in (20, 20, 30):
        result = fetch_ids(server, tmp_path, IDS[:count])
        assert (result.failed_ids, result.movie_count) == (invalid_ids, count - len(invalid_ids))


def test_outage_stops_the_fetch_early(server, tmp_path):
    server.script = {tmdb_id: [(503, {})] * 100 for tmdb_id in [*IDS, 550]}
    with pytest.raises(mr.MovierecError, match="status 503"):
        fetch_ids(server, tmp_path)
    assert not set(IDS[20:]) & set(list_requested_ids(server))


def test_truncated_body_is_retried(server, tmp_path):
    server.script[101] = [(200, {"Content-Length": "100000"})]
    assert fetch_ids(server, tmp_path, [101]).movie_count == 1
    assert list_requested_ids(server) == [101, 101]


def test_expired_records_are_fetched_again(server, tmp_path, monkeypatch):
    fetch_ids(server, tmp_path, [101])
    monkeypatch.setattr(tmdb, "MAX_AGE_SECONDS", 0)
    fetch_ids(server, tmp_path, [101])
    assert list_requested_ids(server) == [101, 101]


@pytest.mark.parametrize(
    ("failure", "cause", "requests"),
    [
        ("refused", "rejected your token", 1),
        ("redirect", "redirects", None),
        ("typo", "stray", 0),
        ("pause", "pause of 3,600 seconds", 1),
    ],
)
def test_no_error_shows_the_token(server, tmp_path, monkeypatch, capsys, failure, cause, requests):
    endings = {"refused": "x", "typo": "\nx", "redirect": "", "pause": ""}
    monkeypatch.setenv("TMDB_TOKEN", TOKEN + endings[failure])
    if failure == "pause":
        server.script[101] = [(429, {"Retry-After": "3600"})]
    if failure == "redirect":
        moved = {"Location": f"{server.url}/3/movie/999?token={TOKEN}"}
        server.script = {tmdb_id: [(302, moved)] for tmdb_id in [*IDS, 550]}
        del moved
    with pytest.raises(mr.MovierecError, match=cause) as caught:
        fetch_ids(server, tmp_path)
    report = traceback.TracebackException.from_exception(caught.value, capture_locals=True)
    assert TOKEN not in "".join([*report.format(), *capsys.readouterr()])
    requested_ids = list_requested_ids(server)
    assert 999 not in requested_ids
    assert requests is None or requested_ids == IDS[:requests]


def test_token_argument_is_rejected_without_echo(command, capsys):
    assert main([*command, "--token", TOKEN]) == 1
    assert TOKEN not in "".join(capsys.readouterr())


def test_existing_file_is_not_replaced(server, tmp_path):
    (tmp_path / "tmdb.csv").write_text("mine")
    with pytest.raises(mr.InputError, match="exists"):
        fetch_ids(server, tmp_path)
    assert (tmp_path / "tmdb.csv").read_text() == "mine"


def test_http_is_rejected_for_remote_hosts():
    with pytest.raises(mr.InputError, match="https"):  # making a client sends nothing
        tmdb.Client(tmdb.Token(TOKEN), "http://tmdb.invalid", 30)
