"""Fetch metadata from TMDB into a table that `metadata=` reads.

Each reply is appended to a journal beside the table, from which a later run resumes.
"""

import json
import os
import re
import threading
import time
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pandas as pd
import requests
from tqdm import tqdm

from movierec.core.errors import InputError, MovierecError, Option
from movierec.data.export import write_csv
from movierec.data.metadata.files import NUMBERS, TEXTS
from movierec.io.paths import atomic_path, resolve_user_path

TERMS = (
    "You use TMDB with your own token, under its terms: https://www.themoviedb.org/api-terms-of-use"
    ". They require that you credit TMDB and keep its data for at most six months, and they bar "
    "its use in machine-learning applications, which may include movierec's content methods. "
    "movierec uses the TMDB API but is not endorsed or certified by TMDB."
)
MAX_AGE_SECONDS = 180 * 24 * 3600  # The limit of TMDB's terms.
_THREAD_COUNT = 8  # Enough to reach the rate limit at a latency of 200 ms.
_BUFFER_SIZE = 1000  # Requests continue while one id is retried. A kill loses this many at most.
_MAX_CONSECUTIVE_FAILURES = 3  # After this many, the server itself is tested.
_CANARY_ID = 550  # The example of TMDB's documentation, which is known to exist.
TOKEN_VARIABLE = "TMDB_TOKEN"
# The delays double, so six attempts span about half a minute.
MAX_ATTEMPTS, FIRST_DELAY_SECONDS = 6, 1.0
_MAX_DELAY_SECONDS = 120  # A longer Retry-After would look like a hang.
_TIMEOUT_SECONDS = 20  # TMDB normally replies in under a second.
_MAX_RATE = 40  # TMDB's documented limit, in requests per second.
_CONNECTION_FAILED = 0
_RETRY_STATUSES = {_CONNECTION_FAILED, 408, 429, *range(500, 600)}
_TOKEN_HINT = (
    f"Set {TOKEN_VARIABLE} to the long API Read Access Token, not the API key, "
    "from https://www.themoviedb.org/settings/api."
)

type Records = dict[int, dict[str, Any]]


class TmdbError(MovierecError):
    """TMDB rejected a request or could not be reached."""


class Token(requests.auth.AuthBase):
    """A bearer token, wrapped so that a traceback with local variables does not print it."""

    def __init__(self, text: str | None = None) -> None:
        self._text = (text or os.environ.get(TOKEN_VARIABLE, "")).strip().removeprefix("Bearer ")

    def check(self) -> None:
        """Raise for an invalid token. The error of requests would quote it."""
        if not re.fullmatch(r"[\w.~+/=-]+", self._text, re.ASCII):
            cause = "has a space or a stray character" if self._text else "is missing"
            raise InputError(f"Your TMDB token {cause}. {_TOKEN_HINT}")

    def __call__(self, request: Any) -> Any:
        request.headers["Authorization"] = f"Bearer {self._text}"
        return request


class Client:
    """A thread-safe client. All threads share its `rate`, in requests per second."""

    def __init__(self, token: Token, base_url: str, rate: float) -> None:
        token.check()
        url = urlsplit(base_url)
        is_local = url.hostname in ("localhost", "127.0.0.1", "::1")
        if not url.hostname or url.scheme not in ("https", "http" if is_local else "https"):
            raise InputError(Option("base_url"), " must start with https://, to protect the token.")
        if not (rate > 0 and (is_local or rate <= _MAX_RATE)):
            raise InputError(
                Option("rate"), f" must be above 0 and at most {_MAX_RATE}, got {rate}."
            )
        self._session = requests.Session()
        self._session.auth = token
        self._session.trust_env = not is_local  # A proxy could read plain HTTP.
        self._url = base_url.rstrip("/").removesuffix("/3") + "/3/movie/"
        self._interval = 1 / rate
        self._lock, self._closed = threading.Lock(), threading.Event()

    def close(self) -> None:
        """Prevent further requests, in all threads."""
        self._closed.set()
        self._session.close()

    def fetch_record(self, tmdb_id: int, attempts: int = MAX_ATTEMPTS) -> dict[str, Any]:
        """Return a journal record, whose "movie" is None for an unknown id, or else an "error"."""
        for attempt in range(attempts):
            status, reply, retry_after = self._send_request(tmdb_id)
            if status not in _RETRY_STATUSES or attempt == attempts - 1:
                break
            if retry_after > _MAX_DELAY_SECONDS:
                raise TmdbError(
                    f"TMDB asks for a pause of {retry_after:,} seconds. Run this again then."
                )
            delay = max(retry_after, FIRST_DELAY_SECONDS * 2**attempt)
            # Status 500 may be specific to the id. Any other delay holds back all threads.
            with nullcontext() if status == 500 else self._lock:
                self._closed.wait(delay)
        if status == 404 or (isinstance(reply, dict) and "id" in reply):
            movie = reply and _flatten_reply(tmdb_id, reply)
            return {"id": tmdb_id, "fetched": int(time.time()), "movie": movie}
        if status in (401, 403):
            raise TmdbError(f"TMDB rejected your token (status {status}). {_TOKEN_HINT}")
        causes = {
            _CONNECTION_FAILED: "the connection failed",
            200: "the reply is not a movie",
            **dict.fromkeys(
                range(300, 400), "the server redirects, and the token is not forwarded"
            ),
        }
        return {"error": causes.get(status, f"status {status}")}

    def _send_request(self, tmdb_id: int) -> tuple[int, Any, int]:
        """Return the status, JSON and Retry-After. The response itself contains the token."""
        with self._lock:  # One thread waits at a time, which limits the rate of all.
            if self._closed.wait(self._interval):
                raise TmdbError("The client is closed.")
        try:
            response = self._session.get(
                f"{self._url}{tmdb_id}",
                params={"append_to_response": "credits,keywords"},
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,
            )
            reply = response.json() if response.status_code == 200 else None
        except requests.RequestException:  # This includes a truncated body.
            return _CONNECTION_FAILED, None, 0
        retry_after = response.headers.get("Retry-After", "")
        return response.status_code, reply, int(retry_after) if retry_after.isdecimal() else 0


@dataclass(frozen=True)
class FetchResult:
    """The table's path, its number of requested movies, and the ids that it lacks."""

    path: Path
    movie_count: int
    unknown_ids: list[int]
    failed_ids: list[int]


def fetch_tmdb(
    tmdb_ids: Iterable[int],
    output: str | os.PathLike[str],
    *,
    base_url: str = "https://api.themoviedb.org",
    rate: float = 30,
    token: Token | None = None,
) -> FetchResult:
    """Fetch the `tmdb_ids` that the journal lacks, `rate` per second, and write the CSV `output`.

    The default `token` is TMDB_TOKEN. The caller must show `TERMS` first.
    """
    table_path = resolve_user_path(output)
    journal = table_path.with_name(f"{table_path.name}.journal")
    if table_path.exists() and not journal.exists():
        raise InputError(
            f"{table_path} exists, and no fetch wrote it. Choose another ", Option("output"), "."
        )
    ids = list(dict.fromkeys(map(int, tmdb_ids)))
    with closing(Client(token or Token(), base_url, rate)) as client:
        records = _compact_journal(journal)
        pending = [tmdb_id for tmdb_id in ids if tmdb_id not in records]
        with (
            journal.open("a", encoding="utf-8") as stream,
            closing(_fetch_records(client, pending)) as results,
        ):
            for record in tqdm(
                results, total=len(ids), initial=len(ids) - len(pending), unit=" movies"
            ):
                if "error" not in record:
                    records[record["id"]] = record
                    print(json.dumps(record), file=stream, flush=True)
    rows = [record["movie"] for _, record in sorted(records.items()) if record["movie"]]
    if not rows:
        raise TmdbError("The server returned none of these movies. Check the ids and the base URL.")
    write_csv(pd.DataFrame(rows, dtype=object), table_path)
    failed_ids = [tmdb_id for tmdb_id in ids if tmdb_id not in records]
    unknown_ids = [
        tmdb_id for tmdb_id in ids if tmdb_id in records and not records[tmdb_id]["movie"]
    ]
    return FetchResult(
        table_path, len(ids) - len(unknown_ids + failed_ids), unknown_ids, failed_ids
    )


def _compact_journal(journal: Path) -> Records:
    """Rewrite `journal` without expired and truncated records, and return the others by id."""
    records = {}
    for line in journal.read_bytes().splitlines() if journal.exists() else []:
        with suppress(ValueError, KeyError, TypeError):
            record = json.loads(line)
            if time.time() - record["fetched"] < MAX_AGE_SECONDS:
                records[record["id"]] = record
    if not any(record["movie"] for record in records.values()):
        records = {}  # With a wrong base URL, every id returns 404.
    with atomic_path(journal) as temporary_path:
        temporary_path.write_text("".join(f"{json.dumps(r)}\n" for r in records.values()), "utf-8")
    return records


def _fetch_records(client: Client, ids: list[int]) -> Generator[dict[str, Any]]:
    """Yield the record of each of `ids`, in order, and raise during an outage."""
    failure_count = 0
    with ThreadPoolExecutor(_THREAD_COUNT) as pool, closing(client):
        # The first request is sent alone, so that an invalid token is sent only once.
        for batch in (ids[:1], ids[1:]):
            for record in pool.map(client.fetch_record, batch, buffersize=_BUFFER_SIZE):
                failure_count = failure_count + 1 if "error" in record else 0
                # TMDB may always reply 500 to an invalid id, so failures alone prove no outage.
                if failure_count == _MAX_CONSECUTIVE_FAILURES:
                    if error := client.fetch_record(_CANARY_ID, attempts=2).get("error"):
                        raise TmdbError(f"Cannot fetch from TMDB: {error}. Run this again later.")
                    failure_count = 0
                yield record


def _flatten_reply(tmdb_id: int, reply: dict[str, Any]) -> dict[str, Any]:
    credits = reply.get("credits") or {}
    lists = {
        "genres": reply.get("genres"),
        "director": [
            person for person in credits.get("crew") or [] if person.get("job") == "Director"
        ],
        "cast": sorted(credits.get("cast") or [], key=lambda person: person.get("order") or 0),
        "keywords": (reply.get("keywords") or {}).get("keywords"),
    }
    row = {name: reply.get(name) for name in ["imdb_id", "title", *TEXTS, *NUMBERS, "release_date"]}
    for name, items in lists.items():  # Lists are JSON, since a name may contain a pipe or a comma.
        names = [item["name"] for item in items or [] if item.get("name")]
        row[name] = json.dumps(names, ensure_ascii=False)
    return {"tmdbId": tmdb_id, **row}
