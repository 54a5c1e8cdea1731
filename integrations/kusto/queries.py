"""Answers the stand-in's queries, without Kusto's engine.

`dwellbench shape` answers for the functions and views of a deployment. A third-party interpreter,
duckdb-kql, runs other queries on the tables. It has no prev() or next().
"""

import csv
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import duckdb
import duckdb_kql

from replies import Columns, RefusalError
from tables import Table, cell

Answer = tuple[Columns, list[list[Any]]]

# By the end of a function's or a view's name, the file that `shape` writes for it.
SOURCES = {
    "Changes": "changes",
    "Flapping": "transitions",
    "Current": "current",
    "Rollup": "rollup",
}
SHAPED_TYPES = (
    dict.fromkeys(["value", "mean", "min", "max"], "real")
    | dict.fromkeys(["count", "transitions"], "long")
    | dict.fromkeys(["timestamp", "changed_at", "bin"], "datetime")
)
DUCKDB_TYPES = {
    "bool": "BOOLEAN",
    "datetime": "TIMESTAMP",
    "dynamic": "JSON",
    "int": "INTEGER",
    "long": "BIGINT",
    "real": "DOUBLE",
    "string": "VARCHAR",
}


def bound(text: str, given: dict[str, Any]) -> dict[str, Any]:
    """Returns the value of each parameter that the query declares."""
    values = {}
    for declaration in re.findall(r"declare query_parameters\s*\((.*?)\);", text):
        for name, kind in re.findall(r"(\w+)\s*:\s*(\w+)", declaration):
            if name not in given:
                raise RefusalError(400, f"Query parameter '{name}' was declared, but not given")
            values[name] = given[name]
            if kind == "datetime":
                literal = re.fullmatch(r"datetime\((.*)\)", given[name])
                if literal is None:
                    raise RefusalError(400, f"Query parameter '{name}' is no datetime literal")
                values[name] = literal[1]
    return values


def shaped(
    raw: Table, source: str, text: str, parameters: dict[str, Any], flags: list[str]
) -> Answer:
    """A sped-up run is over long before Kusto's lookback is, so that is unlimited."""
    values = parameters | dict(re.findall(r"(as_of) = datetime\((.*?)\)", text))
    values |= dict(re.findall(r"(min_dwell) = (\w+)", text))
    for name, flag in [("as_of", "--now"), ("now", "--now"), ("min_dwell", "--min-dwell")]:
        if name in values and flag not in flags:
            flags = [*flags, flag, values[name]]
    with tempfile.TemporaryDirectory() as out:
        shape = [os.environ["DWELLBENCH"], "shape", "-", "--lookback", "unlimited", "--out", out]
        lines = "\n".join(map(json.dumps, raw.rows)).encode()
        subprocess.run(shape + flags, input=lines, check=True, capture_output=True)
        names, *rows = csv.reader(Path(out, f"{SOURCES[source]}.csv").read_text().splitlines())
    if listed := re.search(r"dynamic\((.*?)\)", text):
        devices = set(json.loads(listed[1]))
        rows = [row for row in rows if row[0] in devices]
    columns = {name: SHAPED_TYPES.get(name, "string") for name in names}
    return columns, [list(map(cell, columns.values(), row)) for row in rows]


def interpreted(tables: dict[str, Table], text: str, parameters: dict[str, Any]) -> Answer:
    kinds = {theirs: kind for kind, theirs in DUCKDB_TYPES.items()}
    with duckdb_kql.connect() as database:
        for name, table in tables.items():
            schema = [{column: DUCKDB_TYPES[kind] for column, kind in table.columns.items()}]
            database.execute(
                f'create table "{name}" as select unnest(from_json(?, ?), max_depth := 2)',
                [json.dumps(table.rows), json.dumps(schema)],
            )
        try:
            result = duckdb_kql.query(database, text, parameters)
            types = [kinds.get(str(theirs), "string") for theirs in result.types]
            rows = [list(map(cell, types, row)) for row in result.fetchall()]
        except (duckdb_kql.KqlError, duckdb.Error) as cause:
            raise RefusalError(400, f"Semantic error: {cause}") from cause
        return dict(zip(result.columns, types, strict=True)), rows
