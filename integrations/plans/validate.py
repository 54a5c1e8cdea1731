"""Plans from a twentieth of a fleet, runs the whole fleet, and compares the two.

python validate.py DWELLBENCH SCENARIO [FLAGS FOR THE TARGET]

The storm and the dashboard are run in real time. The memory for the retention is measured in a
further run, which sends that much fleet time as fast as it goes. It exits with 1 if a figure
misses its bound.
"""

import json
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

# Each planned figure, and the least and the most that it may be of the real one.
BOUNDS = {"retained_memory_bytes": (0.8, 1.2), "drain_s": (0.8, 1.2), "tile_p99_s": (0.5, 2.0)}
# The storm lasts as long as rows come this much faster than usual.
SURGE = 1.15

Result = dict[str, Any]


def result(folder: Path, command: str, scenario: Path, *flags: str) -> Result:
    arguments = [sys.argv[1], command, str(scenario), *flags, *sys.argv[3:], "--out", str(folder)]
    # A search that had no time to confirm its rate still gives a plan.
    if subprocess.run(arguments, check=False).returncode not in (0, 3):
        sys.exit(f"{command} failed")
    return dict(json.loads((folder / "result.json").read_text()))


def seconds(duration: str) -> float:
    units = {"h": 3600, "m": 60, "s": 1}
    return float(sum(int(n) * units[unit] for n, unit in re.findall(r"(\d+)([hms])", duration)))


def drain_s(run: Result, steady_per_s: float) -> float:
    storm = run["scenario"]["noise"]["storms"]
    series = run["series"]
    last = max(at for at, it in enumerate(series) if it["events_per_s"] > SURGE * steady_per_s)
    before, end = series[last - 1], series[last]
    # The storm ends within that point, as far into it as its surge is of the one before.
    surges = [it["events_per_s"] - steady_per_s for it in (before, end)]
    end_s = before["until_s"] + (end["until_s"] - before["until_s"]) * surges[1] / max(surges)
    return float(end_s) - seconds(storm["at"]) - seconds(storm["lasts"])


def slowest_tile_s(run: Result) -> float:
    times = [tile["latency_us"] for tile in run["dashboard"]["tiles"]]
    return float(max(it["p99"] or it["max"] for it in times)) / 1e6


def main() -> None:
    scenario = Path(sys.argv[2])
    devices = tomllib.loads(scenario.read_text())["fleet"]["devices"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fleet = ["--devices", str(devices // 20), "--plan-devices", str(devices)]
        plan = result(folder, "capacity", scenario, *fleet, "--time", "90s", "--p99", "300ms")[
            "plan"
        ]
        planned = {estimate["name"]: estimate["value"] for estimate in plan["estimates"]}
        run = result(folder, "run", scenario, "--speed", "1")
        real = {"drain_s": drain_s(run, planned["steady_per_s"])}
        if "tile_p99_s" in planned:
            real["tile_p99_s"] = slowest_tile_s(run)
        if "retained_memory_bytes" in planned:
            unwatched = folder / "unwatched.toml"
            unwatched.write_text(re.sub(r"\[dashboard\][^\[]*", "", scenario.read_text()))
            run = result(folder, "run", unwatched, "--duration", plan["question"]["retention"])
            real["retained_memory_bytes"] = run["resources"]["target"]["peak_resident_bytes"]

    missed = False
    for figure, value in real.items():
        ratio, (least, most) = planned[figure] / value, BOUNDS[figure]
        missed |= not least <= ratio <= most
        print(f"{figure}: planned {planned[figure]:.4g}, real {value:.4g}, ratio {ratio:.2f}")
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
