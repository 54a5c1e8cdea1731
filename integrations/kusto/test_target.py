"""`--target kusto://` against the stand-in."""

import json
import os
import ssl
import subprocess
from pathlib import Path

import pytest

from stand_in import Database, error, frames, serving, table

FLEET = ["factory", "--devices", "12", "--duration", "2h", "--timeout", "10s"]
PARSER = Path(__file__).resolve().parents[1] / "kql" / "requests.js"
CHECKED = dict.fromkeys(["current", "rollup", "changes", "transitions"], "pass")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["DWELLBENCH_KUSTO_TOKEN", "DWELLBENCH_KUSTO_TOKEN_COMMAND"]:
        monkeypatch.delenv(name, raising=False)


def run(database, options="", flags=(), tls=None, status=0):
    """Gives all that was said and stored, and the verdicts of the layers that were checked."""
    with serving(database, tls) as port:
        target = f"kusto{'' if tls else '+http'}://127.0.0.1:{port}/Plant floor?{options}"
        command = [
            os.environ["DWELLBENCH"],
            "run",
            *FLEET,
            "--target",
            target,
            "--out",
            "out",
            *flags,
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    result = Path("out/result.json").read_text()
    layers = {it["name"]: it["verdict"] for it in json.loads(result)["layers"]}
    checked = {name: verdict for name, verdict in layers.items() if verdict != "inconclusive"}
    return done.stdout + done.stderr + result, checked


@pytest.mark.parametrize("ingest", ["streaming", "inline"])
def test_a_run_deploys_checks_and_drops_only_its_own(ingest):
    database = Database(names={"Raw", "Kept"})
    said, checked = run(database, f"ingest={ingest}")
    assert checked == CHECKED
    assert "the lookback is not checked" in said
    assert database.names == {"Raw", "Kept"}
    assert bool(database.streaming) == (ingest == "streaming")
    subprocess.run(["node", PARSER], input=json.dumps(database.heard).encode(), check=True)


def test_wrong_answers_fail():
    assert run(Database(flags=["--min-dwell", "10s"]), status=1)[1]["changes"] == "fail"


def test_throttling_a_size_limit_and_passing_errors_change_no_answer():
    mishaps = {
        "/ingest/": [(429, "")] * 3 + [(503, "<html>"), error(400, "busy", permanent=False)],
        "Changes(as_of = datetime(2": [(200, json.dumps(frames(["a"], [[1]])[1])[:-30])],
    }
    assert run(Database(most_bytes=200_000, mishaps=mishaps))[1] == CHECKED
    assert not any(mishaps.values())


FAILURE = error(400, "E_WHY")


@pytest.mark.parametrize(
    ("request_with", "reply"),
    [
        ("/ingest/", FAILURE),
        ("ThrowOnErrors", (200, {"Tables": [table(["Result", "Reason"], [["Failed", "E_WHY"]])]})),
        ("Rollup | where", frames(["device_id"], [], errors=[FAILURE[1]])),
        ("Rollup | where", frames(["device_id"], [["a"], {"OneApiErrors": [FAILURE[1]]}])),
    ],
)
def test_a_permanent_failure_is_shown_and_not_retried(request_with, reply):
    database = Database(mishaps={request_with: [reply]})
    said, checked = run(database, status=3)
    assert ("E_WHY" in said, checked, database.names) == (True, {}, set())


def test_a_table_of_the_users_is_only_ingested_into_and_queried():
    Path("changes.kql").write_text("MyChanges(as_of, min_dwell)\r\n", encoding="utf-16")
    database = Database(names={"MyRaw", "MyChanges"}, streaming={"MyRaw"})
    for _ in range(2):
        checked = run(database, "table=MyRaw&query=changes.kql&fields=value:Temperature")[1]
        assert checked == {"changes": "pass"}
    assert "Temperature" in json.loads(database.rows["MyRaw"][0])
    assert not [text for text in database.heard if text.startswith(".")]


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
