"""A factory whose machines report at intervals and on every change.

Presses work three shifts and CNC machines two, on weekdays. Ovens never stop, and their FAULT
comes from a temperature limit with no deadband, so it chatters. Real FAULTs are jams of about 50 s
and breakdowns of about 25 min. False ones are blips of about 4 s, and one in ten sticks for about
40 s. Machines differ, gateways go down and buffer, and rows with a lost ack are sent again.
"""

import bisect
import math
import random

from fleet import DAY, START, Episode, Fleet, Row, log_normal

HOUR = 3600
KINDS = ["press", "cnc", "oven"]
Shown = tuple[float, str, float | None]


def generate(seed: int, devices: int, days: float, clear: bool, interval: float = 600) -> Fleet:
    """A `clear` fleet has no short real episodes. An `interval` of 0 reports changes only."""
    fleet = Fleet(days * DAY)
    for number in range(devices):
        rng, kind = random.Random(f"{seed}/{number}"), KINDS[number % len(KINDS)]
        device = f"{kind}-{number:04d}"
        episodes = fleet.truth[device] = life(rng, kind, fleet.end, clear)
        ahead = round(rng.gauss(0, 0.3) if rng.random() < 0.9 else rng.uniform(-25, 5), 3)
        readings = read(rng, with_glitches(rng, kind, episodes, fleet.end), interval, fleet.end)
        down = outages(random.Random(f"{seed}/gw/{number // 10}"), fleet.end)
        fleet.rows += send(rng, (device, kind, ahead), episodes, readings, down, fleet.end)
    return fleet


def shifts(rng: random.Random, kind: str, end: float) -> list[tuple[float, float]]:
    if kind == "oven":
        return [(0, end)]
    found: list[tuple[float, float]] = []
    for day in range(math.ceil(end / DAY)):
        if (START.weekday() + day) % 7 >= 5:
            continue
        start, stop = float(day * DAY), float((day + 1) * DAY)
        if kind == "cnc":
            start, stop = start + 6 * HOUR + rng.uniform(0, 600), stop - 2 * HOUR
            stop -= rng.uniform(0, 600)
        if found and found[-1][1] == start:
            start = found.pop()[0]
        found.append((start, stop))
    return [(start, min(stop, end)) for start, stop in found if start < end]


def life(rng: random.Random, kind: str, end: float, clear: bool) -> list[Episode]:
    to_fault = {"press": 2.5, "cnc": 5, "oven": 16}[kind] * HOUR / log_normal(rng, 1, 0.7)
    to_idle = {"press": 1.5, "cnc": 0.7, "oven": 10}[kind] * HOUR
    episodes: list[Episode] = []
    time = 0.0
    for start, stop in shifts(rng, kind, end):
        if start > time:
            episodes.append((time, "OFF"))
        time = start
        while time < stop:
            episodes.append((time, "RUNNING"))
            fault, idle = rng.expovariate(1 / to_fault), rng.expovariate(1 / to_idle)
            time += 20 + min(fault, idle)
            if time >= stop:
                break
            short = not clear and kind != "oven" and rng.random() < 0.55
            episodes.append((time, "FAULT" if fault < idle else "IDLE"))
            if fault < idle:
                time += log_normal(rng, 50, 0.6) if short else log_normal(rng, 1500, 0.9)
            else:
                time += log_normal(rng, 70, 0.5) if short else log_normal(rng, 900, 0.7)
        time = stop
    return [*episodes, (time, "OFF")] if time < end else episodes


def with_glitches(
    rng: random.Random, kind: str, episodes: list[Episode], end: float
) -> list[Shown]:
    """Returns each status that the controller shows, with the temperature if that caused it."""
    noisy = log_normal(rng, 1, 1.2)
    shown: list[Shown] = []
    for (time, status), (stop, _) in zip(episodes, [*episodes[1:], (end, "")], strict=True):
        shown.append((time, status, None))
        while status == "RUNNING":
            time += 1 + rng.expovariate(noisy / (HOUR * (8 if kind == "oven" else 2)))
            if time >= stop:
                break
            if kind == "oven":
                time = chatter(rng, shown, time, stop)
                continue
            shown.append((time, "FAULT", None))
            time += log_normal(rng, 4, 0.8) if rng.random() < 0.9 else log_normal(rng, 40, 0.7)
            if time < stop:
                shown.append((time, "RUNNING", None))
    return shown


def chatter(rng: random.Random, shown: list[Shown], time: float, stop: float) -> float:
    """Adds a warm spell just below the limit, read with noise every 5 s, and returns its end."""
    until, noise, current = min(stop - 1, time + log_normal(rng, 600, 0.7)), 0.0, "RUNNING"
    while time < until:
        noise = 0.85 * noise + rng.gauss(0, 0.8)
        status = "FAULT" if 198.5 + noise > 200 else "RUNNING"
        if status != current:
            shown.append((time, status, 198.5 + noise))
            current = status
        time += 5
    if current == "FAULT" and time < stop:
        shown.append((time, "RUNNING", 198.0))
    return time


def read(rng: random.Random, shown: list[Shown], interval: float, end: float) -> list[Shown]:
    times, readings = [time for time, _, _ in shown], list(shown)
    time = rng.uniform(0, interval)
    while interval and time < end:
        _, status, value = shown[bisect.bisect_right(times, time) - 1]
        readings.append((time, status, value))
        time += interval * rng.uniform(0.98, 1.02)
    return sorted(readings, key=lambda reading: reading[0])


def outages(rng: random.Random, end: float) -> list[tuple[float, float]]:
    found, time = [], 0.0
    while (time := time + rng.expovariate(1 / (30 * HOUR))) <= end:
        length = min(log_normal(rng, 240, 1.5), 5 * HOUR)
        found.append((time, time + length))
        time += length
    return found


def send(
    rng: random.Random,
    machine: tuple[str, str, float],
    episodes: list[Episode],
    readings: list[Shown],
    down: list[tuple[float, float]],
    end: float,
) -> list[Row]:
    device, kind, ahead = machine
    levels = (190, 150, 210, 20) if kind == "oven" else (55, 35, 60, 20)
    level = dict(zip(["RUNNING", "IDLE", "FAULT", "OFF"], levels, strict=True))
    starts, rows, free = [start for start, _ in episodes], [], 0.0
    for time, status, given in readings:
        began, real = episodes[bisect.bisect_right(starts, time) - 1]
        if real == "OFF" and given is None and time != began:
            continue  # A machine that is switched off says so once.
        value = level[real] + rng.gauss(0, 1) if given is None else given
        sent, copies = time, []
        for start, stop in down:
            if start <= time < stop:
                sent = stop + 3
            elif start - 60 <= time < start:
                copies.append(stop + 3)  # Its ack was lost with the link.
        free = max(sent + log_normal(rng, 0.25, 0.5), free + 0.02)
        if rng.random() < 0.01:
            copies.append(free + log_normal(rng, 10, 1.2))
        event_id = f"{rng.getrandbits(64):016x}"
        arrivals = [arrival for arrival in [free, *copies] if arrival < end]
        rows += [Row(at, event_id, device, time + ahead, time, status, value) for at in arrivals]
    return rows
