"""Runs the queries of an exported script on two third-party KQL interpreters.

duckdb-kql runs layers 1 and 2, but has no prev() or next(). streaming-kql has both, and runs
layer 3. Neither knows management commands, so this module does what those would set up.
"""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import duckdb_kql
import streaming_kql

Row = dict[str, Any]

RAW = """create table Raw (event_id text, device_id text, "timestamp" timestamp, arrival timestamp,
                           kind text, status text, sensor text, value double)"""
# duckdb-kql has no take_any(*). The first copy is one of the answers that Kusto may give.
FIRST_COPY = "arg_min(arrival, timestamp, status, sensor, value)"
POLICY = re.compile(r"^\.alter table (\w+) policy update\n```\n(.*?)```", re.MULTILINE | re.DOTALL)


class Deployment:
    """A script's tables and views after one ingestion."""

    def __init__(self, script: str, rows: Sequence[Sequence[object]]) -> None:
        self._script = script
        self._db = duckdb_kql.connect()
        self._db.execute(RAW)
        self._db.executemany("insert into Raw values (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._fire_policies("Raw")
        for view in ("Kept", "Current", "Rollup"):
            self._fill(view, self._body(view).replace("take_any(*)", FIRST_COPY))

    def table(self, name: str) -> list[Row]:
        table = self._db.table(name)
        return [
            dict(zip(table.columns, map(_in_utc, row), strict=True)) for row in table.fetchall()
        ]

    def call(self, function: str, **arguments: str) -> list[Row]:
        """Calls a function of layer 3, with KQL expressions as its arguments."""
        given = {"min_dwell": "null", "window": "null", "devices": "pack_array()"} | arguments
        lets = "".join(f"let {name} = {value};" for name, value in given.items())
        # streaming-kql has no stored functions, and takes its input as one record.
        body = self._body(function).replace("Runs(as_of, window, devices)", self._body("Runs"))
        rows = "source | mv-expand row | evaluate bag_unpack(row) | where isnotnull(device_id)"
        # The interpreter has no literal for a time.
        body = body.replace("datetime(1970-01-01)", "todatetime('1970-01-01T00:00:00+00:00')")
        query = streaming_kql.compile(lets + body.replace("Kept", rows))
        # Kusto promises no order, so the rows come in the one that hurts most.
        return query.transform({"row": self.table("Kept")[::-1]})

    def _fire_policies(self, source: str) -> None:
        for table, policies in POLICY.findall(self._script):
            for policy in json.loads(policies):
                if policy["Source"] == source:
                    self._fill(table, policy["Query"].replace("Route()", self._body("Route")))
                    self._fire_policies(table)

    def _fill(self, table: str, query: str) -> None:
        duckdb_kql.query(self._db, query).to_table(table)

    def _body(self, name: str) -> str:
        head = rf"^\.create.* {name}(?:\(| on ).*\{{\n"
        found = re.search(head + r"((?:    .*\n)+)\}", self._script, re.MULTILINE)
        if found is None:
            raise LookupError(f"the script does not create {name}")
        return found[1]


def at(seconds: float) -> datetime:
    """The worked cases count seconds from any whole minute."""
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def _in_utc(value: object) -> object:
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) else value
