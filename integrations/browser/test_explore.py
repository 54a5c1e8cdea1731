"""The figures of `explore` are those of the commands."""

import json
import re
import shlex
from collections import Counter
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest
from playwright.sync_api import expect

from conftest import FORMULA, MARKUP, cells, dwellbench, number, rows, settle, tile

FLEET = ["factory", "--devices", "12", "--duration", "4h"]
GOAL = "at most 10 false changes per device-day"


def enter(page, selector, text):
    page.fill(selector, text)
    page.locator(selector).blur()
    settle(page)


def test_a_scenarios_figures_follow_the_controls_and_the_address_holds_them(page, serve):
    page.goto(serve("explore", *FLEET).url)
    settle(page)
    page.focus("#dwell-slider")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#min-dwell")).to_have_value("1m30s")
    enter(page, "#lookback", "10m")
    page.click("#further summary")
    enter(page, "#status-dwell", "FAULT=10s")
    page.get_by_role("button", name="Devices").click()
    settle(page)

    setting = ["--min-dwell", "90s", "--lookback", "10m", "--status-dwell", "FAULT=10s"]
    dwellbench("sweep", *FLEET, *setting, "--out", "swept")
    [cell] = rows(Path("swept/sweep.csv"))
    missed = int(cell["missed_changes"]) + int(cell["unseen_changes"])
    expect(page).to_have_url(re.compile("view=devices"))
    for _ in ["as it was set", "from the address alone"]:
        assert number(tile(page, "Changes").inner_text()) == int(cell["changes"])
        daily = 12 * float(cell["false_per_device_day"])
        assert number(tile(page, "False a day").inner_text()) == pytest.approx(daily, abs=0.5)
        table = cells(page, "#devices-table")
        sums = [sum(number(row[column]) for row in table) for column in (1, 3, 4, 5)]
        assert sums == [int(cell["kept"]), int(cell["changes"]), int(cell["false_changes"]), missed]
        assert f"{int(cell['leaked_duplicates']):,} copies came" in page.text_content("#copies")
        page.reload()
        settle(page)


def test_a_rule_of_the_scenario_stays_in_its_field_as_it_stays_in_the_figures(page, serve):
    Path("ruled.toml").write_text(
        'group = [{ name = "pump" }]\npipeline.rules.status_dwell = { FAULT = "10s" }\n'
    )
    page.goto(serve("explore", "ruled.toml", "--devices", "3", "--duration", "1h").url)
    settle(page)
    for typed, shown in [("", "FAULT=10s"), ("IDLE=1m", "IDLE=1m\nFAULT=10s"), ("fault=5s",) * 2]:
        enter(page, "#status-dwell", typed)
        expect(page.locator("#status-dwell")).to_have_value(shown)


def test_a_typed_dwell_is_tried_and_a_wrong_one_is_named(page, serve):
    page.goto(serve("explore", *FLEET).url)
    settle(page)
    enter(page, "#min-dwell", "soon")
    expect(page.locator("#costs > .state")).to_contain_text("soon")
    enter(page, "#min-dwell", "70s")
    expect(page.locator("#min-dwell")).to_have_value("1m10s")
    expect(page.locator("#costs > .state")).to_be_empty()
    enter(page, "#min-dwell", "10m")
    enter(page, "#min-dwell", "70s")
    dwellbench("sweep", *FLEET, "--min-dwell", "70s", "--lookback", "6h", "--out", "swept")
    [cell] = rows(Path("swept/sweep.csv"))
    assert number(tile(page, "Changes").inner_text()) == int(cell["changes"])


def test_the_recommendation_is_that_of_sweep(page, serve):
    fleet = ["flapping", "--devices", "60", "--duration", "4h", "--goal", GOAL]
    dwellbench("sweep", *fleet, "--out", "swept")
    advice = json.loads(Path("swept/result.json").read_text())["recommendation"]
    page.goto(serve("explore", *fleet, "--min-dwell", "0s").url)
    expect(page.locator("#advice h3")).to_have_text(advice["headline"])
    expect(tile(page, "Goals")).to_have_text("✗ not met")
    page.get_by_role("button", name="Use this setting").click()
    expect(page.locator("#min-dwell")).to_have_value(advice["pick"]["min_dwell"])
    expect(tile(page, "Goals")).to_have_text("✓ met")


def test_a_files_devices_runs_and_timeline_are_those_of_shape(page, serve, export):
    page.goto(serve("explore", export, "--min-dwell", "30s").url)
    settle(page)
    page.get_by_role("button", name="Devices").click()
    settle(page)
    page.click("#sort-device")
    settle(page)
    dwellbench("shape", export, "--min-dwell", "30s", "--out", "shaped")
    changes = Counter(row["device_id"].lstrip("'") for row in rows(Path("shaped/changes.csv")))
    table = cells(page, "#devices-table")
    assert [row[0] for row in table[:2]] == [MARKUP, FORMULA]
    assert [number(row[3]) for row in table] == [changes[row[0]] - 1 for row in table]
    page.fill("#search", "LATHE 2")
    settle(page)
    assert [row[0] for row in cells(page, "#devices-table")] == ["lathe 2", "lathe 20", "lathe 21"]

    # The runs of 10 to 20 seconds are counted from the file itself.
    lines = [line for line in pairwise(rows(export)) if line[0]["machine"] == line[1]["machine"]]
    faults = [(a, b) for a, b in lines if (a["state"], b["state"]) == ("fault", "running")]
    begun = {(b["machine"], b["time"]) for a, b in lines if a["state"] != b["state"]}
    seconds = [
        (datetime.fromisoformat(b["time"]) - datetime.fromisoformat(a["time"])).total_seconds()
        for a, b in faults
        if (a["machine"], a["time"]) in begun
    ]
    page.get_by_role("button", name="Run lengths").click()
    page.locator("#lengths-statuses").get_by_role("button", name="FAULT").click()
    brief = sum(10 <= length < 20 for length in seconds)
    page.get_by_role("button", name=f"10s to 20s: {brief} runs").click()
    expect(page.locator("#runs-pager")).to_contain_text(f"{brief} in all")
    device, began = cells(page, "#runs-table")[0][:2]
    page.click("#run-0")
    expect(page.locator("#device-timeline h3")).to_contain_text(device)
    settle(page)

    def window():
        times = re.findall(r"\d{4}-\S+ \S+", page.inner_text("#device-timeline h3"))
        return [datetime.fromisoformat(time) for time in times]

    wide = window()
    assert wide[0] < datetime.fromisoformat(began) < wide[1]
    page.get_by_role("button", name="Closer").press("Enter")
    settle(page)
    close = window()
    assert wide[0] < close[0] < close[1] < wide[1]
    page.keyboard.press("ArrowRight")
    settle(page)
    assert close[0] < window()[0] < close[1]


def test_the_setting_leaves_in_every_form(page, serve, export):
    reading = [export, "--where", "machine!=lathe 1"]
    setting = ["--min-dwell", "45s", "--status-dwell", "FAULT=20s"]
    page.goto(serve("explore", *reading, *setting).url)
    settle(page)
    page.get_by_role("button", name="Take the setting").click()

    def saved(kind):
        page.select_option("#kind", kind)
        settle(page)
        with page.expect_download() as download:
            page.click("#save")
        return download.value.path().read_text()

    shape, sweep = (shlex.split(it) for it in saved("command").splitlines() if it[:1] == "d")
    dwellbench(*shape[1:])
    changes = len(rows(Path("shaped/changes.csv"))) - 23
    assert number(tile(page, "Changes").inner_text()) == changes
    dwellbench(*sweep[1:], "--out", "swept")
    [fault] = [row for row in rows(Path("swept/estimates.csv")) if row["status"] == "FAULT"]
    page.select_option("#status", "FAULT")
    missed = re.findall(r"[\d.]+(?=%)", tile(page, "Missed a day").locator("..").inner_text())
    assert float(missed[-1]) == pytest.approx(100 * float(fault["miss_high"]), abs=0.5)

    Path("pick.toml").write_text(saved("scenario"))
    for dialect in ["duckdb", "postgresql", "clickhouse"]:
        script = dwellbench("export", "sql", "pick.toml", "--dialect", dialect)
        pairs = zip(saved(dialect).strip().splitlines(), script.strip().splitlines(), strict=True)
        # The export has no ids, so the page's script gives each row one.
        [own] = [ours for ours, plain in pairs if ours != plain]
        assert "delivery" in own and "as event_id" in own
    dwellbench("shape", *reading, "--pipeline", "pick.toml", "--out", "picked")
    assert Path("picked/changes.csv").read_text() == Path("shaped/changes.csv").read_text()
    assert "45s" in saved("report")


def test_a_scenarios_kql_is_that_of_export(page, serve):
    page.goto(serve("explore", *FLEET).url + "#min-dwell=45s&view=exports&kind=kql")
    script = dwellbench("export", "kql", "factory", "--min-dwell", "45s")
    assert page.text_content("#exported-text").strip() == script.strip()


def test_a_status_has_one_colour_on_the_page_and_in_every_report(page, serve, export):
    page.goto(serve("explore", export).url)
    settle(page)
    read = "chip => getComputedStyle(chip).backgroundColor"
    shown = page.locator("#by-status .chip", has_text="FAULT").evaluate(read)
    colour = "#" + bytes(map(int, re.findall(r"\d+", shown))).hex()
    dwellbench("sweep", *FLEET, "--out", "swept")
    dwellbench("profile", export, "--out", "profiled")
    for folder in ["swept", "profiled"]:
        page.goto("about:blank")
        page.set_content(Path(folder, "report.html").read_text())
        keys = page.locator("figure li").filter(has_text=re.compile(r"^\W+FAULT$")).locator("i")
        assert set(keys.evaluate_all("all => all.map(it => getComputedStyle(it).color)")) == {shown}
    bars = page.locator("figure", has_text="Time in each status")
    assert colour.upper() in bars.inner_html()
    assert bars.locator("text", has_text="RUNNING").evaluate("text => text.getBBox().x") >= 0


def test_a_doubtful_file_and_a_lost_server_are_said(page, serve):
    Path("odd.csv").write_text("time,machine,state\n" + "2026-01-01T00:00:00Z,a,on\n" * 30)
    server = serve("explore", "odd.csv")
    page.goto(server.url)
    expect(page.locator("#warnings")).to_contain_text("time")
    assert server.stop() == 0
    page.get_by_role("button", name="Devices").click()
    expect(page.locator("#devices > .state")).to_contain_text("does not answer")
