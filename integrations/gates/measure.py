"""Measures how often the gate is right, on a build with faults planted by planted.patch.

A plant is switched on by the binary's name, so one build serves as baseline and candidate.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "target" / "gates"
BUILT = WORK / "target" / "release" / "dwellbench"

TIMED = ["--", "bench", "--devices", "1000", "--duration", "1h"]
COUNTED = ["--instructions", "--", "bench", "--devices", "200", "--duration", "2h"]
RATE = "throughput.events_per_s"
DEDUP = "layers.dedup.instructions"
# The candidate's name, the arguments, and the figure that the plant moves. The numbers in the
# names take about 20% off the rate, and add 3% to the instructions of dedup.
TRIALS = {
    "same": ("dwellbench", TIMED, RATE),
    "slower": ("dwellbench-stall-28", TIMED, RATE),
    "same-instructions": ("dwellbench", COUNTED, DEDUP),
    "more-instructions": ("dwellbench-steps-2000", COUNTED, DEDUP),
}


def build() -> None:
    """Builds a patched copy of what git has staged, apart from the real build."""
    source = WORK / "source"
    shutil.rmtree(source, ignore_errors=True)
    subprocess.run(["git", "checkout-index", "--all", f"--prefix={source}/"], cwd=ROOT, check=True)
    patch = Path(__file__).resolve().with_name("planted.patch")
    subprocess.run(["patch", "-p1", "--input", patch], cwd=source, check=True)
    environment = os.environ | {"CARGO_TARGET_DIR": str(WORK / "target")}
    cargo = ["cargo", "build", "--release", "--locked"]
    subprocess.run(cargo, cwd=source, env=environment, check=True)


def measure(trial: str, gates: int) -> None:
    """Runs so many gates, and prints each and their tally."""
    name, arguments, figure = TRIALS[trial]
    candidate = shutil.copy(BUILT, WORK / name)
    verdicts: Counter[str] = Counter()
    changes = []
    for _ in range(gates):
        command = [str(BUILT), "compare", str(BUILT), str(candidate), "--format", "json"]
        done = subprocess.run(command + arguments, capture_output=True, text=True, check=False)
        if not done.stdout:
            raise SystemExit(done.stderr)
        case = json.loads(done.stdout)["scenarios"][0]
        moved = {it["figure"]: it["change"] for it in case["checks"] if it["change"] is not None}
        unmet = [it["figure"] for it in case["checks"] if it["verdict"] not in ("pass", "advisory")]
        verdicts[case["verdict"]] += 1
        changes.append(moved[figure])
        print(f"{case['verdict']:12} {changes[-1]:+.2%}  {case['basis']}", *unmet, flush=True)
    low, middle, high = min(changes), statistics.median(changes), max(changes)
    print(f"{dict(verdicts)}; {figure}: median {middle:+.2%}, from {low:+.2%} to {high:+.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["build", *TRIALS])
    parser.add_argument("gates", type=int, nargs="?", default=10)
    arguments = parser.parse_args()
    if arguments.step == "build":
        build()
    else:
        measure(arguments.step, arguments.gates)


if __name__ == "__main__":
    main()
