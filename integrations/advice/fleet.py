"""What a generator makes: the rows of an export, and what really happened."""

import csv
import math
import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

DAY = 86_400
# This is a Wednesday, so that a weekend falls within five days.
START = datetime(2026, 3, 4)


class Row(NamedTuple):
    """Times are seconds from the start. The export leaves out `true_time`."""

    arrival: float
    event_id: str
    device: str
    timestamp: float
    true_time: float
    status: str
    value: float


Episode = tuple[float, str]


@dataclass
class Fleet:
    end: float
    has_ids_and_arrivals: bool = True
    rows: list[Row] = field(default_factory=list)
    truth: dict[str, list[Episode]] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        """Writes export.csv in order of arrival, and truth.csv."""
        folder.mkdir(parents=True, exist_ok=True)
        self.rows.sort()
        with (folder / "export.csv").open("w") as out:
            if self.has_ids_and_arrivals:
                out.write("event_id,device_id,timestamp,arrival,status,sensor,value\n")
                out.writelines(
                    f"{r.event_id},{r.device},{iso(r.timestamp)},{iso(r.arrival)},{r.status},"
                    f"temperature,{r.value:.1f}\n"
                    for r in self.rows
                )
            else:
                out.write("device_id,timestamp,status\n")
                out.writelines(f"{r.device},{iso(r.timestamp)},{r.status}\n" for r in self.rows)
        with (folder / "truth.csv").open("w", newline="") as out:
            table = csv.writer(out, lineterminator="\n")
            table.writerow(["device_id", "started_at", "status"])
            for device, episodes in self.truth.items():
                table.writerows([device, iso(start), status] for start, status in episodes)


def iso(seconds: float) -> str:
    time = START + timedelta(milliseconds=round(seconds * 1000))
    return time.isoformat(timespec="milliseconds") + "Z"


def milliseconds(text: str) -> int:
    """Returns how long after the start a time in a file is."""
    time = datetime.fromisoformat(text).replace(tzinfo=None)
    return round((time - START).total_seconds() * 1000)


def log_normal(rng: random.Random, median: float, sigma: float) -> float:
    return median * math.exp(rng.gauss(0, sigma))
