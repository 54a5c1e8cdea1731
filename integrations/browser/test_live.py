"""The live view shows a load as it goes, and then the command's own verdict."""

import json
import re
import signal
from pathlib import Path

from playwright.sync_api import expect

from conftest import cells, dwellbench, number, tile

STAGED = """
format = 1
fleet = { devices = 100, duration = "2h" }
group = [{ name = "meter", interval = "10s" }]
load.stage = [{ rate = "10k", for = "2s" }, { rate = "20k", for = "60s" }]
fault = [{ kind = "freeze", at = "1h", down_for = "300ms" }]
"""


def verdict(page, server):
    badge = page.frame_locator("#verdict iframe").locator(".badge")
    expect(badge).to_be_visible(timeout=60_000)
    server.process.wait(timeout=30)
    return badge.text_content().lower(), json.loads(Path("out/result.json").read_text())


def test_a_run_shows_its_stages_faults_and_layers_and_then_its_verdict(page, serve):
    Path("staged.toml").write_text(STAGED)
    server = serve("run", "staged.toml", "--live", "--out", "out")
    page.goto(server.url)
    shown, result = verdict(page, server)
    assert (shown, result["verdict"], server.process.returncode) == ("pass", "pass", 0)
    assert number(tile(page, "Rows sent").inner_text()) == result["delivery"]["rows_acked"]
    expect(page.locator("#figures")).to_contain_text("the schedule asks for 20K")
    layers = {row[0]: number(row[1]) for row in cells(page, "#layers")}
    assert layers["clean"] == result["delivery"]["rows_acked"]
    assert sorted(row[2] for row in cells(page, "#events")) == [
        "Stage 1 begins.",
        "Stage 2 begins.",
        "The fault freeze begins.",
        "The target has caught up after the fault freeze.",
    ]


def test_a_long_run_is_seen_as_it_goes_and_when_it_is_stopped(page, serve):
    server = serve("run", "clean", "--devices", "50", "--rate", "500", "--live", "--out", "out")
    page.goto(server.url)
    expect(page.locator("#activity")).to_have_text("Sending rows…")
    expect(page.locator("#layers")).to_contain_text("dedup")
    expect(tile(page, "Rows sent")).not_to_have_text(tile(page, "Rows sent").inner_text())
    server.process.send_signal(signal.SIGINT)
    shown, result = verdict(page, server)
    assert shown == result["verdict"] == "inconclusive"


def test_each_agent_has_its_line(page, serve):
    agents = [serve("agent", "--listen", "0").url for _ in range(2)]
    load = ["clean", "--devices", "20", "--duration", "1h", "--speed", "3600"]
    server = serve("run", *load, "--agents", ",".join(agents), "--live", "--out", "out")
    page.goto(server.url)
    _, result = verdict(page, server)
    sent = [number(row[1]) for row in cells(page, "#agents")]
    assert sent == [agent["rows_acked"] for agent in result["resources"]["agents"]]


def test_play_and_capacity_have_one_too(page, serve, export):
    server = serve("play", export, "--live", "--out", "out")
    page.goto(server.url)
    assert verdict(page, server)[0] == "pass"
    assert number(tile(page, "Rows sent").inner_text()) == len(export.read_text().splitlines()) - 1

    search = ["--devices", "50", "--shards", "1", "--time", "8s", "--trial", "100ms"]
    server = serve("capacity", "clean", *search, "--live", "--out", "out")
    page.goto(server.url)
    verdict(page, server)
    expect(page.locator("#events")).to_contain_text(re.compile("A trial at .* begins"))


def test_a_script_is_not_held_up_by_a_view_that_nobody_opens():
    assert "PASS" in dwellbench("run", "clean", "--devices", "5", "--live", "--out", "out")
