"""Reads the Parquet export in a run's folder with DuckDB, and holds it against the run.

The Delta export is read with deltalake, and held against the Parquet export.
"""

import json
import os
import sys
from pathlib import Path

import duckdb
from deltalake import DeltaTable, QueryBuilder

CHANGES = "device_id, epoch_us(changed_at::timestamptz), coalesce(previous_status, ''), status"
BINS_FROM_RAW = """
    select device_id, sensor, epoch_us(timestamp) // 60_000_000 * 60_000_000, count(*)
    from 'raw.parquet' where fate = 'kept' and isfinite(value * 10) group by all
"""


def rows(query: str) -> list[tuple[object, ...]]:
    """The answer to a query, sorted."""
    return sorted(duckdb.execute(query).fetchall())


def is_in_delta(name: str) -> bool:
    """Whether the Delta table has the columns, the types and the rows of the Parquet file."""
    query = QueryBuilder().register("own", DeltaTable(f"delta/{name}"))
    duckdb.register("delta", query.execute("select * from own").read_all())
    sources = ("delta", f"'{name}.parquet'")
    types = [rows(f"select column_name, column_type from (describe from {it})") for it in sources]
    sums = [rows(f"select count(*), sum(hash(own)) from {it} own") for it in sources]
    return types[0] == types[1] and sums[0] == sums[1]


def main() -> None:
    """Exits with 1 at the first table that differs."""
    os.chdir(sys.argv[1])
    counts = json.loads(Path("result.json").read_text(encoding="utf-8"))["counts"]
    pairs = {
        "raw": (
            rows("select fate, count(*) from 'raw.parquet' group by all"),
            sorted((fate, count) for fate, count in counts.items() if count and fate != "rows"),
        ),
        "changes": (
            rows(f"select {CHANGES} from 'changes.parquet'"),
            rows(f"select {CHANGES} from 'changes.csv'"),
        ),
        "rollup": (
            rows("select device_id, sensor, epoch_us(bin), count from 'rollup.parquet'"),
            rows(BINS_FROM_RAW),
        ),
    }
    for name, (found, expected) in pairs.items():
        if not found or found != expected:
            sys.exit(f"{name}.parquet is not what the run reported")
        print(f"{name}.parquet agrees")
        if not is_in_delta(name):
            sys.exit(f"delta/{name} differs from {name}.parquet")
        print(f"delta/{name} agrees")


if __name__ == "__main__":
    main()
