"""`check` judges what the exported SQL answers on the real databases, for every rule."""

import csv
import json
import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from databases import ClickHouse, DuckDb, PostgreSql, postgresql_server

ROOT = Path(__file__).parents[2]
DWELLBENCH = os.environ.get("DWELLBENCH", ROOT / "target/release/dwellbench")
NOW, SINCE = "2026-03-05T00:00:00Z", "2026-03-04T14:00:00Z"
FIELDS = ["event_id", "device_id", "timestamp", "arrival", "kind", "status", "sensor", "value"]
HOSTILE = "A'); DROP TABLE X; -- \\ $$ {AS_OF:STRING} É"
# Each has its id, its timestamp and arrival in seconds, and its kind, status, sensor and value.
AWKWARD = [
    ("a", 0, 0, "", " on\u00a0", "t", "2.15"),
    ("b", 400, 400, " Telemetry", "FAULT", "t", "-0.25"),
    ("c", 400, 401, "", "ON", "u", "1e308"),
    ("d", 400, 402, "", "IDLE", "t", "0.049999999999999996"),
    ("a", 0, 600, "", "ON", "t", "2.15"),
    ("a", 700, 700, "", "FAULT", "t", "200"),
    ("late", 200, 900, "", "FAULT", "t", "203.06"),
    ("backwards", 1150, 100, "", HOSTILE, "t", "197.96"),
    ("future", 1500, 1199, "", "ON", "t", "1"),
    ("a", 1250, 1250, "", "ON", "t", "3.14159"),
    ("a", 1290, 1310, "", "IDLE", "t", ""),
    ("", 1800, 1800, "", "FAULT", "t", "210"),
    ("beat", 2000, 2000, "", "heartbeat", "t", "100"),
    ("alarm", 2100, 2100, "ALARM", "ON", "t", "100"),
    ("odd", 2200, 2200, "ping", "ON", "t", "100"),
    ("blank", 2300, 2300, "", "", "", "7"),
]
GROUPS = f"""
[pipeline]
lookback = "10m"
min_dwell_by_prefix = {{ "cnc-" = "10s" }}
rules = {{ status_dwell = {{ FAULT = "5s", {json.dumps(HOSTILE)} = "0s" }}, decimals = 0 }}

[pipeline.rules_by_prefix]
"oven-" = {{ status_from = "temperature:FAULT>202,RUNNING<198", decimals = "none" }}
"odd'" = {{ dedup_key = "timestamp" }}
"cnc-".status_dwell = {{ IDLE = "3m" }}
"cnc-".damping = {{ above = 1, window = "1h", dwell = "1m" }}
"""
RULES = {
    "a lookback": "--lookback 10m",
    "no lookback": "--lookback 0s",
    "a dwell by status": "--status-dwell fault=0s --status-dwell IDLE=10m",
    "damping": "--min-dwell 3s --damp-above 2 --damp-window 1h --damp-dwell 2m",
    "a deadband": "--status-from FAULT>203,RUNNING<198",
    "the key id+timestamp": "--dedup-key id+timestamp",
    "the key timestamp": "--dedup-key timestamp --lookback unlimited",
    "two decimals": "--decimals 2",
    "no rounding": "--decimals none",
    "all of them, by group": "--pipeline groups.toml",
}


def dwellbench(*arguments, status=0):
    done = subprocess.run([DWELLBENCH, *arguments], capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """A day of a plant that our simulator did not make, and a device that has every oddity."""
    folder = tmp_path_factory.mktemp("plant")
    generate = [sys.executable, ROOT / "integrations/advice/generate.py", "plant", "--out", folder]
    subprocess.run([*generate, "--devices", "6", "--days", "1", "--interval", "120"], check=True)
    with (folder / "export.csv").open(newline="") as export:
        return [{"kind": ""} | row for row in csv.DictReader(export)]


@pytest.fixture(scope="module")
def socket():
    with postgresql_server() as folder:
        yield folder


@pytest.fixture(params=["duckdb", "postgresql", "clickhouse"])
def dialect(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("groups.toml").write_text(GROUPS, encoding="utf-8")
    return request.param


@pytest.fixture
def database(dialect, request):
    if dialect == "postgresql":
        return PostgreSql(request.getfixturevalue("socket"))
    return DuckDb() if dialect == "duckdb" else ClickHouse()


def write(name, columns, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return Path(name).resolve()


def answers(database, dialect, since="1900-01-01"):
    """Saves the four tables, and returns the flags that hand them to `check`."""
    named = f"as_of = '{NOW}', since = '{since}'"
    asked = {"duckdb": f"'{NOW}', since := '{since}'", "postgresql": f"'{NOW}', '{since}'"}
    queries = {
        "changes": f"select * from dwellbench_changes({asked.get(dialect, named)})",
        "kept": 'select device_id, event_id, "timestamp" from dwellbench_kept',
        "current": "select * from dwellbench_current",
        "rollup": "select * from dwellbench_rollup",
    }
    for name, query in queries.items():
        database.save(query, Path(f"{name}.csv").resolve())
    return ["--now", NOW, *(word for name in queries for word in (f"--{name}", f"{name}.csv"))]


def test_every_rule_is_exact(database, dialect, plant):
    def time(seconds):
        return f"2026-03-04T00:{seconds // 60:02}:{seconds % 60:02}Z"

    odd = [
        dict(zip(FIELDS, (event, "odd'1", time(stamp), time(arrival), *rest), strict=True))
        for event, stamp, arrival, *rest in AWKWARD
    ]
    # `check` sorts a file by arrival, so it is given the arrival as that is raised.
    raised = [
        row | {"arrival": time(900)} if row["event_id"] == "backwards" else row for row in odd
    ]
    write("events.csv", FIELDS, raised + plant)
    export = ["export", "sql", "clean", "--dialect", dialect]
    database.run(dwellbench(*export))
    database.load("dwellbench_raw", write("sent.csv", FIELDS, odd + plant))
    dwellbench("check", "events.csv", "--strict", *answers(database, dialect))
    in_window = answers(database, dialect, SINCE)
    dwellbench("check", "events.csv", "--strict", "--window", "10h", *in_window)

    for name, flags in RULES.items():
        print(name)
        database.run(dwellbench(*export, "--update", *flags.split()))
        tables = answers(database, dialect)
        dwellbench("check", "events.csv", "--strict", *flags.split(), *tables)
        dwellbench("check", "events.csv", *flags.split(), *tables)
        # The rule makes a difference on these rows, so a script that ignored it would fail above.
        dwellbench("check", "events.csv", "--strict", *tables, status=1)


TABLES = {
    "duckdb": "text, ts bigint, got timestamptz, site text, body json)",
    "postgresql": "text, ts bigint, got timestamptz, site text, body jsonb)",
    "clickhouse": "String, ts Int64, got DateTime64(3, 'Europe/Berlin'), site String, body String)"
    " engine = Memory",
}
COLUMNS = [
    *("--column=device_id=Machine ID", "--column=timestamp=ts", "--column=arrival=got"),
    *("--column=status=body.state", "--column=value=body.data.temp,body.data.load"),
    "--where=site=north,east",
]


@pytest.mark.parametrize("ids", [["--column=event_id=body.id"], ["--dedup-key=timestamp"]])
def test_an_existing_table_is_read_as_its_export_is(database, dialect, plant, ids):
    records = [
        {
            "Machine ID": row["device_id"],
            "ts": round(datetime.fromisoformat(row["timestamp"]).timestamp() * 1000),
            "got": row["arrival"],
            "site": "south" if row["device_id"].endswith("1") else "north",
            "body": {
                "id": row["event_id"],
                "state": row["status"].lower(),
                "data": {"temp": float(row["value"]), "load": len(row["status"]) / 4},
            },
        }
        for row in plant
    ]
    Path("export.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    rows = [record | {"body": json.dumps(record["body"])} for record in records]
    database.run(f'create table readings ("Machine ID" {TABLES[dialect]}')
    database.load("readings", write("readings.csv", list(rows[0]), rows))

    options = [*COLUMNS, *ids, "--lookback=5s", "--status-dwell=FAULT=10s"]
    export = ["export", "sql", "export.jsonl", "--dialect", dialect, "--source", "readings"]
    dwellbench(*export, *options, "--out", "pipeline.sql")
    database.run(Path("pipeline.sql").read_text())
    tables = answers(database, dialect)
    if "--dedup-key=timestamp" in ids:
        # The ids of kept rows are made up, by each side in its own way.
        tables = [word for word in tables if "kept" not in word]
    dwellbench("check", "export.jsonl", *options, *tables)

    database.run(Path("pipeline.undo.sql").read_text())
    database.save("select count(*) from readings", Path("count.csv").resolve())
    assert Path("count.csv").read_text().split()[-1] == str(len(rows))
    # Every name is free again.
    database.run(Path("pipeline.sql").read_text())


def test_what_has_one_of_the_names_is_left_alone(database, dialect):
    database.run("create view dwellbench_kept as select 7 as mine")
    export = ["export", "sql", "clean", "--dialect", dialect]
    for flags in ([], ["--undo"]):
        with pytest.raises(RuntimeError):
            database.run(dwellbench(*export, *flags))
    database.save("select mine from dwellbench_kept", Path("mine.csv").resolve())
    assert Path("mine.csv").read_text().split()[-1] == "7"


def test_duckdb_takes_a_time_with_a_zone_as_that_instant():
    database, columns = DuckDb(), "event_id, device_id, timestamp, arrival, status"
    database.run(dwellbench("export", "sql", "clean", "--dialect", "duckdb"))
    for minute, status in [("00", "RUN"), ("30", "FAULT")]:
        time = f"'2026-01-01 08:{minute}:00'"
        values = f"'{minute}', 'm', {time}, {time}, '{status}'"
        database.run(f"insert into dwellbench_raw ({columns}) values ({values})")
    for minute, rows in [(31, 1), (33, 2)]:
        zoned = f"'2026-01-01T09:{minute}:00+01:00'"
        for as_of in [zoned, f"timestamptz {zoned}", f"'2026-01-01 08:{minute}:00'"]:
            counted = f"select count(*) = {rows} as holds from dwellbench_changes({as_of})"
            database.run(f"select error('{minute}') from ({counted}) where not holds")
