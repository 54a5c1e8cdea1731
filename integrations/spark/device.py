"""One device's current state, rollup and debounced changes. Times are microseconds since 1970."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

BIN = 60_000_000

Record = dict[str, str | float | None]


class Reading(NamedTuple):
    timestamp: int
    arrival: int
    status: str
    sensor: str
    value: float | None


class Change(NamedTuple):
    changed_at: int
    previous_status: str
    status: str


class Run(NamedTuple):
    """The latest run of equal statuses, and the status that was reported last."""

    status: str = ""
    start: int = 0
    reported: str = ""


def debounce(run: Run, readings: Iterable[Reading], dwell: int) -> tuple[Run, list[Change]]:
    """A run is reported once a later reading shows that it has outlasted the dwell."""
    changes = []
    for reading in readings:
        for is_read in (False, True):
            if is_read and reading.status != run.status:
                run = Run(reading.status, reading.timestamp, run.reported)
            if run.status != run.reported and reading.timestamp - run.start >= dwell:
                changes.append(Change(run.start, run.reported, run.status))
                run = run._replace(reported=run.status)
    return run, changes


@dataclass
class Device:
    """Readings after the watermark are held, since a late row can still come between them."""

    latest: Reading | None = None
    values: dict[tuple[str, int], list[float]] = field(default_factory=dict)
    settled: Run = field(default_factory=Run)
    held: list[Reading] = field(default_factory=list)
    provisional: list[Change] = field(default_factory=list)

    def take(self, readings: list[Reading], watermark: int, dwell: int) -> list[Record]:
        """Gives the records that bring the output up to date."""
        records = [*self._roll_up(readings, watermark), *self._changes(readings, watermark, dwell)]
        newest = max([*readings, self.latest or readings[0]], key=order)
        if newest is not self.latest:
            self.latest = newest
            records.append(newest._asdict())
        return records

    def _roll_up(self, readings: list[Reading], watermark: int) -> Iterator[Record]:
        touched = set()
        for reading in readings:
            if reading.value is not None:
                key = (reading.sensor, reading.timestamp // BIN * BIN)
                self.values.setdefault(key, []).append(reading.value)
                touched.add(key)
        for sensor, start in touched:
            values = self.values[sensor, start]
            place: Record = {"sensor": sensor, "bin": start, "count": len(values)}
            yield place | {
                "mean": sum(values) / len(values),
                "min": min(values),
                "max": max(values),
            }
        self.values = {key: it for key, it in self.values.items() if key[1] + BIN > watermark}

    def _changes(self, readings: list[Reading], watermark: int, dwell: int) -> Iterator[Record]:
        states = sorted(self.held + [it for it in readings if it.status], key=order)
        past = [it for it in states if it.timestamp < watermark]
        self.held = states[len(past) :]
        self.settled, final = debounce(self.settled, past, dwell)
        told, self.provisional = self.provisional, debounce(self.settled, self.held, dwell)[1]
        true = final + self.provisional
        yield from (it._asdict() | {"retracted": True} for it in told if it not in true)
        yield from (it._asdict() for it in true if it not in told)


def order(reading: Reading) -> tuple[int, int]:
    return reading.timestamp, reading.arrival
