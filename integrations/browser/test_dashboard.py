"""Each tile of an engine's dashboard is an answer of `query`."""

from collections import Counter
from pathlib import Path

from playwright.sync_api import expect

from conftest import MARKUP, cells, dwellbench, number, rows, tile


def test_the_tiles_are_the_queries_and_refresh_by_themselves(page, serve):
    engine = serve("engine", "--listen", "0")
    query = ["query", "--target", f"grpc://{engine.url}", "--namespace", "plant"]
    dwellbench(*query, "dashboard", statuses=[2])
    dwellbench(*query, "create", "equipment", "--devices", "30", "--duration", "6h", "--fill")
    page.goto(serve(*query, "dashboard").url)
    expect(page.locator("#now")).to_contain_text("As of 2026-01-01 06:00:00")

    current = rows(dwellbench(*query, "current"))
    for status, devices in Counter(row["status"] for row in current).items():
        assert number(tile(page, status).inner_text()) == devices
    listed = 0
    for name, more in [
        ("current", []),
        ("levels", []),
        ("flapping", []),
        ("silent", []),
        ("alerts", ["--after", "2026-01-01T05:00:00Z"]),
    ]:
        asked = sorted(row["device_id"] for row in rows(dwellbench(*query, name, *more)))
        assert sorted(row[0] for row in cells(page, f"#{name}")) == asked, name
        listed += bool(asked)
    assert listed >= 3
    changes = rows(dwellbench(*query, "changes"))
    recent = sorted(row["device_id"] for row in changes if row["changed_at"] > "2026-01-01T05")
    assert recent and sorted(row[0] for row in cells(page, "#changes")) == recent

    name = MARKUP.replace('"', "'")
    device = cells(page, "#levels")[0][0]
    Path("names.csv").write_text(f"device_id,name\n{device},{name}\n")
    dwellbench(*query, "set-devices", "names.csv")
    expect(page.locator("#levels")).to_contain_text(name)
    page.fill("#search", device)
    expect(page.locator("#current tbody tr")).to_have_count(1)

    engine.stop()
    expect(page.locator("#dashboard > .state")).to_contain_text("out of date")


def test_a_first_state_is_no_change(page, serve):
    query = ["query", "--target", "grpc://" + serve("engine", "--listen", "0").url]
    query += ["--namespace", "young"]
    dwellbench(*query, "create", "factory", "--devices", "30", "--duration", "50m", "--fill")
    page.goto(serve(*query, "dashboard").url)
    expect(page.locator("#now")).to_contain_text("As of")
    changes = rows(dwellbench(*query, "changes"))
    real = sorted(row["device_id"] for row in changes if row["previous_status"])
    assert 0 < len(real) < len(changes)
    assert sorted(row[0] for row in cells(page, "#changes")) == real


def test_an_empty_engine_says_so(page, serve):
    target = "grpc://" + serve("engine", "--listen", "0").url
    page.goto(serve("query", "--target", target, "dashboard").url)
    expect(page.locator("#now")).to_have_text("No row has arrived yet.")
    expect(page.locator("#current")).to_contain_text("No device has sent a reading.")
