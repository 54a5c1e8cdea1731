"""Scores a fleet by the written rules. It shares nothing with dwellbench, and it knows when each
row was really read, which dwellbench has to work out."""

import bisect
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from fleet import DAY, Episode, Fleet, Row

LOOKBACK = 6 * 3600
MARGIN = 15 * 60
LONG = 5 * 60

Figures = dict[str, float | None]


@dataclass
class Sums:
    """Each counter is by status."""

    judged: float = 0
    counts: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


def runs_by_device(fleet: Fleet) -> dict[str, list[Row]]:
    """Returns the first kept row of each run of equal statuses."""
    kept: defaultdict[str, list[Row]] = defaultdict(list)
    seen: dict[tuple[str, str], float] = {}
    for row in sorted(fleet.rows):
        key = (row.device, row.event_id)
        if not row.event_id or key not in seen or row.arrival - seen[key] > LOOKBACK:
            seen[key] = row.arrival
            kept[row.device].append(row)
    return {
        device: first_of_each(sorted(rows, key=lambda row: round(row.timestamp, 3)))
        for device, rows in kept.items()
    }


def first_of_each(rows: list[Row]) -> list[Row]:
    return [next(alike) for _, alike in groupby(rows, key=lambda row: row.status)]


def status_at(episodes: list[Episode], time: float) -> str:
    return episodes[bisect.bisect_right(episodes, time, key=lambda episode: episode[0]) - 1][1]


def score(fleet: Fleet, runs: dict[str, list[Row]], dwell: float) -> dict[str, Figures]:
    """Returns the figures of each status."""
    now = max(row.arrival if fleet.has_ids_and_arrivals else row.timestamp for row in fleet.rows)
    sums = Sums()
    for device, episodes in fleet.truth.items():
        own = runs.get(device, [])
        ends = [round(run.timestamp * 1000) for run in own[1:]] + [round(now * 1000)]
        lengths = [end - round(run.timestamp * 1000) for run, end in zip(own, ends, strict=False)]
        lasting = [run for run, ms in zip(own, lengths, strict=True) if ms >= dwell * 1000]
        add_device(sums, episodes, first_of_each(lasting), now)
    return {status: figures(sums, status) for status in sums.counts}


def add_device(sums: Sums, episodes: list[Episode], results: list[Row], now: float) -> None:
    until = now - MARGIN
    sums.judged += until - episodes[0][0]
    read = [row.true_time for row in results]
    for index, row in enumerate(results):
        following = read[index + 1] if index + 1 < len(read) else until
        sums.seconds[row.status] += max(min(following, until) - row.true_time, 0)
        if index > 0 and row.true_time <= until:
            sums.counts[row.status]["reported"] += 1
            sums.counts[row.status]["false"] += status_at(episodes, row.true_time) != row.status
    for index, (start, status) in enumerate(episodes):
        stop = episodes[index + 1][0] if index + 1 < len(episodes) else now
        sums.seconds[status] -= max(min(stop, until) - start, 0)
        if index == 0 or start > until:
            continue
        first, last = bisect.bisect_left(read, start), bisect.bisect_left(read, stop)
        is_found = any(row.status == status for row in results[first:last])
        if is_found or first == 0 or results[first - 1].status != status:
            outcome = "true" if is_found else "missed"
            sums.counts[status][outcome] += 1
            sums.counts[status][f"long {outcome}"] += stop - start >= LONG


def figures(sums: Sums, status: str) -> Figures:
    count = sums.counts[status]

    def share(part: str, rest: str) -> float | None:
        return count[part] / (count[part] + count[rest]) if count[part] + count[rest] else None

    return {
        "true_changes": count["true"],
        "false_changes": count["false"],
        "false_per_device_day": count["false"] / (sums.judged / DAY),
        "miss_rate": share("missed", "true"),
        "miss_rate_over_5m": share("long missed", "long true"),
        "time_in_status_error": sums.seconds[status] / sums.judged,
    }
