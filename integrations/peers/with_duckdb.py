"""The job in DuckDB."""

from pathlib import Path

import duckdb

from job import BIN, CHANGES_SQL, FUTURE_LIMIT, RUNS_SQL, Change

# A table keeps the order of its file, so rowid is the order of delivery.
LOAD = """
    create table raw as
    select event_id, device_id, epoch_us("timestamp") ts, epoch_us(arrival) arrival,
           kind, status, sensor, "value" v
    from read_csv(?, types = {'event_id': 'text', 'device_id': 'text', 'timestamp': 'timestamp',
                              'arrival': 'timestamp', 'value': 'double'})"""

# Few ids have copies, so finding those is cheaper than taking the first row of every id.
KEEP = f"""
    create view clean as
    select rowid delivery, event_id, device_id, ts, coalesce(upper(trim(status)), '') status,
           sensor, round(v * 10) / 10 v
    from raw
    where event_id != '' and device_id != '' and ts <= arrival + {FUTURE_LIMIT}
      and coalesce(lower(trim(kind)), '') in ('', 'telemetry')
      and coalesce(upper(trim(status)), '') != 'HEARTBEAT';
    create table resent as select hash(event_id) id from raw group by 1 having count(*) > 1;
    create table copies as
    select delivery from clean where hash(event_id) in (select id from resent)
    qualify row_number() over (partition by device_id, event_id order by delivery) > 1;
    create table kept as select * exclude (event_id) from clean anti join copies using (delivery);
    create table latest as
    select device_id, arg_max((ts, status, sensor, v), (ts::hugeint << 32) + delivery) from kept
    group by 1;
    create table bins as
    select device_id, sensor, ts // {BIN}, count(v), avg(v), min(v), max(v) from kept
    where v is not null group by 1, 2, 3"""


class Job:
    def __init__(self) -> None:
        self._db = duckdb.connect()
        self._db.execute("set enable_progress_bar = false")

    def load(self, events: Path) -> None:
        self._db.execute(LOAD, [str(events)])
        # From here on `delivery` carries the order.
        self._db.execute("set preserve_insertion_order = false")

    def keep(self) -> None:
        self._db.execute(KEEP)

    def find_runs(self) -> None:
        self._db.execute(f"create or replace table runs as {RUNS_SQL}")

    def changes(self, now: int, dwell: int) -> list[Change]:
        return self._db.execute(CHANGES_SQL.format(now=now, dwell=dwell)).fetchall()
