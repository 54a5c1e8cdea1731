"""Times how soon a new engine node answers, on one topic and on another ten times as long.

Run it as `kafka.sh 1 python recovery.py DWELLBENCH`. It exits with 1 if an answer differs, also
once the records before the checkpoints are deleted, or if a compacted topic is not refused.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

BROKERS = os.environ["KAFKA_BROKERS"]
PARTITIONS = 4
PATIENCE_S = 120
# Lookback and retention are full after two hours, so a longer topic leaves no more state.
SCENARIO = """
fleet.devices = 200
group = [{ name = "pump", interval = "5s", sensors.temperature.level = 50 }]
noise = { resends = {}, flaps = {} }
pipeline = { lookback = "1h", retention = { rollup = "2h", changes = "2h", tables = "2h" } }
"""


@dataclass
class Nodes:
    dwellbench: str
    work: Path

    def command(self, topic: str, group: str) -> list[str]:
        flags = ["--topic", topic, "--group", group, "--partitions", str(PARTITIONS)]
        return [self.dwellbench, "engine", "--listen", "0", "--kafka", BROKERS, *flags]

    @contextmanager
    def node(self, topic: str) -> Iterator[tuple[str, str]]:
        """Gives a node's address and its group, which is new, so that no timeout is waited out."""
        group = uuid.uuid4().hex
        with (
            (self.work / "log").open("w") as log,
            subprocess.Popen(
                self.command(topic, group), stdout=subprocess.PIPE, stderr=log, text=True
            ) as process,
        ):
            assert process.stdout
            try:
                yield "grpc://" + process.stdout.readline().split()[-1], group
            finally:
                process.kill()

    def ask(self, address: str, *question: str) -> str:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            command = [self.dwellbench, *question, "--target", address]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode == 0:
                return done.stdout
            if done.returncode != 3 or time.monotonic() > deadline:
                sys.exit(f"{question[0]} exited with {done.returncode}:\n{done.stderr}")
            time.sleep(0.02)

    def answers(self, address: str) -> list[str]:
        """The rows and devices so far, the current states, and the last hour's changes and bins."""
        name, *_, rows, devices, _, _ = self.ask(address, "namespaces").splitlines()[1].split()
        questions = [["current"], ["changes", "--window", "1h"], ["rollup", "--window", "1h"]]
        tables = [self.ask(address, "query", *it, "--namespace", name) for it in questions]
        return [rows, devices, *tables]

    def fill(self, topic: str, hours: int, records: str) -> list[str]:
        """Returns the answers of the node that has read every record."""
        scenario = self.work / "scenario.toml"
        scenario.write_text(SCENARIO)
        with self.node(topic) as (address, group):
            self.ask(address, "namespaces")
            run = ["run", str(scenario), "--duration", f"{hours}h", "--out", str(self.work)]
            target = f"kafka://{BROKERS}/{topic}?group={group}&records={records}"
            command = [self.dwellbench, *run, "--keep", "--timeout", "3m", "--target", target]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            return self.answers(address)

    def recover(self, topic: str, expected: list[str]) -> float:
        """Returns the seconds from a node's start until it has answered for the whole topic."""
        began = time.monotonic()
        with self.node(topic) as (address, _):
            self.ask(address, "namespaces")
            seconds = time.monotonic() - began
            if self.answers(address) != expected:
                sys.exit(f"a node that recovered {topic} gives other answers")
        return seconds

    def delete_what_checkpoints_cover(self, topic: str, admin: AdminClient) -> None:
        gained = re.findall(r"partition=(\d+) from_offset=(\d+)", (self.work / "log").read_text())
        offsets = [TopicPartition(topic, int(number), int(offset)) for number, offset in gained]
        if len(offsets) != PARTITIONS or not all(it.offset > 0 for it in offsets):
            sys.exit(f"not every partition began at a checkpoint: {gained}")
        for deleted in admin.delete_records(offsets).values():
            deleted.result()

    def refuse_compaction(self, admin: AdminClient) -> None:
        topic = NewTopic("compacted", PARTITIONS, config={"cleanup.policy": "compact"})
        for created in admin.create_topics([topic]).values():
            created.result()
        command = self.command("compacted", "any")
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
        if done.returncode != 2 or "cleanup.policy=compact" not in done.stderr:
            sys.exit(f"a compacted topic was not refused:\n{done.stderr}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dwellbench")
    parser.add_argument("--hours", type=int, default=3, help="of the shorter topic")
    parser.add_argument("--records", choices=["json", "batches"], default="json")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    admin = AdminClient({"bootstrap.servers": BROKERS})
    with tempfile.TemporaryDirectory() as work:
        nodes = Nodes(given.dwellbench, Path(work))
        nodes.refuse_compaction(admin)
        hours = {"short": given.hours, "long": 10 * given.hours}
        expected = {topic: nodes.fill(topic, hours[topic], given.records) for topic in hours}
        rounds = [[nodes.recover(it, expected[it]) for it in hours] for _ in range(given.rounds)]
        medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
        for topic, seconds in zip(hours, medians, strict=True):
            print(f"{expected[topic][0]} rows: {seconds:.2f} s")
        print(f"the longer topic takes {medians[1] / medians[0]:.2f} times as long")
        nodes.delete_what_checkpoints_cover("long", admin)
        nodes.recover("long", expected["long"])


if __name__ == "__main__":
    main()
