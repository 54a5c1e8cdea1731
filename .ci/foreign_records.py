"""Writes to a topic as another producer would, and checks what an engine node makes of it."""

import json
import os
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient

DWELLBENCH = os.environ["DWELLBENCH"]
BROKERS = os.environ["KAFKA_BROKERS"]
TOPIC = "foreign"
PATIENCE_S = 60
LAG = "dwellbench_partition_lag_records"
METRICS = "127.0.0.1:19464"


@contextmanager
def node(group: str) -> Iterator[str]:
    """Gives the address of a node that has the topic to itself."""
    flags = ["--kafka", BROKERS, "--topic", TOPIC, "--group", group, "--partitions", "2"]
    command = [DWELLBENCH, "engine", "--listen", "0", "--metrics-listen", METRICS, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            yield "grpc://" + process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def expect(address: str, wanted: str) -> None:
    """Asks for the current states until the answer or the refusal has this text."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        command = [DWELLBENCH, "query", "--target", address, "current"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if wanted in done.stdout + done.stderr:
            print(f"a node says {wanted!r}, with exit status {done.returncode}")
            return
        if time.monotonic() > deadline:
            raise SystemExit(f"no {wanted!r} in:\n{done.stdout}{done.stderr}")
        time.sleep(0.5)


def write(partition: int, *records: str) -> None:
    producer = Producer({"bootstrap.servers": BROKERS})
    for record in records:
        producer.produce(TOPIC, record.encode(), partition=partition)
    assert producer.flush(PATIENCE_S) == 0


def event(second: int, status: str) -> str:
    at = f"2026-01-01T00:00:{second:02}Z"
    return json.dumps({"EventId": second, "DeviceId": "pump", "Timestamp": at, "Status": status})


def lags() -> list[str]:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://{METRICS}/metrics"
    ) as page:
        return [line for line in page.read().decode().splitlines() if line.startswith(LAG)]


def main() -> None:
    with node("first") as address:
        write(0, event(1, "running"), "{not JSON", event(2, "fault"))
        expect(address, "pump,2026-01-01T00:00:02Z,FAULT")
        assert lags() == [f'{LAG}{{partition="{it}"}} 0' for it in (0, 1)], lags()
        write(1, event(3, "idle"))
        expect(address, "has rows in partitions")
    admin = AdminClient({"bootstrap.servers": BROKERS})
    for deleted in admin.delete_records([TopicPartition(TOPIC, 0, 3)]).values():
        deleted.result()
    with node("second") as address:
        expect(address, "partition 0 is truncated")


if __name__ == "__main__":
    main()
