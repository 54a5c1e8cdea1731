"""Writes one fleet that dwellbench's simulator did not make, with its truth and a log."""

import argparse
from collections.abc import Callable
from pathlib import Path

import conveyors
import evidence
import plant
import pumps
from fleet import Fleet

GENERATORS: dict[str, Callable[[int, int, float, bool], Fleet]] = {
    "plant": plant.generate,
    "pumps": pumps.generate,
    "conveyors": conveyors.generate,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=GENERATORS)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--devices", type=int, default=30)
    parser.add_argument("--days", type=float, default=3)
    parser.add_argument("--clear", action="store_true", help="flaps and real episodes lie apart")
    parser.add_argument("--interval", type=float, help="of the plant's readings [default: 600]")
    args = parser.parse_args()
    if args.interval is None:
        fleet = GENERATORS[args.kind](args.seed, args.devices, args.days, args.clear)
    elif args.kind == "plant":
        fleet = plant.generate(args.seed, args.devices, args.days, args.clear, args.interval)
    else:
        parser.error("--interval is for the plant")
    fleet.write(args.out)
    evidence.write_flaps(fleet, args.out)
    evidence.write_log(fleet, args.out, args.seed)


if __name__ == "__main__":
    main()
