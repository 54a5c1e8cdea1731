"""Measures how quickly `explore` redraws, and what the live view costs: measure.py BINARY"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from urllib.request import urlopen

from playwright.sync_api import Page, expect, sync_playwright

PAIRS = 12
# It sets a control, and waits until every panel has its answer and the next frame is drawn.
MOVE = """async ([id, value]) => {
    const [began, control] = [performance.now(), document.getElementById(id)];
    control.value = value;
    control.dispatchEvent(new Event("input"));
    while (document.querySelector("[aria-busy=true]")) await new Promise((go) => setTimeout(go));
    await new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
    return performance.now() - began;
}"""


@contextmanager
def serving(*command: str) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Yields the process and the address of its page."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        assert process.stdout
        try:
            yield process, next(line for line in process.stdout if "http://" in line).split()[-1]
        finally:
            process.terminate()
            process.stdout.read()


def redraws(page: Page, binary: str, fleet: str) -> None:
    with serving(binary, "explore", *fleet.split()) as (_, url):
        for view in ["tradeoff", "devices"]:
            began = time.monotonic()
            page.goto(f"{url}#view={view}")
            shown = page.locator(
                "#device-timeline canvas" if view == "devices" else "#curve canvas"
            )
            expect(shown.first).to_be_visible(timeout=600_000)
            loaded_s = time.monotonic() - began
            moves = [page.evaluate(MOVE, ["dwell-slider", stop]) for stop in [*range(15)] * 2]
            print(
                f"{fleet}, {view}: first drawn in {loaded_s:.1f} s; a moved dwell takes "
                f"{statistics.median(moves):.0f} ms, and at most {max(moves):.0f} ms"
            )
        searches = [page.evaluate(MOVE, ["search", digits]) for digits in ["1", "12", "123", ""]]
        print(f"{fleet}: a search takes at most {max(searches):.0f} ms")


def rate(binary: str, is_watched: bool) -> float:
    """A watcher asks every second, as the page does. A browser would take a core from the load."""

    def watch(url: str) -> None:
        while not json.load(urlopen(f"{url}api/live", b"{}"))["report"]:
            time.sleep(1)

    with tempfile.TemporaryDirectory() as out:
        command = [binary, "run", "bench", "--out", out]
        if is_watched:
            with serving(*command, "--live") as (process, url):
                Thread(target=watch, args=[url], daemon=True).start()
                process.wait()
        else:
            subprocess.run(command, check=True, capture_output=True)
        result = json.loads(Path(out, "result.json").read_text())
    return float(result["throughput"]["events_per_s"])


def main(binary: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for fleet in ["factory", "factory --devices 100000 --duration 20m"]:
            redraws(browser.new_page(viewport={"width": 1366, "height": 768}), binary, fleet)
    ratios = []
    for pair in range(PAIRS):
        rates = {watched: rate(binary, watched) for watched in [pair % 2 == 0, pair % 2 == 1]}
        ratios.append(rates[True] / rates[False])
    error = statistics.stdev(ratios) / PAIRS**0.5
    print(f"with the live view, the rate is {statistics.mean(ratios):.3f} ± {error:.3f} of its own")


if __name__ == "__main__":
    main(sys.argv[1])
