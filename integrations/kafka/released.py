"""Checks that a node reads the topics of a release, and gives that release's answers.

Run it as `kafka.sh 1 python released.py DWELLBENCH`. With `--record RELEASE` it first has that
binary fill the topics and answer, and stores both in `format-1.json.gz`.
"""

import argparse
import base64
import gzip
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from recovery import BROKERS, PARTITIONS, PATIENCE_S, Nodes

FIXTURE = Path(__file__).with_name("format-1.json.gz")
# Between them they have every kind of record that the release left in a topic.
RUNS = {
    "batches": ["equipment", "--devices", "6", "--duration", "1h"],
    "json": ["factory", "--devices", "6", "--duration", "30m"],
}
QUESTIONS = ["current", "changes", "rollup", "devices"]


@dataclass
class Record:
    """Its key and its value are in Base64."""

    partition: int
    timestamp: int
    key: str
    value: str
    headers: dict[str, str]


def text(data: bytes | str | None) -> str:
    return data.decode() if isinstance(data, bytes) else data or ""


def read(topic: str) -> list[Record]:
    consumer = Consumer({"bootstrap.servers": BROKERS, "group.id": "recorder"})
    partitions = [TopicPartition(topic, it, OFFSET_BEGINNING) for it in range(PARTITIONS)]
    count = sum(consumer.get_watermark_offsets(it)[1] for it in partitions)
    consumer.assign(partitions)
    records = []
    for message in consumer.consume(count, PATIENCE_S):
        key, value = (text(base64.b64encode(it or b"")) for it in (message.key(), message.value()))
        headers = {name: text(said) for name, said in dict(message.headers() or {}).items()}
        records.append(
            Record(message.partition() or 0, message.timestamp()[1], key, value, headers)
        )
    consumer.close()
    assert len(records) == count
    return records


def write(topic: str, records: list[Record]) -> None:
    admin = AdminClient({"bootstrap.servers": BROKERS})
    # The records keep their times, which are long past.
    admin.create_topics([NewTopic(topic, PARTITIONS, config={"retention.ms": "-1"})])[
        topic
    ].result()
    producer = Producer({"bootstrap.servers": BROKERS, "enable.idempotence": True})
    for it in records:
        key, value = base64.b64decode(it.key) or None, base64.b64decode(it.value)
        producer.produce(
            topic, value, key, it.partition, timestamp=it.timestamp, headers=[*it.headers.items()]
        )
    assert producer.flush(PATIENCE_S) == 0


def answers(nodes: Nodes, address: str, records: list[Record]) -> list[str]:
    created = next(it for it in records if it.headers.get("dwellbench") == "create/1")
    name = re.findall(rb"run-[\w-]+", base64.b64decode(created.value))[0].decode()
    return [nodes.ask(address, "query", it, "--namespace", name) for it in QUESTIONS]


def check(nodes: Nodes, topic: str, records: list[Record], expected: list[str]) -> None:
    with nodes.node(topic) as (address, _):
        if answers(nodes, address, records) != expected:
            sys.exit(f"on {topic}, a node does not give the release's answers")
    lines = [it.count("\n") - 1 for it in expected]
    print(f"{topic}: {len(records)} records give the release's {lines} rows of {QUESTIONS}")


def record(release: Nodes, today: Nodes) -> None:
    stored = {}
    for form, run in RUNS.items():
        with release.node(form) as (address, group):
            target = f"kafka://{BROKERS}/{form}?group={group}&records={form}"
            flags = ["--keep", "--timeout", "3m", "--out", str(release.work), "--target", target]
            subprocess.run([release.dwellbench, "run", *run, *flags], check=True)
            records = read(form)
            expected = answers(release, address, records)
        check(today, form, records, expected)
        stored[form] = {"records": [asdict(it) for it in records], "answers": expected}
    FIXTURE.write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dwellbench")
    parser.add_argument("--record", metavar="RELEASE", help="a binary with the feature kafka")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        today = Nodes(given.dwellbench, Path(work))
        if given.record:
            record(Nodes(given.record, Path(work)), today)
        for form, stored in json.loads(gzip.decompress(FIXTURE.read_bytes())).items():
            records = [Record(**it) for it in stored["records"]]
            write(f"stored-{form}", records)
            check(today, f"stored-{form}", records, stored["answers"])


if __name__ == "__main__":
    main()
