"""A small pipeline behind HTTP, with messages and answers of its own, which can be made wrong."""

import contextlib
import csv
import gzip
import io
import itertools
import json
import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

Json = dict[str, Any]
# A status, headers and a body.
Reply = tuple[int, dict[str, str], bytes]


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    body: bytes
    port: int
    at: float


@dataclass
class Service:
    dwell_ms: int = 120_000
    # A message is in the answers so many seconds after its ack.
    lag: float = 0.0
    # It may answer a POST itself, and then nothing is stored.
    intercept: Callable[[Request], Reply | None] = lambda _: None
    requests: list[Request] = field(default_factory=list)
    stored: list[tuple[float, Json]] = field(default_factory=list)

    def post(self, request: Request) -> Reply:
        self.requests.append(request)
        if reply := self.intercept(request):
            return reply
        is_packed = request.headers.get("content-encoding") == "gzip"
        for line in (gzip.decompress(request.body) if is_packed else request.body).splitlines():
            self.stored.append((request.at + self.lag, json.loads(line)))
        return 204, {}, b""

    def messages(self) -> list[Json]:
        """Returns the fleet's messages, without the probes."""
        return [it for _, it in self.stored if not it["device"]["serial"].startswith("probe-")]

    def kept(self) -> dict[str, list[Json]]:
        devices: dict[str, dict[str, Json]] = {}
        now = time.monotonic()
        for visible_at, message in list(self.stored):
            meta, serial = message["meta"], message["device"]["serial"]
            state = str(message["data"]["state"]).strip().upper()
            is_whole = meta["id"] and serial and meta["ts"] is not None
            if visible_at <= now and is_whole and state != "HEARTBEAT":
                row = {**message["data"], "id": meta["id"], "ts": meta["ts"], "state": state}
                devices.setdefault(serial, {}).setdefault(meta["id"], row)
        return {
            it: sorted(rows.values(), key=lambda row: row["ts"]) for it, rows in devices.items()
        }

    def changes(self, now_ms: float) -> Iterator[Json]:
        """Leaves out each device's first state, and the status before a change."""
        for serial, rows in self.kept().items():
            runs = firsts([row for row in rows if row["state"]])
            ends = [*(run["ts"] for run in runs[1:]), now_ms]
            lasting = [
                it for it, end in zip(runs, ends, strict=False) if end - it["ts"] >= self.dwell_ms
            ]
            for run in firsts(lasting)[1:]:
                yield {"machine": serial, "since": run["ts"], "state": run["state"]}

    def rollup(self) -> Iterator[Json]:
        for serial, rows in self.kept().items():
            bins: dict[tuple[str, int], list[float]] = {}
            for row in rows:
                for sensor, value in row.get("values", {"": row.get("temp")}).items():
                    if value is not None:
                        bins.setdefault((sensor, row["ts"] // 60_000 * 60), []).append(
                            rounded(value)
                        )
            for (sensor, start), own in bins.items():
                figures = {
                    "count": len(own),
                    "mean": sum(own) / len(own),
                    "min": min(own),
                    "max": max(own),
                }
                yield {"machine": serial, "sensor": sensor, "bin": start, **figures}

    def get(self, target: str) -> Reply:
        url = urlsplit(target)
        if url.path in ("/changes", "/changes.csv"):
            now = datetime.fromisoformat(parse_qs(url.query)["now"][0].replace("Z", "+00:00"))
            rows = list(self.changes(now.timestamp() * 1000))
            return 200, {}, as_csv(rows) if url.path.endswith("csv") else as_json(rows)
        kept = self.kept().items()
        answers: dict[str, Callable[[], object]] = {
            "/rollup": lambda: list(self.rollup()),
            "/kept": lambda: [{"machine": it, **row} for it, rows in kept for row in rows],
            "/current": lambda: {
                "page": {
                    "items": [
                        {"machine": it, "last": rows[-1] | {"temp": rounded(rows[-1]["temp"])}}
                        for it, rows in kept
                    ]
                }
            },
        }
        return (
            (200, {}, as_json(answers[url.path]()))
            if url.path in answers
            else (404, {}, b"no such page")
        )


def firsts(rows: list[Json]) -> list[Json]:
    return [next(run) for _, run in itertools.groupby(rows, key=lambda row: row["state"])]


def rounded(value: float) -> float:
    return value and math.copysign(math.floor(abs(value) * 10 + 0.5), value) / 10


def as_json(answer: object) -> bytes:
    return json.dumps(answer).encode()


def as_csv(rows: list[Json]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, ["machine", "since", "state"])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")


@contextlib.contextmanager
def serving(service: Service, port: int = 0) -> Iterator[int]:
    """Yields the port."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Request(self.path, headers, body, self.client_address[1], time.monotonic())
            self.answer(*service.post(request))

        def do_GET(self) -> None:
            self.answer(*service.get(self.path))

        def answer(self, status: int, headers: dict[str, str], body: bytes) -> None:
            self.send_response(status)
            for name, value in {**headers, "Content-Length": str(len(body))}.items():
                self.send_header(name, value)
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Nothing is logged."""

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
