"""Conveyors whose alarm log has a line for each change, with no ids and no arrivals.

True lengths follow Weibull distributions. A false FAULT excites further ones (a Hawkes process),
and its length has a power-law tail with no mode of its own. Contacts bounce when a real FAULT ends.
Some clocks are off by minutes, and the log holds whole seconds or milliseconds.
"""

import random

from fleet import DAY, Episode, Fleet, Row


def generate(seed: int, devices: int, days: float, clear: bool) -> Fleet:
    """A `clear` fleet has no micro-stops, and its false FAULTs have no long tail."""
    fleet, site = Fleet(days * DAY, has_ids_and_arrivals=False), random.Random(f"belts/{seed}")
    micro_stop = 0 if clear else site.uniform(15, 90)
    tail = 4 if clear else site.uniform(0.9, 1.6)
    shortest, storms_a_day, digits = site.uniform(1, 4), site.uniform(2, 8), site.choice([0, 3])
    for number in range(devices):
        rng, device = random.Random(f"belts/{seed}/{number}"), f"Line {number // 4}/B{number % 4}"
        episodes = fleet.truth[device] = life(rng, micro_stop, fleet.end)
        noise = (storms_a_day * rng.weibullvariate(1, 1.2), shortest, tail)
        ahead = rng.uniform(-400, 400) if rng.random() < 0.2 else rng.gauss(0, 2)
        for (start, status), (stop, _) in zip(
            episodes, [*episodes[1:], (fleet.end, "")], strict=True
        ):
            shown = flapping(rng, start, stop, noise) if status == "RUNNING" else []
            for time, said in [(start, status), *shown]:
                fleet.rows.append(Row(time, "", device, round(time + ahead, digits), time, said, 0))
    return fleet


def life(rng: random.Random, micro_stop: float, end: float) -> list[Episode]:
    episodes, time = [], 0.0
    while time < end:
        episodes.append((time, "RUNNING"))
        time += 30 + rng.weibullvariate(5000, 0.8)
        if rng.random() < 0.5:
            status, length = "IDLE", 60 + rng.weibullvariate(1200, 1.3)
        elif micro_stop and rng.random() < 0.5:
            status, length = "FAULT", 3 + rng.weibullvariate(micro_stop, 1.8)
        else:
            status, length = "FAULT", 120 + rng.weibullvariate(900, 1.1)
        episodes.append((time, status))
        time += length
    return [episode for episode in episodes if episode[0] < end]


def flapping(
    rng: random.Random, start: float, stop: float, noise: tuple[float, float, float]
) -> list[Episode]:
    """Returns the false FAULTs of one RUNNING episode, each followed by its end."""
    storms_a_day, shortest, tail = noise
    shown: list[Episode] = []
    time, is_excited = start, rng.random() < 0.15
    while True:
        time += 2 + (rng.expovariate(1 / 25) if is_excited else rng.expovariate(storms_a_day / DAY))
        length = min(shortest * rng.paretovariate(tail), 900)
        if time + length + 2 >= stop:
            return shown
        shown += [(time, "FAULT"), (time + length, "RUNNING")]
        time, is_excited = time + length, rng.random() < 0.55
