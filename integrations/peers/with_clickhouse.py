"""The job in ClickHouse, in process through chdb."""

import json
from pathlib import Path
from typing import Any

from chdb import session

from job import BIN, CHANGES_SQL, FUTURE_LIMIT, RUNS_SQL, Change

# One thread takes the parsed blocks, in the order of the file, and numbers their rows.
LOAD = """
    create table raw engine Memory as
    select rowNumberInAllBlocks() delivery, event_id, device_id,
           toUnixTimestamp64Micro(timestamp) ts, toUnixTimestamp64Micro(arrival) arrived,
           kind, status said, sensor, value
    from file({events:String}, CSVWithNames,
              'event_id String, device_id LowCardinality(String), timestamp DateTime64(6),
               arrival DateTime64(6), kind LowCardinality(String), status LowCardinality(String),
               sensor LowCardinality(String), value Nullable(Float64)')
    settings date_time_input_format = 'best_effort', parallelize_output_from_storages = 0"""

# Few ids have copies, so finding those is cheaper than taking the first row of every id.
KEEP = f"""
    create view clean as
    select delivery, event_id, device_id, ts, upper(trim(said)) status, sensor,
           sign(value) * floor(abs(value) * 10 + 0.5) / 10 v
    from raw
    where event_id != '' and device_id != '' and ts <= arrived + {FUTURE_LIMIT}
      and lower(trim(kind)) in ('', 'telemetry') and status != 'HEARTBEAT';
    create table copies engine Memory as
    select arrayJoin(arrayPopFront(arraySort(groupArray(delivery)))) copy from clean
    where xxh3(event_id) in (select xxh3(event_id) id from raw group by id having count() > 1)
    group by device_id, event_id;
    create table kept engine Memory as
    select delivery, device_id, ts, status, sensor, v from clean where delivery not in copies;
    create table latest engine Memory as
    select device_id, argMax((ts, status, sensor, v), (ts, delivery)) state from kept group by 1;
    create table bins engine Memory as
    select device_id, sensor, intDiv(ts, {BIN}) bin, count() n, avg(v) mean, min(v) low, max(v) high
    from kept where v is not null group by 1, 2, 3"""


class Job:
    def __init__(self) -> None:
        # chdb has no type annotations.
        self._db: Any = session.Session()  # type: ignore[no-untyped-call]

    def load(self, events: Path) -> None:
        self._db.query(LOAD, params={"events": str(events)})

    def keep(self) -> None:
        for statement in KEEP.split(";"):
            self._db.query(statement)

    def find_runs(self) -> None:
        self._db.query("drop table if exists runs")
        self._db.query(f"create table runs engine Memory as {RUNS_SQL}")

    def changes(self, now: int, dwell: int) -> list[Change]:
        answer = self._db.query(CHANGES_SQL.format(now=now, dwell=dwell), "JSONCompact")
        rows = json.loads(answer.bytes())["data"]
        return [(device, int(at), previous, status) for device, at, previous, status in rows]
