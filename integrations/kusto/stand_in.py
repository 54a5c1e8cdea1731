"""A stand-in for Kusto's REST API, written from its documentation.

It enforces what the documentation says about roles, mappings, streaming and limits, and Microsoft's
own clients work against it. It runs no policy, view or stored function. So it tests the protocol,
and says nothing about a real cluster's answers or speed.
"""

import gzip
import json
import re
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import queries
from replies import RefusalError, Reply, error, frames, ingested, table, truncated
from tables import Table

DATABASE = "Plant floor"


@dataclass
class Database:
    token: str | None = None
    # The caller's roles beside Viewer. Admin includes Ingestor.
    roles: set[str] = field(default_factory=lambda: {"Admin"})
    # Whether streaming ingestion is on for the cluster. Each table needs a policy as well.
    has_streaming: bool = True
    most_bytes: int = 4_000_000
    most_rows: int = 500_000
    # How long a query is taken to run. No time passes.
    query_time: timedelta = timedelta(0)
    # Why an update policy that is not transactional fails.
    policy_failure: str | None = None
    # Replies that the next requests get in place of their own, by a text that they hold.
    mishaps: dict[str, list[Reply]] = field(default_factory=dict)
    # Options of `shape`, by which the answers can be made wrong.
    flags: list[str] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    # The names of the functions and views.
    functions: set[str] = field(default_factory=set)
    heard: list[str] = field(default_factory=list)

    def reply(self, url: str, authorization: str | None, body: str) -> Reply:
        if self.token and authorization != f"Bearer {self.token}":
            return 401, ""
        for text, replies in self.mishaps.items():
            if replies and text in url + body:
                return replies.pop(0)
        if len(body.encode()) > self.most_bytes:
            return error(413, "the request is too large")
        try:
            return self._route(url, body)
        except RefusalError as refusal:
            return refusal.reply

    def execute(self, script: str) -> None:
        """Carries out commands, each of which starts a line, whatever the caller's roles."""
        for command in re.split(r"^(?=\.)", script, flags=re.M)[1:]:
            if made := re.match(
                r"\.(?:create\S* table|set) (\w+) (?:<\| datatable)?\((.*)\)", command
            ):
                columns = dict(re.findall(r"(\w+)(?:'\])?\s*:\s*(\w+)", made[2]))
                self.tables.setdefault(made[1], Table(columns))
            elif made := re.match(
                r"\.create\S* table (\w+) ingestion json mapping .(\w+).[\s`']*(\[.*?\])\s*[`']",
                command,
                re.S,
            ):
                self._table(made[1]).mappings[made[2]] = json.loads(made[3])
            elif made := re.match(
                r"\.create.*? (?:function|materialized-view) (?:with \(.*?\) )?(\w+)", command
            ):
                self.functions.add(made[1])
            elif made := re.match(r"\.alter table (\w+) policy streamingingestion enable", command):
                self._table(made[1]).is_streaming = True
            elif made := re.match(r"\.drop \S+ (\w+)", command):
                self.tables.pop(made[1], None)
                self.functions.discard(made[1])
            elif not command.startswith((".execute database script", ".alter", ".clear", ".set")):
                raise RefusalError(400, f"Syntax error: {command}")

    def _route(self, url: str, body: str) -> Reply:
        path, options = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query))
        if streamed := re.fullmatch("/v1/rest/ingest/([^/]+)/([^/]+)", path):
            return self._stream(unquote(streamed[1]), unquote(streamed[2]), options, body)
        if path not in ("/v1/rest/mgmt", "/v2/rest/query"):
            return 404, ""
        request = json.loads(body)
        _demand_database(request["db"])
        if path == "/v1/rest/mgmt":
            return self._command(request["csl"])
        # Microsoft's clients send the properties as a string of JSON.
        properties = request.get("properties", {})
        properties = json.loads(properties) if isinstance(properties, str) else properties
        return self._query(
            request["csl"], properties.get("Options", {}), properties.get("Parameters", {})
        )

    def _stream(self, database: str, name: str, options: dict[str, str], lines: str) -> Reply:
        if not self.has_streaming:
            return 404, ""
        _demand_database(database)
        self._demand_role("Ingestor")
        if not self._table(name).is_streaming:
            return error(400, f"{name} has no streaming ingestion policy")
        if options.get("streamFormat", "").lower() != "json":
            return error(400, "the stand-in takes only JSON")
        if "mappingName" not in options:
            return error(400, "mappingName is required for this format")
        count = self._table(name).ingest(lines, options["mappingName"])
        return ingested(count, self.policy_failure)

    def _command(self, text: str) -> Reply:
        if inline := re.match(r'\.ingest inline into table \["(.*?)"\] with (.*) <\|\n', text):
            self.heard.append(inline[0] + "{}")
            self._demand_role("Ingestor")
            mapping = re.search(r'ingestionMappingReference = "(.*?)"', inline[2])
            self._table(inline[1]).ingest(text[inline.end() :], mapping[1] if mapping else None)
            return table({"ItemLoaded": "string", "HasErrors": "bool"}, [["inproc", 0]])
        self.heard.append(text)
        self._demand_role("Admin")
        self.execute(text)
        return table({"Result": "string", "Reason": "string"}, [["Completed", ""]])

    def _query(self, text: str, options: dict[str, Any], given: dict[str, Any]) -> Reply:
        self.heard.append(text)
        hours, minutes, seconds = map(float, options.get("servertimeout", "0:04:00").split(":"))
        if self.query_time > timedelta(hours=hours, minutes=minutes, seconds=seconds):
            return error(504, "Query timed out", permanent=False, code="RequestTimeout")
        text, settings = re.subn(r"^set notruncation;", "", text, flags=re.M)
        parameters = queries.bound(text, given)
        asked = re.search(rf"^(\w*)({'|'.join(queries.SOURCES)})\b", text, re.M)
        if asked and asked[0] in self.functions:
            raw = self._table(asked[1] + "Raw")
            columns, rows = queries.shaped(raw, asked[2], text, parameters, self.flags)
        else:
            columns, rows = queries.interpreted(self.tables, text, parameters)
        if len(rows) > self.most_rows and not (settings or options.get("notruncation")):
            return truncated(columns, rows[: self.most_rows])
        return frames(columns, rows)

    def _table(self, name: str) -> Table:
        if name not in self.tables:
            raise RefusalError(400, f"Entity '{name}' of kind 'Table' was not found")
        return self.tables[name]

    def _demand_role(self, role: str) -> None:
        if not self.roles & {"Admin", role}:
            raise RefusalError(403, "Principal is not authorized", code="Forbidden")


def _demand_database(name: str) -> None:
    if name != DATABASE:
        raise RefusalError(400, f"Entity '{name}' of kind 'Database' was not found")


@contextmanager
def serving(database: Database, tls: ssl.SSLContext | None = None) -> Iterator[int]:
    """Serves it on a free port of loopback, which it gives."""
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Content-Encoding"] == "gzip":
                body = gzip.decompress(body)
            with lock:
                self.answer(
                    *database.reply(self.path, self.headers["Authorization"], body.decode())
                )

        def do_GET(self) -> None:
            """Clients ask how to sign in, and take this to mean the public cloud's way."""
            self.answer(404, "")

        def answer(self, status: int, reply: object) -> None:
            content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
