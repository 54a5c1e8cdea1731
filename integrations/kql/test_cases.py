"""The exported script gives the answers of the worked cases, and a broken one does not."""

import csv
import os
import subprocess
import sys
import tomllib
from collections import Counter
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from interpreter import Deployment, Row, at

Case = dict[str, Any]

ROOT = Path(__file__).parents[2]
DWELLBENCH = os.environ.get("DWELLBENCH", ROOT / "target/release/dwellbench")
CASES = {
    case["name"]: case
    for case in tomllib.loads((ROOT / "harness/tests/cases.toml").read_text("utf-8"))["case"]
}
# The answers that depend on what Kusto leaves open or no interpreter has.
INEXPRESSIBLE = {
    "of two rows at one instant the later delivery is later": {"current"},
    "the lookback is inclusive and a dropped copy does not extend it": {"counts", "rollup"},
}
COLUMNS = {
    "changes": ["device_id", "changed_at", "previous_status", "status"],
    "transitions": ["device_id", "transitions"],
    "current": ["device_id", "timestamp", "status"],
    "rollup": ["device_id", "sensor", "bin", "count", "mean", "min", "max"],
}


@cache
def exported(*flags: str) -> str:
    command = [DWELLBENCH, "export", "kql", "factory", *flags]
    return subprocess.check_output(command, encoding="utf-8")


def deploy(script: str, lines: list[str]) -> Deployment:
    def time(text: str) -> datetime | None:
        return at(float(text)).replace(tzinfo=None) if text else None

    rows = [
        (event, device, time(stamp), time(arrival), *labels, float(value) if value else None)
        for event, device, stamp, arrival, *labels, value in csv.reader(lines)
    ]
    return Deployment(script, rows)


def clock(seconds: float) -> str:
    return f"todatetime('{at(seconds).isoformat()}')"


def lines(answer: str, rows: list[Row]) -> list[str]:
    """Writes rows as the cases do."""

    def cell(value: object) -> str:
        if isinstance(value, datetime):
            value = (value - at(0)).total_seconds()
        return f"{value:.9g}" if isinstance(value, float) else str(value)

    return sorted(",".join(cell(row[column]) for column in COLUMNS[answer]) for row in rows)


def counts(deployment: Deployment) -> dict[str, int]:
    fates = Counter(row["fate"] for row in deployment.table("Quarantine"))
    fates["ignored"] = sum(row["fate"] == "ignored" for row in deployment.table("Routed"))
    fates["alarms"] = len(deployment.table("Alarms"))
    fates["kept"] = len(deployment.table("Kept"))
    fates["duplicates"] = len(deployment.table("Telemetry")) - fates["kept"]
    return dict(+fates)


def differences(script: str, case: Case) -> dict[str, object]:
    """What the script answers, where the case states otherwise."""
    deployment = deploy(script, case["rows"])
    spans: dict[str, str] = {key: f"{case[key]}s" for key in ("window", "min_dwell") if key in case}
    asked = {"as_of": clock(case["now"]), **spans}
    rows = {
        "changes": deployment.call("Changes", **asked),
        "transitions": deployment.call("Flapping", threshold="0", **asked),
        "current": deployment.table("Current"),
        "rollup": deployment.table("Rollup"),
    }
    found: dict[str, object] = {key: lines(key, rows[key]) for key in rows}
    found["counts"] = counts(deployment)
    stated = (found.keys() & case.keys()) - INEXPRESSIBLE.get(case["name"], set())
    assert stated, "the case states nothing that can be checked"
    expected = {key: sorted(case[key]) if key in rows else case[key] for key in stated}
    return {key: found[key] for key in stated if found[key] != expected[key]}


@pytest.mark.parametrize("name", CASES)
def test_the_script_answers_a_worked_case(name: str) -> None:
    assert differences(exported(), CASES[name]) == {}


def test_a_dwell_comes_from_the_query_else_the_group_else_the_default() -> None:
    rows = [
        f"{second},{device},{second},{second},,{status},,"
        for device in ("pump-1", "PUMP-1")
        for second, status in ((0, "OK"), (300, "FAULT"), (330, "OK"))
    ]
    deployment = deploy(exported("--group-dwell", "pump=30s"), rows)

    def faulty(**arguments: str) -> set[str]:
        changes = deployment.call("Changes", as_of=clock(1000), **arguments)
        return {row["device_id"] for row in changes if row["status"] == "FAULT"}

    assert faulty() == {"pump-1"}
    assert faulty(min_dwell="31s") == set()
    assert faulty(min_dwell="0s") == {"pump-1", "PUMP-1"}
    assert faulty(min_dwell="0s", devices="pack_array('PUMP-1')") == {"PUMP-1"}


def test_check_passes_the_script_with_every_further_rule(tmp_path: Path) -> None:
    generate = [sys.executable, ROOT / "integrations/advice/generate.py", "plant"]
    subprocess.run([*generate, "--devices", "3", "--days", "1", "--out", tmp_path], check=True)
    with (tmp_path / "export.csv").open(newline="") as export:
        sent = list(csv.DictReader(export))

    def row(line: dict[str, str]) -> tuple[object, ...]:
        times = [datetime.fromisoformat(line[key][:-1]) for key in ("timestamp", "arrival")]
        labels = ("", line["status"], line["sensor"])
        return (line["event_id"], line["device_id"], *times, *labels, float(line["value"]))

    rules, now = ["--pipeline", str(Path(__file__).with_name("rules.toml"))], "2026-03-05T00:00:00Z"
    deployment = Deployment(exported(*rules), [row(line) for line in sent])
    found = {
        "changes": deployment.call("Changes", as_of=f"todatetime('{now}')"),
        "rollup": deployment.table("Rollup"),
    }
    check = [DWELLBENCH, "check", "export.csv", "--now", now]
    for name, rows in found.items():
        with (tmp_path / name).open("w", newline="") as table:
            writer = csv.DictWriter(table, COLUMNS[name])
            writer.writeheader()
            writer.writerows(rows)
        check += [f"--{name}", name]
    assert subprocess.run([*check, *rules], cwd=tmp_path).returncode == 0
    assert subprocess.run(check, cwd=tmp_path).returncode == 1


@pytest.mark.parametrize(
    ("sound", "broken", "case"),
    [
        ("| sort by device_id asc, timestamp asc,", "// ", "a late row splits"),
        ("timestamp asc", "timestamp desc", "repeats collapse"),
        ("arrival asc, event_id", "event_id", "of two rows at one instant"),
        (">= coalesce(min_dwell", "> coalesce(min_dwell", "silence confirms"),
        ("| where status != previous_status", "", "a removed flap"),
        ("| where begins", "", "repeats do not restart"),
        ("| where isnotempty(status)", "", "a row without a status"),
        ("timestamp > coalesce", "timestamp >= coalesce", "a window's edge"),
        ("runs - 1", "runs", "a device that only flaps"),
        ("> future_limit", ">= future_limit", "one fast clock"),
        ("== 'alarms'", "== 'alarm'", "every row has one fate"),
        ("by device_id, event_id", "by event_id, device_id, arrival", "a resend with a new"),
        ("whole >= 0.5", "whole > 0.5", "rollups round first"),
    ],
)
def test_a_worked_case_catches_a_broken_script(sound: str, broken: str, case: str) -> None:
    (name,) = (name for name in CASES if name.startswith(case))
    assert sound in exported()
    assert differences(exported().replace(sound, broken), CASES[name])
