"""Drives the pages in headless Chromium. DWELLBENCH names the binary."""

import csv
import io
import os
import pty
import random
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright

BINARY = os.environ["DWELLBENCH"]
MARKUP = '<img src=x onerror="window.ran=1">'
FORMULA = "=1+1"

expect.set_options(timeout=30_000)


def dwellbench(*arguments, statuses=(0,)):
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode in statuses, done.stderr
    return done.stdout


def rows(source):
    text = source.read_text() if isinstance(source, Path) else source
    return list(csv.DictReader(io.StringIO(text)))


def cells(page, selector):
    read = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.locator(f"{selector} tbody tr").evaluate_all(read)


def number(text):
    return float(text.replace(",", "").rstrip("%"))


def tile(page, name):
    return page.locator(".tiles > div").filter(has=page.get_by_text(name, exact=True)).locator("b")


def settle(page):
    """Waits until the page has its answers."""
    expect(page.locator("#figures > div").first).to_be_attached()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


class Server:
    """A command that serves something, and the first address that it printed."""

    def __init__(self, arguments, environment):
        # In a terminal, a live view waits for its page.
        reading, writing = pty.openpty()
        command, environment = [BINARY, *map(str, arguments)], os.environ | environment
        self.process = subprocess.Popen(command, stdout=writing, stderr=writing, env=environment)
        os.close(writing)
        lines, said = open(reading, errors="replace"), ""  # noqa: PTH123, SIM115
        while not (found := re.search(r"(?:listening|live view) on (\S+)\n", said)):
            try:
                said += next(lines)
            except (OSError, StopIteration):
                pytest.fail(said)
        self.url = found[1]

        def drain():
            with lines, suppress(OSError):
                lines.read()

        Thread(target=drain, daemon=True).start()

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(timeout=30)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def serve():
    started = []

    def start(*arguments, **environment):
        started.append(Server(arguments, environment))
        return started[-1]

    yield start
    for server in started:
        if server.process.poll() is None:
            server.stop()


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """A page on a laptop's screen. It may raise no error, and ask no other server."""
    page, faults = browser.new_page(viewport={"width": 1366, "height": 768}), []

    def note(request):
        if not re.match(r"(blob:)?http://127\.0\.0\.1:", request.url):
            faults.append(request.url)

    page.on("pageerror", faults.append)
    page.on("request", note)
    yield page
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 1366
    page.close()
    assert faults == []


@pytest.fixture
def export():
    """Two days of machines whose faults of under 20 s are all false. No simulator made it."""
    dice, start = random.Random(1), datetime(2026, 3, 2, tzinfo=UTC)
    with Path("plant.csv").open("w", newline="") as file:
        out = csv.writer(file)
        out.writerow(["time", "machine", "state", "value"])
        for machine in [MARKUP, FORMULA, *(f"lathe {n}" for n in range(22))]:
            second = 0
            while second < 2 * 86_400:
                fault = dice.randint(3, 19) if dice.random() < 0.7 else dice.randint(300, 900)
                for state, lasts in [("running", dice.randint(900, 3600)), ("fault", fault)]:
                    for at in range(second, min(second + lasts, 2 * 86_400), 120):
                        time = (start + timedelta(seconds=at)).isoformat()
                        out.writerow([time, machine, state, round(dice.gauss(60, 2), 1)])
                    second += lasts
    return Path("plant.csv")
