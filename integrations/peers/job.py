"""The job that every peer does: dwellbench's layers with the default settings.

Times are microseconds since 1970. No peer has a lookback, so the rows must span less than one.
A row's position in the file is its order of delivery: of copies the first is kept, and of rows
with one timestamp the last delivered is the latest.
"""

from pathlib import Path
from typing import Protocol

SECOND = 1_000_000
DWELL = 120 * SECOND
# The second dwell that `dwellbench run` times.
OTHER_DWELL = 300 * SECOND
FUTURE_LIMIT = 300 * SECOND
BIN = 60 * SECOND

# device_id, changed_at, previous_status, status
Change = tuple[str, int, str, str]


class Peer(Protocol):
    """The steps of the job, in order. Each leaves its result in memory for the next."""

    def load(self, events: Path) -> None:
        """Reads an event CSV."""

    def keep(self) -> None:
        """Cleans and deduplicates, and works out the current state and the rollup."""

    def find_runs(self) -> None:
        """Takes the first row of each run of equal statuses from the kept rows."""

    def changes(self, now: int, dwell: int) -> list[Change]:
        """Debounces the runs."""


RUNS_SQL = """
    select device_id, ts, delivery, status from (
        select device_id, ts, delivery, status, lag(status, 1, '') over reading_order as previous
        from kept where status != ''
        window reading_order as (partition by device_id order by ts, delivery))
    where previous != status"""

CHANGES_SQL = """
    select device_id, ts, previous, status from (
        select device_id, ts, status, lag(status, 1, '') over reading_order as previous
        from (select *, lead(ts, 1, cast({now} as bigint)) over reading_order as ended from runs
              window reading_order as (partition by device_id order by ts, delivery))
        where ended - ts >= {dwell}
        window reading_order as (partition by device_id order by ts, delivery))
    where previous != status"""
