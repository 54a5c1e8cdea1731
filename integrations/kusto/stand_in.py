"""A stand-in for Kusto's REST API, written from its documentation. It runs no KQL.

It knows the requests that dwellbench makes, and answers them by `dwellbench shape` on the rows that
it was sent. So it tests the protocol, and says nothing about a real cluster's answers or speed.
"""

import csv
import json
import os
import re
import ssl
import subprocess
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

DATABASE = "Plant floor"
# What each query reads: the file that `shape` writes for it.
SOURCES = {
    "Changes": "changes",
    "Flapping": "transitions",
    "Current": "current",
    "Rollup": "rollup",
}
NUMBERS = {
    "value": float,
    "mean": float,
    "min": float,
    "max": float,
    "count": int,
    "transitions": int,
}

Reply = tuple[int, Any]


def error(status: int, message: str, permanent: bool = True) -> Reply:
    return status, {"error": {"code": "Error", "@message": message, "@permanent": permanent}}


def table(columns: list[str], rows: list[Any]) -> dict[str, Any]:
    return {"Columns": [{"ColumnName": name} for name in columns], "Rows": rows}


def frames(columns: list[str], rows: list[Any], errors: list[Any] | None = None) -> Reply:
    return 200, [
        {"FrameType": "DataSetHeader", "IsProgressive": False, "Version": "v2.0"},
        {"FrameType": "DataTable", "TableKind": "QueryProperties"} | table(["Key"], [["a"]]),
        {"FrameType": "DataTable", "TableKind": "PrimaryResult"} | table(columns, rows),
        {"FrameType": "DataSetCompletion", "HasErrors": bool(errors), "OneApiErrors": errors},
    ]


@dataclass
class Database:
    token: str | None = None
    most_bytes: int = 4_000_000
    # Replies that the next requests get in place of their own, by a text that they hold.
    mishaps: dict[str, list[Reply]] = field(default_factory=dict)
    # Options of `shape`, by which the answers can be made wrong.
    flags: list[str] = field(default_factory=list)
    rows: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    names: set[str] = field(default_factory=set)
    streaming: set[str] = field(default_factory=set)
    heard: list[str] = field(default_factory=list)

    def reply(self, url: str, authorization: str | None, body: str) -> Reply:
        if self.token and authorization != f"Bearer {self.token}":
            return 401, ""
        for text, replies in self.mishaps.items():
            if replies and text in url + body:
                return replies.pop(0)
        if len(body.encode()) > self.most_bytes:
            return error(413, "the request is too large")
        path, options = urlsplit(url).path, parse_qs(urlsplit(url).query)
        if path.startswith("/v1/rest/ingest/"):
            database, name = map(unquote, path.split("/")[4:])
            if (
                database != DATABASE
                or name not in self.streaming
                or options["streamFormat"] != ["Json"]
            ):
                return error(400, f"{name} takes no such stream")
            return self._ingest(name, body)
        request = json.loads(body)
        if request["db"] != DATABASE:
            return error(400, "there is no such database")
        return {"/v1/rest/mgmt": self._command, "/v2/rest/query": self._query}[path](request["csl"])

    def _ingest(self, name: str, lines: str) -> Reply:
        if name not in self.names:
            return error(400, f"there is no table {name}")
        self.rows[name] += lines.removesuffix("\n").split("\n")
        return 200, {"Tables": [table(["ConsumedRecordsCount"], [[lines.count("\n")]])]}

    def _command(self, text: str) -> Reply:
        if inline := re.match(r'\.ingest inline into table \["(.*?)"\] with .* <\|\n', text):
            self.heard.append(inline[0] + "{}")
            return self._ingest(inline[1], text[inline.end() :])
        self.heard.append(text)
        created = r"^\.create.*? (?:table|function|materialized-view) (?:with \(.*?\) )?(\w+)"
        self.names |= set(re.findall(created, text, re.M))
        self.names -= set(re.findall(r"^\.drop \S+ (\w+) ifexists", text, re.M))
        self.streaming |= set(re.findall(r"table (\w+) policy streamingingestion enable", text))
        return 200, {"Tables": [table(["Result", "Reason"], [["Completed", ""]])]}

    def _query(self, text: str) -> Reply:
        self.heard.append(text)
        if text.startswith("print"):
            return frames(["ready"], [[1]])
        asked = re.search(rf"^(\w*)({'|'.join(SOURCES)})\b", text, re.M)
        if not asked or asked[0] not in self.names or not text.startswith("set notruncation;"):
            return error(400, "Semantic error")
        flags = list(self.flags)
        for flag, pattern in [
            ("--now", r"as_of = datetime\((.*?)\)"),
            ("--min-dwell", r"min_dwell = (\w+)"),
        ]:
            if (given := re.search(pattern, text)) and flag not in flags:
                flags += [flag, given[1]]
        columns, *rows = self._shaped(asked[1] + "Raw", SOURCES[asked[2]], flags)
        if listed := re.search(r"dynamic\((.*?)\)", text):
            devices = set(json.loads(listed[1]))
            rows = [row for row in rows if row[0] in devices]
        return frames(columns, [list(map(typed, columns, row)) for row in rows])

    def _shaped(self, name: str, result: str, flags: list[str]) -> list[list[str]]:
        """A sped-up run is over long before Kusto's lookback is, so that is unlimited."""
        with tempfile.TemporaryDirectory() as out:
            shape = [
                os.environ["DWELLBENCH"],
                "shape",
                "-",
                "--lookback",
                "unlimited",
                "--out",
                out,
            ]
            subprocess.run(
                shape + flags,
                input="\n".join(self.rows[name]).encode(),
                check=True,
                capture_output=True,
            )
            return list(csv.reader(Path(out, f"{result}.csv").read_text().splitlines()))


def typed(column: str, text: str) -> str | float | None:
    return (NUMBERS[column](text) if text else None) if column in NUMBERS else text


@contextmanager
def serving(database: Database, tls: ssl.SSLContext | None = None) -> Iterator[int]:
    """Serves it on a free port of loopback, which it gives."""
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            with lock:
                status, reply = database.reply(self.path, self.headers["Authorization"], body)
            content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
