"""Stands in for an Eventstream while a command runs, and exits as the command does.

It reads the topic `source`, and writes each device's current state to the topic `destination`.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

BROKERS = os.environ["KAFKA_BROKERS"]


def current_states(events: list[bytes]) -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory() as out:
        shape = [os.environ["DWELLBENCH"], "shape", "-", "--out", out]
        subprocess.run(shape, input=b"\n".join(events), check=True, capture_output=True)
        return list(csv.DictReader(Path(out, "current.csv").read_text().splitlines()))


def main() -> int:
    admin = AdminClient({"bootstrap.servers": BROKERS})
    for made in admin.create_topics([NewTopic("source", 1), NewTopic("destination", 1)]).values():
        made.result(60)
    producer = Producer({"bootstrap.servers": BROKERS})
    consumer = Consumer(
        {
            "bootstrap.servers": BROKERS,
            "group.id": "eventstream",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
        }
    )
    consumer.subscribe(["source"])
    events: list[bytes] = []
    with subprocess.Popen(sys.argv[1:]) as command:
        while command.poll() is None:
            if records := [it for it in consumer.consume(100_000, 0.5) if not it.error()]:
                events += [record.value() or b"" for record in records]
                for state in current_states(events):
                    producer.produce("destination", json.dumps(state), state["device_id"])
                producer.flush(60)
                consumer.commit(asynchronous=False)
    consumer.close()
    return command.returncode


if __name__ == "__main__":
    sys.exit(main())
