"""Stands in for the people of a plant. It keeps their maintenance log, and answers labels.

Run it with a file that `dwellbench label` wrote beside a generated export, to fill in the answers.
"""

import csv
import random
import sys
from pathlib import Path

import scorer
from fleet import Fleet, iso, milliseconds

# The log has the real FAULTs of so many seconds or more, and each time is off by up to so many.
LOGGED_FROM, LOG_ERROR = 120, 150


def write_flaps(fleet: Fleet, folder: Path) -> None:
    """Lists the runs that began while their device was really in another status."""
    with (folder / "flaps.txt").open("w") as out:
        for device, runs in scorer.runs_by_device(fleet).items():
            for row in runs:
                if scorer.status_at(fleet.truth[device], row.true_time) != row.status:
                    out.write(f"{device} {round(row.timestamp * 1000)} {row.status}\n")


def write_log(fleet: Fleet, folder: Path, seed: int) -> None:
    """Writes incidents.csv, for two devices in three."""
    rng = random.Random(seed)
    with (folder / "incidents.csv").open("w", newline="") as out:
        log = csv.writer(out)
        log.writerow(["device_id", "started_at", "ended_at", "status"])
        for device, life in [it for at, it in enumerate(fleet.truth.items()) if at % 3 < 2]:
            for (start, status), (stop, _) in zip(life, [*life[1:], (fleet.end, "")], strict=True):
                if status == "FAULT" and stop - start >= LOGGED_FROM:
                    times = sorted(at + rng.uniform(-1, 1) * LOG_ERROR for at in (start, stop))
                    log.writerow([device, *map(iso, times), status])


def answer(labels: Path) -> None:
    flaps = set((labels.parent / "flaps.txt").read_text().splitlines())
    with labels.open(newline="") as drawn:
        lines = list(csv.DictReader(drawn))
    for line in lines:
        run = f"{line['device_id']} {milliseconds(line['started_at'])} {line['status']}"
        line["real"] = "no" if run in flaps else "yes"
    with labels.open("w", newline="") as out:
        table = csv.DictWriter(out, list(lines[0]))
        table.writeheader()
        table.writerows(lines)


if __name__ == "__main__":
    answer(Path(sys.argv[1]))
