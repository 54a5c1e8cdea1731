"""Pumping stations that a SCADA server polls at a fixed rate, and that never report by themselves.

So every length is a multiple of the poll, and an episode between two polls is never seen. True
lengths follow gamma distributions. The line is good or bad by turns (a Gilbert-Elliott channel),
and a bad line misreads in both directions: it invents FAULTs, and it cuts real ones into pieces.
Each clock drifts. The export keeps only the polls around a change, and one in 60 of the others.
"""

import random

from fleet import DAY, Episode, Fleet, Row

MISREAD_AS = {"RUNNING": "FAULT", "IDLE": "FAULT", "FAULT": "RUNNING"}


def generate(seed: int, devices: int, days: float, clear: bool) -> Fleet:
    """A `clear` fleet has no short trips, and its lines recover at once."""
    fleet, site = Fleet(days * DAY), random.Random(f"pumps/{seed}")
    poll = site.choice([5, 6] if clear else [5, 10, 15])
    trip = 0 if clear else site.uniform(25, 120)
    stays_bad = 0.2 if clear else site.uniform(0.4, 0.75)
    bad_spells_a_day = site.uniform(3, 10)
    for number in range(devices):
        rng, device = random.Random(f"pumps/{seed}/{number}"), f"{number + 1:03d}"
        episodes = fleet.truth[device] = life(rng, trip, fleet.end)
        turns_bad = rng.gammavariate(2, bad_spells_a_day / 2) * poll / DAY
        polls = polled(rng, episodes, (poll, turns_bad, stays_bad), fleet.end)
        ahead, drift = rng.uniform(-40, 40), rng.gauss(0, 10e-6)
        for index, (time, status) in enumerate(polls):
            around = polls[max(index - 2, 0) : index + 3]
            if index % 60 == 0 or len({s for _, s in around}) > 1:
                stamp, arrival = time + ahead + drift * time, time + 0.1 + rng.expovariate(2)
                row = Row(arrival, f"e{index}", device, stamp, time, status, rng.gauss(40, 2))
                fleet.rows.append(row)
    return fleet


def life(rng: random.Random, trip: float, end: float) -> list[Episode]:
    episodes, time = [], 0.0
    while time < end:
        episodes.append((time, "RUNNING"))
        time += rng.gammavariate(2, 2400)
        if rng.random() < 0.55:
            status, length = "IDLE", rng.gammavariate(3, 600)
        elif trip and rng.random() < 0.4:
            status, length = "FAULT", rng.gammavariate(3, trip / 3)
        else:
            status, length = "FAULT", rng.gammavariate(3, 400)
        episodes.append((time, status))
        time += length
    return [episode for episode in episodes if episode[0] < end]


def polled(
    rng: random.Random, episodes: list[Episode], line: tuple[int, float, float], end: float
) -> list[Episode]:
    """Returns the time of each poll, and the status that it read."""
    poll, turns_bad, stays_bad = line
    polls, time, is_bad = [], rng.uniform(0, poll), False
    for (_, status), (stop, _) in zip(episodes, [*episodes[1:], (end, "")], strict=True):
        while time < stop:
            is_bad = rng.random() < (stays_bad if is_bad else turns_bad)
            polls.append((time, MISREAD_AS[status] if is_bad else status))
            time += poll
    return polls
