"""A pipeline on loopback to follow the guides with. It fits `dwellbench init --target http`.

Unlike the tests' service it finds runs as rows come in, so that it stays quick enough for
`capacity`. It keeps every reading in memory.
"""

import argparse
import bisect
import contextlib
import json
import threading
from collections import defaultdict
from collections.abc import Iterator

from service import Json, Reply, Request, Service, firsts, serving

# The timestamp, the place in the order of delivery, and the status.
Reading = tuple[int, int, str]


class Device:
    def __init__(self) -> None:
        self.ids: set[str] = set()
        self.readings: list[Reading] = []
        self.run_starts: set[Reading] = set()

    def add(self, event_id: str, timestamp: int, status: str) -> None:
        is_new = event_id not in self.ids
        self.ids.add(event_id)
        if not (is_new and status):
            return
        reading = (timestamp, len(self.readings), status)
        place = bisect.bisect(self.readings, reading)
        self.readings.insert(place, reading)
        # A late reading also decides whether the one after it starts a run.
        for index, own in enumerate(self.readings[place : place + 2], place):
            if index == 0 or self.readings[index - 1][2] != own[2]:
                self.run_starts.add(own)
            else:
                self.run_starts.discard(own)


class Pipeline(Service):
    def __init__(self, dwell_ms: int) -> None:
        super().__init__(dwell_ms)
        self.devices: defaultdict[str, Device] = defaultdict(Device)
        self.lock = threading.Lock()

    def post(self, request: Request) -> Reply:
        with self.lock:
            for message in map(json.loads, request.body.splitlines()):
                meta, serial = message["meta"], message["device"]["serial"]
                status = message["data"]["state"].strip().upper()
                is_whole = meta["id"] and serial and meta["ts"] is not None
                is_telemetry = meta["kind"].strip().lower() in ("", "telemetry")
                if is_whole and is_telemetry and status != "HEARTBEAT":
                    self.devices[serial].add(meta["id"], meta["ts"], status)
        return 204, {}, b""

    def changes(self, now_ms: float) -> Iterator[Json]:
        with self.lock:
            runs = {serial: sorted(it.run_starts) for serial, it in self.devices.items()}
        for serial, starts in runs.items():
            ends = [*(since for since, _, _ in starts[1:]), now_ms]
            lasting = [
                {"machine": serial, "since": since, "state": status}
                for (since, _, status), end in zip(starts, ends, strict=False)
                if end - since >= self.dwell_ms
            ]
            yield from firsts(lasting)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="0 picks a free one")
    parser.add_argument("--dwell", type=int, default=120, help="in seconds")
    flags = parser.parse_args()
    with serving(Pipeline(flags.dwell * 1000), flags.port) as port:
        print(f"listening on 127.0.0.1:{port}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            threading.Event().wait()
