"""`--target kusto://` against the stand-in."""

import json
import os
import re
import ssl
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest

from replies import error, frames, table, truncated
from stand_in import Database, serving
from tables import Table

FLEET = ["factory", "--devices", "12", "--duration", "2h"]
PARSER = Path(__file__).resolve().parents[1] / "kql" / "requests.js"
CHECKED = dict.fromkeys(["current", "rollup", "changes", "transitions"], "pass")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["DWELLBENCH_KUSTO_TOKEN", "DWELLBENCH_KUSTO_TOKEN_COMMAND"]:
        monkeypatch.delenv(name, raising=False)


def run(database, options="", flags=(), tls=None, status=0, timeout="10s"):
    """Gives all that was said and stored, and the verdicts of the layers that were checked."""
    with serving(database, tls) as port:
        target = f"kusto{'' if tls else '+http'}://127.0.0.1:{port}/Plant floor?{options}"
        command = [
            os.environ["DWELLBENCH"],
            "run",
            *FLEET,
            f"--timeout={timeout}",
            "--target",
            target,
            "--out",
            "out",
            *flags,
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=180)
    assert done.returncode == status, done.stdout + done.stderr
    result = Path("out/result.json").read_text()
    layers = {it["name"]: it["verdict"] for it in json.loads(result)["layers"]}
    checked = {name: verdict for name, verdict in layers.items() if verdict != "inconclusive"}
    return done.stdout + done.stderr + result, checked


@pytest.mark.parametrize("ingest", ["streaming", "inline"])
def test_a_run_deploys_checks_and_drops_only_its_own(ingest):
    database = Database(tables={"Raw": Table({"a": "long"})}, functions={"Kept"}, most_rows=10)
    said, checked = run(database, f"ingest={ingest}")
    assert checked == CHECKED
    assert "the lookback is not checked" in said
    assert [*database.tables, *database.functions] == ["Raw", "Kept"]
    assert ("streamingingestion" in "".join(database.heard)) == (ingest == "streaming")
    subprocess.run(["node", PARSER], input=json.dumps(database.heard).encode(), check=True)


def test_wrong_answers_fail():
    assert run(Database(flags=["--min-dwell", "10s"]), status=1)[1]["changes"] == "fail"


def test_throttling_a_size_limit_and_passing_errors_change_no_answer():
    mishaps = {
        "/ingest/": [(429, "")] * 3 + [(503, "<html>"), error(400, "busy", permanent=False)],
        "Changes(as_of = datetime(2": [(200, json.dumps(frames({"a": "long"}, [[1]])[1])[:-30])],
    }
    assert run(Database(most_bytes=200_000, mishaps=mishaps))[1] == CHECKED
    assert not any(mishaps.values())


FAILURE = error(400, "E_WHY")
DEVICES = {"device_id": "string"}


@pytest.mark.parametrize(
    ("request_with", "reply"),
    [
        ("/ingest/", FAILURE),
        ("ThrowOnErrors", table({"Result": "string", "Reason": "string"}, [["Failed", "E_WHY"]])),
        ("Rollup | where", frames(DEVICES, [], errors=[FAILURE[1]])),
        ("Rollup | where", frames(DEVICES, [["a"], {"OneApiErrors": [FAILURE[1]]}])),
    ],
)
def test_a_permanent_failure_is_shown_and_not_retried(request_with, reply):
    database = Database(mishaps={request_with: [reply]})
    said, checked = run(database, status=3)
    assert ("E_WHY" in said, checked, database.tables, database.functions) == (True, {}, {}, set())


def test_a_query_over_a_limit_is_not_asked_again():
    """A second attempt would get the right answer, and the run would pass."""
    database = Database(mishaps={"Rollup | where": [truncated(DEVICES, [["a"]])]})
    assert "exceeded the allowed limits" in run(database, status=3)[0]


def test_kusto_lets_a_query_run_as_long_as_the_run_waits():
    assert run(Database(query_time=timedelta(minutes=9)), timeout="10m")[1] == CHECKED


def test_deploying_without_the_role_names_it():
    assert "Database Admin" in run(Database(roles={"User", "Ingestor"}), status=3)[0]


def users_database(**settings):
    """Its messages have `Temperature` for `value`, and the caller is no Admin."""
    columns = dict.fromkeys(["event_id", "device_id", "kind", "status", "sensor"], "string")
    columns |= {"timestamp": "datetime", "arrival": "datetime", "value": "real"}
    paths = {name: f"$.{name}" for name in columns} | {"value": "$.Temperature"}
    mapping = [{"Column": name, "Properties": {"Path": path}} for name, path in paths.items()]
    raw = Table(columns, {"Mine": mapping}, is_streaming=True)
    settings = {"roles": {"Ingestor"}} | settings
    return Database(tables={"MyRaw": raw}, functions={"MyChanges"}, **settings)


def test_a_table_of_the_users_is_only_ingested_into_and_queried():
    Path("changes.kql").write_text("MyChanges(as_of, min_dwell)\r\n", encoding="utf-16")
    database = users_database(most_rows=10)
    options = "table=MyRaw&mapping=Mine&query=changes.kql&fields=value:Temperature"
    for _ in range(2):
        assert run(database, options)[1] == {"changes": "pass"}
    assert any(row["value"] for row in database.tables["MyRaw"].rows)
    assert not [text for text in database.heard if text.startswith(".")]
    query = database.heard[-1].replace(
        "MyChanges(as_of, min_dwell)", "print as_of - min_dwell, run_tag"
    )
    subprocess.run(["node", PARSER], input=json.dumps([query]).encode(), check=True)


@pytest.mark.parametrize(
    ("settings", "options", "advice"),
    [
        ({}, "", "add mapping=NAME"),
        ({}, "&mapping=Other", "'Other' could not be found"),
        ({"has_streaming": False}, "&mapping=Mine", "Streaming ingestion is most likely off"),
        ({"roles": set()}, "&mapping=Mine", "the role Ingestor"),
        ({"policy_failure": "E_WHY"}, "&mapping=Mine", "update policy failed.*E_WHY"),
    ],
)
def test_rows_that_do_not_get_through_stop_the_run_with_the_cause(settings, options, advice):
    said, checked = run(users_database(**settings), "table=MyRaw" + options, status=3)
    assert re.search(advice, said)
    assert checked == {}


def test_over_tls_a_token_is_renewed_and_never_shown(monkeypatch):
    certify = """req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=stand-in
                 -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"""
    subprocess.run(["openssl", *certify.split()], check=True, capture_output=True)
    tls, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ["--tls-ca", "cert.pem"]
    tls.load_cert_chain("cert.pem", "key.pem")
    said = run(Database(token="s3cret"), flags=trusting, tls=tls, status=3)[0]
    assert "DWELLBENCH_KUSTO_TOKEN" in said

    renewing = "test -e asked && echo s3cret || { touch asked; echo expired; }"
    monkeypatch.setenv("DWELLBENCH_KUSTO_TOKEN_COMMAND", renewing)
    said, checked = run(Database(token="s3cret"), flags=trusting, tls=tls)
    assert (checked, "s3cret" in said) == (CHECKED, False)

    untrusted = Database(token="s3cret")
    assert "certificate" in run(untrusted, tls=tls, status=3)[0]
    assert untrusted.heard == []


def test_a_target_file_streams_the_users_json_and_reads_back_with_their_kql():
    database = Database()
    database.execute(".create table Mine (machine: string, at: datetime, state: string)")
    mapping = [
        {"Column": "machine", "Properties": {"Path": "$.meta.device"}},
        {
            "Column": "at",
            "Properties": {"Path": "$.ts", "Transform": "DateTimeFromUnixMilliseconds"},
        },
        {"Column": "state", "Properties": {"Path": "$.state"}},
    ]
    database.execute(
        f""".create table Mine ingestion json mapping "Nested" '{json.dumps(mapping)}'"""
    )
    database.execute(".alter table Mine policy streamingingestion enable")
    target = """
        [send]
        url = "kusto+http://127.0.0.1:{port}/Plant floor"
        table = "Mine"
        mapping = "Nested"
        time = "epoch_ms"
        [send.message]
        meta = {{ id = "$event_id", device = "$device_id" }}
        ts = "$timestamp"
        state = "$status"
        [read.current]
        query = "Mine | where at <= $now | summarize {newest}(at, state) by machine"
        columns = {{ device_id = "machine", timestamp = "at", status = "state" }}
    """
    with serving(database) as port:
        for newest, status in [("arg_max", 0), ("arg_min", 1)]:
            Path("target.toml").write_text(target.format(port=port, newest=newest))
            fleet = ["clean", "--devices", "5", "--duration", "20m", "--target", "target.toml"]
            done = subprocess.run(
                [os.environ["DWELLBENCH"], "run", *fleet],
                capture_output=True,
                text=True,
                check=False,
            )
            assert done.returncode == status, done.stdout + done.stderr
