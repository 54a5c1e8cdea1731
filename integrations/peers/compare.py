"""Times dwellbench beside the engines that a user would pick instead, on the rows of `bench`.

The contenders take turns, so that a machine that drifts slows them all. Exits with 1 if any of
them finds other changes than `dwellbench run`.
"""

import argparse
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from contenders import HERE, Bench, Figure, Sample

PEERS = ["duckdb", "polars", "clickhouse"]
RELEASE_BUILD = HERE.resolve().parents[1] / "target/release/dwellbench"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--peers", type=peers, default=PEERS, help=f"some of {','.join(PEERS)} [default: all]")
    add("--rounds", type=count, default=3, help="turns that each gets [default: 3]")
    size = parser.add_mutually_exclusive_group().add_argument
    size("--devices", type=count, help="the fleet's size [default: the scenario's]")
    size("--alone", action="store_true", help="also time the engine alone, by `cargo bench`")
    binary = os.environ.get("DWELLBENCH", RELEASE_BUILD)
    add("--dwellbench", type=Path, default=binary, help="[default: $DWELLBENCH, else the build]")
    return parser.parse_args()


def peers(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    if not set(names) <= set(PEERS):
        raise argparse.ArgumentTypeError(f"choose among {','.join(PEERS)}")
    return list(dict.fromkeys(names))


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def confirm(sample: Sample, reference: Sample) -> None:
    expected = Counter(reference.changes["run"])
    for command, changes in sample.changes.items():
        missing, extra = expected - Counter(changes), Counter(changes) - expected
        if missing or extra:
            sys.exit(
                f"{command} differs from run: it lacks {missing.total()} changes "
                f"{sorted(missing)[:3]} and adds {extra.total()} {sorted(extra)[:3]}"
            )


def print_medians(samples: dict[str, list[Sample]]) -> None:
    """A ratio is taken within each round, so it need not be the ratio of the medians."""
    ours = samples["dwellbench"]
    width = max(len(figure.value) for figure in Figure)
    print(" " * width + "".join(f"{name:>20}" for name in samples))
    for figure in filter(ours[0].figures.__contains__, Figure):
        line = figure.value.ljust(width)
        for theirs in samples.values():
            cell = f"{median(sample.figures[figure] for sample in theirs):.4g}"
            if theirs is not ours:
                rounds = zip(theirs, ours, strict=True)
                cell += (
                    f" ({median(a.figures[figure] / b.figures[figure] for a, b in rounds):.1f}x)"
                )
            line += cell.rjust(20)
        print(line)


def compare(arguments: argparse.Namespace, folder: Path) -> None:
    bench = Bench(arguments.dwellbench, arguments.devices, folder)
    samples: dict[str, list[Sample]] = {name: [] for name in ["dwellbench", *arguments.peers]}
    for turn in range(1, arguments.rounds + 1):
        for name, taken in samples.items():
            print(f"round {turn} of {arguments.rounds}: {name}", file=sys.stderr)
            taken.append(
                bench.dwellbench(arguments.alone) if name == "dwellbench" else bench.peer(name)
            )
            confirm(taken[-1], samples["dwellbench"][0])
    changes = len(samples["dwellbench"][0].changes["run"])
    print(f"{bench.rows:,} rows, and all found the same {changes:,} rows of changes.")
    print(f"Medians over the rounds ({arguments.rounds}); in brackets, the peer over dwellbench.\n")
    print_medians(samples)


if __name__ == "__main__":
    try:
        with TemporaryDirectory(prefix="dwellbench-peers-") as temporary:
            compare(parse_arguments(), Path(temporary))
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(3)
