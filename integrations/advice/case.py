"""One generated fleet on disk, with its true figures, and dwellbench's answers about it."""

import csv
import json
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import scorer
from fleet import iso, milliseconds
from generate import GENERATORS

DWELLS = [0, 5, 10, 20, 30, 45, 60, 90, 120, 180, 300, 600]
DEVICES_AND_DAYS = {"plant": (30, 5), "pumps": (16, 2), "conveyors": (24, 4)}
# The maintenance log has the real FAULTs of this length, on two devices in three.
LOGGED_FROM, LOG_ERROR = 120, 150


@dataclass
class Case:
    binary: Path
    folder: Path
    kind: str
    seed: int
    clear: bool

    def __post_init__(self) -> None:
        if not (self.folder / "known.json").exists():
            self.generate()
        self.known: dict[str, Any] = json.loads((self.folder / "known.json").read_text())

    def generate(self) -> None:
        fleet = GENERATORS[self.kind](self.seed, *DEVICES_AND_DAYS[self.kind], self.clear)
        fleet.write(self.folder)
        runs, rng = scorer.runs_by_device(fleet), random.Random(self.seed)
        flaps = [
            f"{row.device} {round(row.timestamp * 1000)} {row.status}"
            for device, own in runs.items()
            for row in own
            if scorer.status_at(fleet.truth[device], row.true_time) != row.status
        ]
        with (self.folder / "incidents.csv").open("w", newline="") as out:
            log = csv.writer(out)
            log.writerow(["device_id", "started_at", "ended_at", "status"])
            for device, life in [it for at, it in enumerate(fleet.truth.items()) if at % 3 < 2]:
                for (start, status), (stop, _) in zip(life, [*life[1:], (fleet.end, "")], strict=True):
                    if status == "FAULT" and stop - start >= LOGGED_FROM:
                        times = sorted(at + rng.uniform(-1, 1) * LOG_ERROR for at in (start, stop))
                        log.writerow([device, *map(iso, times), status])
        figures = {str(dwell): scorer.score(fleet, runs, dwell) for dwell in DWELLS}
        (self.folder / "known.json").write_text(json.dumps({"figures": figures, "flaps": flaps}))

    def truth(self, dwell: float, status: str = "FAULT") -> dict[str, float]:
        """Returns the true figures. Those that the fleet cannot give are left out."""
        figures = self.known["figures"][str(round(dwell))].get(status, {})
        return {name: value for name, value in figures.items() if value is not None}

    def run(self, *arguments: str) -> int:
        done = subprocess.run([self.binary, *arguments], cwd=self.folder, capture_output=True)
        if done.returncode not in (0, 1, 3):
            raise RuntimeError(f"{self.folder}: {' '.join(arguments)}: {done.stderr.decode()}")
        return done.returncode

    def sweep(self, *options: str) -> tuple[int, dict[str, Any], list[dict[str, str]]]:
        """Returns the exit status, result.json and the lines of estimates.csv."""
        dwells = ",".join(f"{dwell}s" for dwell in DWELLS)
        axes = ["--lookback", "6h", "--min-dwell", dwells]
        status = self.run("sweep", "export.csv", *axes, "--out", "out", *options)
        with (self.folder / "out" / "estimates.csv").open(newline="") as estimates:
            lines = list(csv.DictReader(estimates))
        return status, json.loads((self.folder / "out" / "result.json").read_text()), lines

    def label(self, *options: str) -> None:
        """Has `label` draw 200 runs, and answers them from the truth."""
        path, flaps = self.folder / "labels.csv", set(self.known["flaps"])
        path.unlink(missing_ok=True)
        self.run("label", "export.csv", "--out", path.name, "--count", "200", *options)
        with path.open(newline="") as drawn:
            lines = list(csv.DictReader(drawn))
        for line in lines:
            run = f"{line['device_id']} {milliseconds(line['started_at'])} {line['status']}"
            line["real"] = "no" if run in flaps else "yes"
        with path.open("w", newline="") as out:
            table = csv.DictWriter(out, list(lines[0]))
            table.writeheader()
            table.writerows(lines)
