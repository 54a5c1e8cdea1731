"""Checks that a target file's messages are stored once and in order when a broker dies under load.

Run it as `kafka.sh 3 python failover.py DWELLBENCH`. The same fleet is sent twice: through
librdkafka to unharmed brokers, and then by dwellbench's own writer while a broker is killed.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from recovery import BROKERS, PATIENCE_S

PARTITIONS = 6
PID_FILES = Path(__file__).parents[2] / "target" / "pids"
FLEET = ["bench", "--devices", "200", "--duration", "1h", "--timeout", "2m"]
INCONCLUSIVE = 3


def start(dwellbench: str, work: Path, topic: str, *options: str) -> subprocess.Popen[bytes]:
    target = work / f"{topic}.toml"
    target.write_text(
        f'format = 1\n[send]\nurl = "kafka://{BROKERS}"\ntopic = "{topic}"\n'
        f"partitions = {PARTITIONS}\n"
        'message = { id = "$event_id", at = "$timestamp", state = "$status" }\n'
    )
    flags = ["--target", str(target), "--out", str(work / topic), *options]
    return subprocess.Popen([dwellbench, "run", *FLEET, *flags])


def count(consumer: Consumer, topic: str) -> int:
    partitions = (TopicPartition(topic, it) for it in range(PARTITIONS))
    return sum(consumer.get_watermark_offsets(it, PATIENCE_S)[1] for it in partitions)


def stored(consumer: Consumer, topic: str) -> dict[bytes, list[bytes | None]]:
    """Returns each device's messages in order, without the run's part of its id."""
    consumer.assign([TopicPartition(topic, it, OFFSET_BEGINNING) for it in range(PARTITIONS)])
    by_device = defaultdict(list)
    for message in consumer.consume(count(consumer, topic), PATIENCE_S):
        by_device[(message.key() or b"").partition(b"@")[0]].append(message.value())
    return by_device


def process_id(broker: str) -> int:
    return int((PID_FILES / f"kafka-{broker.rpartition(':')[2]}.pid").read_text())


def kill_with_acks_outstanding() -> None:
    """While the third broker is frozen, the first one's batches reach the second, unacked."""
    first, _, third = map(process_id, BROKERS.split(","))
    os.kill(third, signal.SIGSTOP)
    try:
        time.sleep(1)
        os.kill(first, signal.SIGKILL)
    finally:
        os.kill(third, signal.SIGCONT)


def main() -> None:
    dwellbench, *survivors = sys.argv[1], *BROKERS.split(",")[1:]
    settings = {"bootstrap.servers": ",".join(survivors), "group.id": "reader", "log_level": "0"}
    with tempfile.TemporaryDirectory() as folder:
        work, consumer = Path(folder), Consumer(dict(settings))
        (work / "properties").write_text("compression.type=lz4\n")
        properties = ["--kafka-properties", str(work / "properties")]
        # Nothing is read back, so both runs are inconclusive.
        assert start(dwellbench, work, "unharmed", *properties).wait() == INCONCLUSIVE
        expected, total = stored(consumer, "unharmed"), count(consumer, "unharmed")

        with start(dwellbench, work, "harmed", "--rate", "20k") as run:
            consumer.assign([TopicPartition("harmed", 0, OFFSET_BEGINNING)])
            deadline = time.monotonic() + PATIENCE_S
            while (first := consumer.poll(1)) is None or first.error():
                assert time.monotonic() < deadline, "no message came"
                consumer.assign([TopicPartition("harmed", 0, OFFSET_BEGINNING)])
            before = count(consumer, "harmed")
            kill_with_acks_outstanding()
        assert run.returncode == INCONCLUSIVE
        assert before < total, "the load had ended before the broker was killed"
        if stored(Consumer(dict(settings)), "harmed") != expected:
            sys.exit(
                "after a broker was killed, the topic does not hold each message once, in order"
            )
    print(f"{total} messages are stored once and in order; a broker was killed after {before}")


if __name__ == "__main__":
    main()
