"""One generated fleet on disk, with its true figures, and dwellbench's answers about it."""

import csv
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import evidence
import scorer
from generate import GENERATORS

DWELLS = [0, 5, 10, 20, 30, 45, 60, 90, 120, 180, 300, 600]
DEVICES_AND_DAYS = {"plant": (30, 5), "pumps": (16, 2), "conveyors": (24, 4)}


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
        evidence.write_flaps(fleet, self.folder)
        evidence.write_log(fleet, self.folder, self.seed)
        runs = scorer.runs_by_device(fleet)
        figures = {str(dwell): scorer.score(fleet, runs, dwell) for dwell in DWELLS}
        (self.folder / "known.json").write_text(json.dumps(figures))

    def truth(self, dwell: float, status: str = "FAULT") -> dict[str, float]:
        """Returns the true figures. Those that the fleet cannot give are left out."""
        figures = self.known[str(round(dwell))].get(status, {})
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
        path = self.folder / "labels.csv"
        path.unlink(missing_ok=True)
        self.run("label", "export.csv", "--out", path.name, "--count", "200", *options)
        evidence.answer(path)
