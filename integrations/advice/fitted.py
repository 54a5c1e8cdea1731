"""Measures whether `dwellbench fit` predicts a plant's next week from the week before.

It fits the first week of a seeded plant, has `generate` simulate the scenario, and counts the
changes of that simulation and of the second week by its own reading of the rules. It exits with 1
if they differ by more than 15% at some dwell. The same seeds always give the same figures.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import groupby
from pathlib import Path

import plant
from fleet import DAY, iso, milliseconds

DWELLS = [0, 5, 15, 30, 60, 120, 300, 600]
WEEK = 7 * DAY
TOLERANCE = 0.15


def changes_per_device_hour(export: Path, start: float) -> list[float]:
    """Counts the changes in the week from `start`, which is the file's last, for each dwell."""
    readings: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    with export.open(newline="") as rows:
        for row in csv.DictReader(rows):
            readings[row["device_id"]].append((milliseconds(row["timestamp"]), row["status"]))
    counts = [0] * len(DWELLS)
    for own in readings.values():
        runs = [next(alike) for _, alike in groupby(sorted(own), key=lambda reading: reading[1])]
        ends = [time for time, _ in runs[1:]] + [round((start + WEEK) * 1000)]
        for at, dwell in enumerate(DWELLS):
            kept = [
                run for run, end in zip(runs, ends, strict=True) if end - run[0] >= dwell * 1000
            ]
            settled = [next(alike) for _, alike in groupby(kept, key=lambda run: run[1])]
            counts[at] += sum(time >= start * 1000 for time, _ in settled[1:])
    return [count / len(readings) / (WEEK / 3600) for count in counts]


def errors(binary: Path, export: Path, devices: int) -> list[float]:
    """Returns by which share the fitted fleet has more changes than the second week, by dwell."""
    with export.open() as rows, export.with_name("first.csv").open("w") as first:
        header, end = next(rows), iso(WEEK)
        arrival = header.split(",").index("arrival")
        first.write(header)
        first.writelines(row for row in rows if row.split(",")[arrival] < end)
    for command in [
        "fit first.csv --out fitted.toml",
        f"generate fitted.toml --devices {devices} --duration 7d --out simulated.csv",
    ]:
        arguments = [str(binary), *command.split()]
        subprocess.run(arguments, cwd=export.parent, check=True, capture_output=True)
    simulated = changes_per_device_hour(export.with_name("simulated.csv"), 0)
    real = changes_per_device_hour(export, WEEK)
    return [ours / theirs - 1 for ours, theirs in zip(simulated, real, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--first-seed", type=int, default=2001)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--devices", type=int, default=60)
    args = parser.parse_args()
    print("seed", *(f"{dwell:6}s" for dwell in DWELLS))
    worst = 0.0
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        with tempfile.TemporaryDirectory() as scratch:
            plant.generate(seed, args.devices, 14, clear=False).write(Path(scratch))
            found = errors(args.binary.resolve(), Path(scratch) / "export.csv", 3 * args.devices)
        print(f"{seed:4}", *(f"{error:+7.1%}" for error in found), flush=True)
        worst = max(worst, *map(abs, found))
    print(f"The worst error is {worst:.1%}, and the limit is {TOLERANCE:.0%}.")
    sys.exit(0 if worst <= TOLERANCE else 1)


if __name__ == "__main__":
    main()
