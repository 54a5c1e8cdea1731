"""Measures what the rules of `sweep --rules` gain, on fleets that the search never saw.

It exits with 1 if a target is missed. The same seeds always give the same figures.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import plant
import scorer
from fleet import Fleet, milliseconds

# The rule for `factory` must miss at most this share of what a dwell of 2m misses.
MOST_MISSED = 1 / 1.8
OVEN_GOAL = 0.5


class Bench:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder = binary, folder

    def result(self, out: str, *arguments: str) -> dict[str, Any]:
        command = [str(self.binary), *arguments, "--out", out]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        return dict(json.loads((self.folder / out / "result.json").read_text()))

    def mistakes(self, scenario: str, seed: int) -> tuple[int, int]:
        """Returns the false changes of a whole run, and the missed and unseen ones."""
        figures = self.result("run", "run", scenario, "--seed", str(seed))["fidelity"]
        return figures["false_changes"], figures["missed_changes"] + figures["unseen_changes"]


def on_factory(bench: Bench, seeds: int) -> bool:
    # The goal is what a dwell of 2m gives on the seeds that are searched.
    allowed = sum(bench.mistakes("factory", seed)[0] for seed in (1, 2, 3)) // 3
    goal = f"at most {allowed} false changes"
    found = bench.result("found", "sweep", "factory", "--rules", "--goal", goal)
    print(f"factory, {goal}: {found['recommendation']['headline']}")
    sums = [0, 0, 0, 0]
    for seed in range(101, 101 + seeds):
        both = [*bench.mistakes("factory", seed), *bench.mistakes("found/pick.toml", seed)]
        print("  seed {}: 2m has {} false and {} missed, the rule {} and {}".format(seed, *both))
        sums = [total + own for total, own in zip(sums, both, strict=True)]
    print(f"  the rule has {sums[2] / sums[0]:.2f} of the false changes", end="")
    print(f" and {sums[3] / sums[1]:.2f} of the missed ones")
    return sums[2] <= sums[0] and sums[3] <= MOST_MISSED * sums[1]


def ovens(seed: int) -> Fleet:
    fleet = plant.generate(seed, 90, 6, False, 60)
    fleet.rows = [row for row in fleet.rows if row.device.startswith("oven")]
    fleet.truth = {name: own for name, own in fleet.truth.items() if name.startswith("oven")}
    return fleet


def faults(bench: Bench, fleet: Fleet, *flags: str) -> scorer.Figures:
    """Shapes a fleet's export, and scores the changes with a scorer that is not dwellbench's."""
    bench.result("shaped", "shape", "other/export.csv", *flags)
    sums, now = scorer.Sums(), max(row.arrival for row in fleet.rows)
    by_time = {(row.device, round(row.timestamp * 1000)): row for row in fleet.rows}
    results: dict[str, list[Any]] = {device: [] for device in fleet.truth}
    with (bench.folder / "shaped/changes.csv").open(newline="") as changes:
        for change in csv.DictReader(changes):
            row = by_time[change["device_id"], milliseconds(change["changed_at"])]
            results[row.device].append(row._replace(status=change["status"]))
    for device, episodes in fleet.truth.items():
        scorer.add_device(sums, episodes, results[device], now)
    return scorer.figures(sums, "FAULT")


def on_ovens(bench: Bench) -> bool:
    ovens(1).write(bench.folder)
    # A long dwell hides the chatter too, so what a deadband buys shows once a FAULT must come soon.
    goals = [f"at most {OVEN_GOAL} false FAULTs per device-day", "90% of FAULTs detected within 1m"]
    search = ["--truth", "truth.csv", "--rules", "--minimize", "missed FAULTs"]
    search += [word for goal in goals for word in ("--goal", goal)]
    found = bench.result("found", "sweep", "export.csv", *search)
    print(f"ovens, {' and '.join(goals)}: {found['recommendation']['headline']}")
    other = ovens(2)
    other.write(bench.folder / "other")
    dwell = found["rule_search"]["steps"][0]["pipeline"]["min_dwell"]
    plain = faults(bench, other, "--min-dwell", dwell)
    rule = faults(bench, other, "--pipeline", "found/pick.toml")
    for name, figures in ((f"a dwell of {dwell}", plain), ("the rule", rule)):
        false, missed = figures["false_per_device_day"], figures["miss_rate"]
        print(f"  on other ovens, {name}: {false:.2f} false a device-day, {missed:.1%} missed")
    has_deadband = "status_from" in (bench.folder / "found/pick.toml").read_text()
    before, after = (figures["false_per_device_day"] or 0 for figures in (plain, rule))
    return has_deadband and after <= OVEN_GOAL < before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--seeds", type=int, default=10, help="fresh seeds of factory")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.binary.resolve(), Path(scratch))
        met = [on_factory(bench, args.seeds), on_ovens(bench)]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
