"""Labelling by keyboard fills the file that `sweep --labels` reads."""

import csv
import re
from datetime import datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect

from conftest import cells, dwellbench, rows, settle

LABELS = Path("labels.csv")
GOAL = ["--goal", "at most 3 false FAULTs per device-day"]


def press(page, key, answered):
    expect(page.locator("#context[aria-busy=false] canvas").first).to_be_visible()
    page.keyboard.press(key)
    expect(page.locator("#tally")).to_contain_text(re.compile(f"^{answered} of"))


def is_real(line):
    lasted = datetime.fromisoformat(line["ended_at"]) - datetime.fromisoformat(line["started_at"])
    return lasted.total_seconds() >= 20


def test_answers_are_saved_at_once_and_survive_a_restart(page, serve, export):
    server = serve("explore", export, "--labels", LABELS)
    page.goto(server.url + "#view=labels")
    page.select_option("#draw-status", "FAULT")
    page.click("#draw")
    expect(page.locator("#question")).to_contain_text("FAULT")
    dwellbench("label", export, "--status", "FAULT", "--out", "drawn.csv")
    drawn = rows(Path("drawn.csv"))
    assert rows(LABELS) == drawn

    for answered, key in enumerate("ynuy", 1):
        press(page, key, answered)
    press(page, "z", 3)
    answers = ["yes", "no", "unknown"] + [""] * 197
    assert rows(LABELS) == [it | {"real": real} for it, real in zip(drawn, answers, strict=True)]

    server.stop()
    page.goto(serve("explore", export, "--labels", LABELS).url + "#view=labels")
    expect(page.locator("#tally")).to_contain_text("3 of 200")
    expect(page.locator("#question")).to_contain_text(drawn[3]["started_at"][11:19])
    press(page, "z", 2)
    assert rows(LABELS)[2]["real"] == ""


def test_undo_takes_back_the_last_answer_also_between_earlier_ones(page, serve, export):
    dwellbench("label", export, "--status", "FAULT", "--out", "drawn.csv")
    drawn = rows(Path("drawn.csv"))
    earlier = ["yes", "", "no", "no"] + [""] * 196
    with LABELS.open("w", newline="") as file:
        out = csv.DictWriter(file, list(drawn[0]))
        out.writeheader()
        out.writerows(line | {"real": real} for line, real in zip(drawn, earlier, strict=True))
    page.goto(serve("explore", export, "--labels", LABELS).url + "#view=labels")
    press(page, "y", 4)
    press(page, "z", 3)
    assert [line["real"] for line in rows(LABELS)] == earlier


def test_a_sheet_from_a_spreadsheet_goes_on_and_settles_the_goal(page, serve, export):
    dwellbench("label", export, "--status", "FAULT", "--out", "drawn.csv")
    drawn = [line | {"remark": "seen; by Zoë"} for line in rows(Path("drawn.csv"))]

    def save(answered):
        with LABELS.open("w", newline="", encoding="utf-8-sig") as file:
            out = csv.DictWriter(file, list(drawn[0]), delimiter=";")
            out.writeheader()
            for at, line in enumerate(drawn):
                out.writerow(line | {"real": str(is_real(line)).upper() if at < answered else ""})

    def false_a_day():
        settle(page)
        [line] = [line for line in cells(page, "#by-status") if line[0] == "FAULT"]
        return [float(figure) for figure in re.findall(r"[\d.]+", line[3])[-2:]]

    save(3)
    page.goto(serve("explore", export, "--labels", LABELS, *GOAL).url)
    settle(page)
    page.fill("#min-dwell", "0s")
    page.get_by_role("button", name="Label runs").click()
    assert "min-dwell=0s" in page.evaluate("location.hash")
    expect(page.locator("#view-labels")).to_be_visible()
    low, high = false_a_day()

    save(199)
    page.reload()
    press(page, "y" if is_real(drawn[-1]) else "n", 200)
    narrow = false_a_day()
    assert narrow[-1] - narrow[0] < (high - low) / 2
    expect(page.locator("#enough")).to_contain_text("That is enough")
    assert [line["remark"] for line in rows(LABELS)] == [line["remark"] for line in drawn]

    dwellbench("sweep", export, "--labels", LABELS, *GOAL, "--out", "swept")
    lines = rows(Path("swept/estimates.csv"))
    [line] = [it for it in lines if (it["min_dwell_s"], it["status"]) == ("0", "FAULT")]
    swept = [24 * float(line[end]) for end in ("false_low", "false_high")]
    assert narrow == pytest.approx(swept, abs=0.5)


def test_a_file_that_is_no_sheet_of_labels_is_left_alone(export):
    LABELS.write_text("part,price\nbolt,3\n")
    for labels in [LABELS, export]:
        before = labels.read_text()
        dwellbench("explore", export, "--labels", labels, statuses=[2])
        assert labels.read_text() == before
