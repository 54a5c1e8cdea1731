"""Times one peer in a process of its own, and prints JSON: time_peer.py PEER EVENTS.csv NOW_US"""

import importlib
import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from job import DWELL, OTHER_DWELL, Peer


def measure(peer: Peer, events: Path, now: int) -> dict[str, object]:
    seconds: dict[str, float] = {}

    @contextmanager
    def timing(step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[step] = time.perf_counter() - start

    with timing("load"):
        peer.load(events)
    with timing("shape"):
        peer.keep()
        peer.find_runs()
        changes = peer.changes(now, DWELL)
    with timing("again"):
        peer.find_runs()
        with timing("again_from_runs"):
            peer.changes(now, OTHER_DWELL)
    return {"seconds": seconds, "changes": changes}


if __name__ == "__main__":
    name, path, now_us = sys.argv[1:]
    job = importlib.import_module(f"with_{name}").Job()
    json.dump(measure(job, Path(path), int(now_us)), sys.stdout)
