"""Target files over HTTP, against a pipeline that shares no code with dwellbench."""

import itertools
import json
import subprocess
import sys
from urllib.parse import unquote

import pytest

from conftest import FLEET
from service import Service, serving

CHANGES = """
[read.changes]
url = "http://127.0.0.1:PORT/changes?now=$now"
columns = { device_id = "machine", changed_at = "since", status = "state" }
"""
OTHERS = """
[read.current]
url = "http://127.0.0.1:PORT/current"
rows = "page.items"
[read.current.columns]
device_id = "machine"
timestamp = "last.ts"
status = "last.state"
value = "last.temp"
[read.kept]
url = "http://127.0.0.1:PORT/kept"
columns = { device_id = "machine", timestamp = "ts", event_id = "id" }
"""
ROLLUP = """
[read.rollup]
url = "http://127.0.0.1:PORT/rollup"
columns = { device_id = "machine" }
"""
FETCH = "import sys, urllib.request as r; sys.stdout.buffer.write(r.urlopen(sys.argv[1]).read())"
BY_COMMAND = f"""
[read.changes]
command = {json.dumps([sys.executable, "-c", FETCH, "http://127.0.0.1:PORT/changes.csv?now=$now"])}
columns = {{ device_id = "machine", changed_at = "since", status = "state" }}
"""


def target(port, send="rows_per_request = 200", read=CHANGES, data='temp = "$value"', path="/rows"):
    return f"""format = 1
[send]
url = "http://127.0.0.1:PORT{path}"
time = "epoch_ms"
{send}
[send.message]
meta = {{ id = "$event_id", ts = "$timestamp" }}
device = {{ serial = "$device_id", site = "north" }}
data = {{ state = "$status", {data} }}
{read}""".replace("PORT", str(port))


def test_a_right_pipeline_passes_in_every_layer_that_is_read_and_again_on_a_second_run(bench):
    service = Service()
    with serving(service) as port:
        for _ in range(2):
            bench.run(0, target(port, read=CHANGES + OTHERS + ROLLUP))
    assert bench.verdicts == dict.fromkeys(["dedup", "current", "rollup", "changes"], "pass")
    assert len(service.messages()) == 2 * bench.result["delivery"]["rows_acked"]
    assert bench.result["fidelity"]["true_changes"] > 0
    first = service.messages()[0]
    assert first["device"]["site"] == "north"
    assert (type(first["meta"]["ts"]), type(first["data"]["temp"])) == (int, float)


def test_all_the_noise_of_factory_is_judged_as_the_messages_carry_it(bench):
    with serving(Service()) as port:
        flags = ("--devices", "30", "--duration", "5h")
        bench.run(0, target(port, read=CHANGES + ROLLUP), *flags, source=("run", "factory"))


def test_a_wrong_dwell_fails_with_its_cause(bench):
    with serving(Service(dwell_ms=0)) as port:
        said = bench.run(1, target(port))
    assert "--target target.toml" in said
    assert bench.result["causes"]


def test_two_pipelines_are_compared_in_turns(bench):
    turns = (
        "--on-inconclusive",
        "pass",
        "--threshold",
        "99%",
        "--repeat",
        "2",
        "--",
        "fleet.toml",
    )
    with serving(Service()) as right, serving(Service(dwell_ms=0)) as wrong:
        bench.write("right.toml", target(right))
        bench.write("wrong.toml", target(wrong))
        bench.write("exact.toml", target(right).replace("epoch_ms", "epoch_us"))
        assert "2 pairs" in bench.exits(0, "compare", "right.toml", "right.toml", *turns)
        bench.exits(1, "compare", "right.toml", "wrong.toml", *turns)
        said = bench.exits(2, "compare", "right.toml", "exact.toml", *turns)
    assert "carry different parts" in said


def test_a_file_is_played_with_its_times_cut(bench):
    bench.exits(0, "generate", "fleet.toml", "--out", "rows.csv")
    with serving(Service()) as port:
        bench.run(0, target(port), source=("play", "rows.csv"))


def test_statuses_go_by_the_pipelines_names_both_ways(bench):
    service = Service()
    with serving(service) as port:
        bench.run(
            0,
            target(
                port, "rows_per_request = 200\nstatuses = { RUNNING = 1, idle = 'wait', FAULT = 9 }"
            ),
        )
    assert {it["data"]["state"] for it in service.messages()} == {1, "wait", 9}


def test_several_sensors_share_a_message_also_across_batches_and_buffers(bench):
    sensors = "sensors = { heat = { level = 30 }, flow = { level = 5 } }"
    outages = '[noise.outages]\nevery = "30m"\n'
    bench.write(
        "fleet.toml", FLEET.replace('interval = "30s"', f'interval = "30s"\n{sensors}') + outages
    )
    service, data = Service(), 'values = { heat = "$value.heat", flow = "$value.flow" }'
    with serving(service) as port:
        bench.run(0, target(port, read=CHANGES + ROLLUP, data=data), "--batch-rows", "101")
    assert 2 * len(service.messages()) == bench.result["delivery"]["rows_acked"]
    assert all(None not in it["data"]["values"].values() for it in service.messages())


def test_headers_gzip_connections_and_the_size_of_requests_are_as_given(bench):
    service = Service()
    send = """rows_per_request = 50
    gzip = true
    connections = 3
    headers = { Authorization = { env = "KEY", prefix = "Bearer " }, X-Site = "north" }"""
    with serving(service) as port:
        said = bench.run(3, target(port, send, read=""), KEY="s3cret")
    assert {(it.headers["authorization"], it.headers["x-site"]) for it in service.requests} == {
        ("Bearer s3cret", "north")
    }
    assert len({it.port for it in service.requests}) == 3
    assert len(service.messages()) / 50 <= len(service.requests) < len(service.messages()) / 25
    assert "s3cret" not in said + json.dumps(bench.result)


@pytest.mark.parametrize("data", ['temp = "$value"', 'fill = "$padding"'])
def test_one_row_goes_as_a_bare_object_of_the_padded_size(bench, data):
    service = Service()
    with serving(service) as port:
        bench.run(3, target(port, "pad_to = 400", read="", data=data), "--duration", "5m")
    assert {len(it.body) for it in service.requests} == {400}
    assert len(service.requests) == len(service.messages()) > 0


def test_a_throttled_request_comes_again_no_sooner_than_the_server_says(bench):
    turn = itertools.count()
    service = Service(
        intercept=lambda _: (429, {"Retry-After": "1"}, b"") if next(turn) == 3 else None
    )
    with serving(service) as port:
        said = bench.run(0, target(port, "rows_per_request = 200\nconnections = 1"))
    refused, again = service.requests[3:5]
    assert again.body == refused.body
    assert again.at - refused.at >= 1
    assert "throttled" in said


def test_hostile_ids_stay_text_in_the_message_and_the_url(bench):
    device = 'a/b?c#d "e\\ $now'
    bench.write(
        "rows.jsonl",
        json.dumps(
            {"event_id": '"}', "device_id": device, "timestamp": 1_700_000_000, "status": "ON"}
        ),
    )
    service = Service()
    with serving(service) as port:
        bench.run(
            3,
            target(port, 'device_suffix = ""', read="", path="/d/$device_id/rows"),
            source=("play", "rows.jsonl"),
        )
    [request], [message] = service.requests, service.messages()
    assert [unquote(part) for part in request.path.split("/")] == ["", "d", device, "rows"]
    assert (message["device"]["serial"], message["meta"]["id"]) == (device, '"}')


def test_probes_see_a_lag_that_the_acks_do_not_and_the_check_waits_for_it(bench):
    with serving(Service(lag=1.5)) as port:
        bench.run(0, target(port), "--rate", "2k")
    visible = bench.result["latency"]["visible_us"]
    assert visible["count"] == bench.result["delivery"]["rows_acked"]
    assert visible["p50"] >= 1_500_000


def test_without_probes_nothing_else_is_sent_and_a_dead_pipeline_is_inconclusive(bench):
    quiet = CHANGES + '[visible]\nprobe = false\nsettle = "300ms"'
    service = Service()
    with serving(service) as port:
        assert "acks alone" in bench.run(0, target(port, read=quiet))
    assert len(service.stored) == bench.result["delivery"]["rows_acked"]
    with serving(Service(lag=1000)) as port:
        assert "is the pipeline running?" in bench.run(3, target(port, read=quiet))


def test_a_pipeline_that_stops_during_the_load_is_named(bench):
    service = Service()
    service.intercept = lambda _: (204, {}, b"") if len(service.requests) > 4 else None
    with serving(service) as port:
        assert "the last rows have not shown in [read.changes]" in bench.run(
            3, target(port), "--timeout", "3s"
        )


def test_agents_send_and_a_command_reads_where_dwellbench_was_called(bench):
    send = 'rows_per_request = 200\nheaders = { X-Key = { env = "DWELLBENCH_TARGET_KEY" } }'
    service = Service()
    with (
        serving(service) as port,
        bench.agents(DWELLBENCH_TARGET_KEY="theirs", KEY="theirs") as agents,
    ):
        bench.run(
            0,
            target(port, send, CHANGES + ROLLUP),
            "--agents",
            agents,
            DWELLBENCH_TARGET_KEY="ours",
        )
        assert bench.result["latency"]["visible_us"]["count"] == len(service.messages())
        assert service.requests[-1].headers["x-key"] == "theirs"
        bench.run(0, target(port, read=BY_COMMAND + '[visible]\nsettle = "1s"'), "--agents", agents)
        said = bench.run(
            3, target(port, send.replace("DWELLBENCH_TARGET_", "")), "--agents", agents, KEY="ours"
        )
    assert "only variables whose names begin with DWELLBENCH_TARGET_" in said


def test_named_processes_are_measured_with_their_children(bench):
    busy = [
        sys.executable,
        "-c",
        "held = b'x' * 200_000_000\nprint(flush=True)\nwhile True: pass",
    ]
    with (
        subprocess.Popen(["timeout", "60", *busy], stdout=subprocess.PIPE) as parent,
        serving(Service()) as port,
    ):
        parent.stdout.readline()
        bench.write("own.pid", f"{parent.pid}\n")
        try:
            bench.run(
                0,
                target(port, read=CHANGES + '[processes]\npid_files = ["own.pid"]'),
                "--rate",
                "2k",
            )
        finally:
            parent.terminate()
    usage = bench.result["resources"]["target"]
    assert usage["cpu_s"] > 0
    assert 200e6 < usage["peak_resident_bytes"] < 300e6


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ('"machine"', '"asset"', 'the rows have no "asset", only "machine", "since", "state"'),
        ('"since"', '"from"', 'the rows have no "from"'),
        ("/changes?", "/change?", "answered 404 Not Found: no such page"),
        (CHANGES.splitlines()[2], 'command = "false"', 'the command "false" failed'),
    ],
)
def test_a_read_that_cannot_work_is_named_and_never_judged(bench, before, after, cause):
    with serving(Service()) as port:
        assert cause in bench.run(3, target(port, read=CHANGES.replace(before, after)))


@pytest.mark.parametrize(
    ("status", "cause"), [(401, "401 Unauthorized: why"), (500, "500 Internal Server Error: why")]
)
def test_a_server_that_takes_no_rows_is_quoted(bench, status, cause):
    with serving(Service(intercept=lambda _: (status, {}, b"why"))) as port:
        assert cause in bench.run(3, target(port, read=""), "--timeout", "1s")


def test_capacity_judges_between_trials(bench):
    flags = (
        "--devices",
        "4",
        "--lookback",
        "10m",
        "--time",
        "10s",
        "--p99",
        "2s",
        "--trial",
        "500ms",
    )
    with serving(Service(dwell_ms=0)) as port:
        bench.run(1, target(port), *flags, source=("capacity", "fleet.toml"))
