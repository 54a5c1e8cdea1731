"""Measures whether the advice of `dwellbench sweep FILE` holds, on fleets with a known truth.

It exits with 1 if a target is missed. The same seeds always give the same figures.
"""

import argparse
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from case import DWELLS, Case
from evidence import LOGGED_FROM
from generate import GENERATORS

# Each pair limits false FAULTs per device-day, and the share of FAULTs missed.
GOALS = [(1, 0.35), (0.5, 0.2), (2, 0.1), (0.25, 0.5)]
# The bounds of this many false FAULTs per device-day, or more, must be narrow.
MANY_FALSE = 0.25
BOUNDED = {"false_per_device_day": "false", "miss_rate": "miss"}
# Each target has the name of a figure, and its least and greatest value.
TARGETS = [
    ("no evidence: recommendations that break a goal", 0, 0.05),
    ("no evidence: clear fleets with a recommendation", 0.9, 1),
    ("labels: bounds that hold the truth", 0.9, 1),
    ("labels: median of upper bound over truth", 0, 1.5),
    ("truth: figures within 2%", 1, 1),
]

Samples = defaultdict[str, list[float]]


def seconds(span: str) -> float:
    units = {"h": 3600, "m": 60, "s": 1}
    return sum(float(count) * units[unit] for count, unit in re.findall(r"([\d.]+)([hms])", span))


def ask(case: Case, goals: tuple[float, float], *options: str) -> tuple[bool | None, Any, Any]:
    """Returns whether the recommendation breaks a goal, or None if there is none, and the files."""
    false, missed = goals
    status, result, lines = case.sweep(
        *options,
        *["--goal", f"at most {false} false FAULTs per device-day"],
        *["--goal", f"at most {missed:.0%} of FAULTs missed"],
    )
    if status != 0:
        return None, result, lines
    truth = case.truth(seconds(result["recommendation"]["pick"]["min_dwell"]))
    return truth["false_per_device_day"] > false or truth["miss_rate"] > missed, result, lines


def note_answer(samples: Samples, basis: str, breaks: bool | None) -> None:
    samples[f"{basis}: sweeps with a recommendation"].append(breaks is not None)
    if breaks is not None:
        samples[f"{basis}: recommendations that break a goal"].append(breaks)


def note_bounds(samples: Samples, basis: str, case: Case, lines: list[dict[str, str]]) -> None:
    """Only the bounds of FAULT count, since those of the other statuses are easy to get right."""
    for line in (line for line in lines if line["status"] == "FAULT"):
        truth = case.truth(float(line["min_dwell_s"]))
        for figure, prefix in BOUNDED.items():
            low, high = float(line[f"{prefix}_low"]), float(line[f"{prefix}_high"])
            # The two programs count device-time from slightly different moments.
            holds = low * 0.998 <= truth[figure] <= high * 1.002
            samples[f"{basis}: bounds that hold the truth"].append(holds)
            samples[f"{basis}: bounds that hold the truth, {prefix} only"].append(holds)
        if truth["false_per_device_day"] >= MANY_FALSE:
            ratio = float(line["false_high"]) / truth["false_per_device_day"]
            samples[f"{basis}: median of upper bound over truth"].append(ratio)
            if truth["false_per_device_day"] <= 1:
                samples[f"{basis}: median of upper bound over truth, up to 1 a day"].append(ratio)


def without_evidence(samples: Samples, case: Case) -> None:
    for goals in (GOALS[0], GOALS[1 + case.seed % 3]):
        breaks, _, lines = ask(case, goals)
        note_answer(samples, "no evidence", breaks)
        if case.clear and goals == GOALS[0]:
            samples["no evidence: clear fleets with a recommendation"].append(breaks is not None)
    note_bounds(samples, "no evidence", case, lines)


def with_labels(samples: Samples, case: Case) -> None:
    case.label(*(["--status", "FAULT"] if case.seed % 2 else []))
    breaks, _, lines = ask(case, GOALS[0], "--labels", "labels.csv")
    note_answer(samples, "labels", breaks)
    note_bounds(samples, "labels", case, lines)


def with_incidents(samples: Samples, case: Case) -> None:
    log = ["--incidents", "incidents.csv", "--complete-above", f"{LOGGED_FROM}s"]
    breaks, _, lines = ask(case, GOALS[0], *log, "--tolerance", "10m")
    note_answer(samples, "incidents", breaks)
    note_bounds(samples, "incidents", case, lines)


def with_truth(samples: Samples, case: Case) -> None:
    breaks, result, _ = ask(case, GOALS[0], "--truth", "truth.csv")
    note_answer(samples, "truth", breaks)
    for dwell, cell in zip(DWELLS, result["grids"][0]["cells"], strict=True):
        for status, found in cell["fidelity"]["by_status"].items():
            for figure, value in case.truth(dwell, status).items():
                # A signed error may lie near zero, where 2% of it is less than a clock can tell.
                least = 2e-5 if figure == "time_in_status_error" else 0
                is_near = abs(found.get(figure, 0) - value) <= max(0.02 * abs(value), least)
                samples["truth: figures within 2%"].append(is_near)
                samples[f"truth: figures within 2%, {figure}"].append(is_near)


PARTS = {
    "none": without_evidence,
    "labels": with_labels,
    "incidents": with_incidents,
    "truth": with_truth,
}


def summary(name: str, values: list[float]) -> float:
    return statistics.median(values) if "median" in name else statistics.fmean(values)


def report(by_kind: dict[str, Samples]) -> bool:
    """Prints each figure by kind of fleet, and returns whether every target is met."""
    pooled: Samples = defaultdict(list)
    for samples in by_kind.values():
        for name, values in samples.items():
            pooled[name] += values
    print(f"{'':58}" + "".join(f"{kind:>17}" for kind in [*by_kind, "all"]))
    for name in sorted(pooled):
        columns = [samples[name] for samples in [*by_kind.values(), pooled]]
        cells = [f"{summary(name, own):.3f} of {len(own)}" if own else "-" for own in columns]
        print(f"{name:58}" + "".join(f"{cell:>17}" for cell in cells))
    missed = [
        name
        for name, least, most in TARGETS
        if pooled[name] and not least <= summary(name, pooled[name]) <= most
    ]
    print("".join(f"MISSED: {name}\n" for name in missed), end="")
    return not missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--first-seed", type=int, default=1001)
    parser.add_argument("--seeds", type=int, default=36, help="for each kind of fleet")
    parser.add_argument("--kinds", nargs="+", choices=GENERATORS, default=list(GENERATORS))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--keep", type=Path, help="a folder in which the fleets stay for next time")
    args = parser.parse_args()
    by_kind: dict[str, Samples] = {kind: defaultdict(list) for kind in args.kinds}
    with tempfile.TemporaryDirectory() as scratch:
        for kind, samples in by_kind.items():
            for seed in range(args.first_seed, args.first_seed + args.seeds):
                folder = (args.keep or Path(scratch)) / f"{kind}-{seed}"
                case = Case(args.binary.resolve(), folder, kind, seed, clear=seed % 4 == 0)
                for part in args.parts:
                    PARTS[part](samples, case)
    sys.exit(0 if report(by_kind) else 1)


if __name__ == "__main__":
    main()
