"""Runs dwellbench and the peers, each in a process of its own, and reads their figures."""

import csv
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Enum
from pathlib import Path

from job import Change

HERE = Path(__file__).parent


class Figure(Enum):
    """What is compared. Less is better."""

    ALONE = "engine alone, against shaping from memory (s)"
    ENGINE = "engine during run, against shaping from memory (s)"
    RUN = "run, against shaping from memory (s)"
    SHAPE = "shape on the CSV, against loading and shaping (s)"
    AGAIN = "changes with another dwell (s)"
    AGAIN_FROM_RUNS = "the same, if the peer stores its runs (s)"
    MEMORY = "peak memory on the CSV (MB)"


@dataclass(frozen=True)
class Sample:
    """One contender's round."""

    figures: dict[Figure, float]
    # By the command that found them.
    changes: dict[str, list[Change]]


@dataclass(frozen=True)
class Finished:
    output: bytes
    wall_s: float
    peak_mb: float


def execute(*command: str | Path) -> Finished:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command, output)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Finished(output, time.perf_counter() - start, peak_bytes / 1e6)


def rate_of_engine_alone() -> float:
    """Rows per second on two shards, from batches in memory."""
    workspace = ["--manifest-path", str(HERE / "../../Cargo.toml"), "--workspace"]
    said = execute("cargo", "bench", "--quiet", *workspace, "--bench", "shaping", "--", "bench")
    return float(re.findall(rb"2 shards: ([\d.]+) M rows/s", said.output)[0]) * 1e6


def micros(text: str) -> int:
    since_1970 = datetime.fromisoformat(text) - datetime.fromtimestamp(0, UTC)
    return since_1970 // timedelta(microseconds=1)


class Bench:
    """The rows of the scenario `bench`, in a folder that also takes the results."""

    def __init__(self, dwellbench: Path, devices: int | None, folder: Path) -> None:
        self._dwellbench = dwellbench
        self._scenario = ["bench"] if devices is None else ["bench", f"--devices={devices}"]
        self._folder = folder
        self._events = folder / "events.csv"
        execute(dwellbench, "generate", *self._scenario, "--out", self._events)
        # This run warms up, and tells when the scenario ends.
        execute(dwellbench, "run", *self._scenario, "--out", folder / "run")
        result = json.loads((folder / "run/result.json").read_bytes())
        self._now: str = result["now"]
        self.rows: int = result["counts"]["rows"]

    def dwellbench(self, alone: bool) -> Sample:
        run, shape = self._folder / "run", self._folder / "shape"
        execute(self._dwellbench, "run", *self._scenario, "--out", run)
        shaped = execute(
            self._dwellbench, "shape", self._events, "--now", self._now, "--out", shape
        )
        result = json.loads((run / "result.json").read_bytes())
        again_us = next(
            query["latency_us"]["p50"]
            for query in result["queries"]
            if query["name"] == "changes" and query["min_dwell"] != result["setup"]["min_dwell"]
        )
        figures = {
            # The shards work side by side, so the engine takes as long as the busiest.
            Figure.ENGINE: max(shard["busy_s"] for shard in result["resources"]["shards"]),
            Figure.RUN: result["throughput"]["wall_s"],
            Figure.SHAPE: shaped.wall_s,
            Figure.AGAIN: again_us / 1e6,
            Figure.AGAIN_FROM_RUNS: again_us / 1e6,
            Figure.MEMORY: shaped.peak_mb,
        }
        if alone:
            figures[Figure.ALONE] = self.rows / rate_of_engine_alone()
        return Sample(figures, {"run": read_changes(run), "shape": read_changes(shape)})

    def peer(self, name: str) -> Sample:
        now = str(micros(self._now))
        finished = execute(sys.executable, HERE / "time_peer.py", name, self._events, now)
        result = json.loads(finished.output)
        seconds = result["seconds"]
        figures = {
            Figure.ALONE: seconds["shape"],
            Figure.ENGINE: seconds["shape"],
            Figure.RUN: seconds["shape"],
            Figure.SHAPE: seconds["load"] + seconds["shape"],
            Figure.AGAIN: seconds["again"],
            Figure.AGAIN_FROM_RUNS: seconds["again_from_runs"],
            Figure.MEMORY: finished.peak_mb,
        }
        return Sample(figures, {name: [tuple(change) for change in result["changes"]]})


def read_changes(folder: Path) -> list[Change]:
    with (folder / "changes.csv").open(encoding="utf-8", newline="") as file:
        return [
            (row["device_id"], micros(row["changed_at"]), row["previous_status"], row["status"])
            for row in csv.DictReader(file)
        ]
