"""Measures messages for each second of the sender's own CPU. sender.sh starts the servers.

Each sender does a short run and a long one, and the short one is subtracted. That leaves out its
start, and the time in which the JVM compiles. dwellbench's CPU includes simulating the rows.
"""

import argparse
import json
import re
import resource
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

HTTP_GOAL = 0.5
KAFKA_GOAL = 2
MESSAGE_BYTES = 300
CONNECTIONS = 16
MESSAGE = f"""
time = "epoch_ms"
pad_to = {MESSAGE_BYTES}

[send.message]
meta = {{ id = "$event_id", type = "$kind", ts = "$timestamp" }}
device = {{ serial = "$device_id", site = "north" }}
data = {{ state = "$status", sensor = "$sensor", value = "$value" }}
"""
# This is how dwellbench writes without properties, but that it lets no record linger. Java and
# librdkafka both know these names.
PRODUCER = """
acks=all
enable.idempotence=true
linger.ms=5
compression.type=none
batch.size=1000000
"""
DEVICES = 1000
SECONDS_BETWEEN_READINGS = 5


class Sample(NamedTuple):
    messages: int
    cpu_s: float


def execute(*command: object, statuses: tuple[int, ...] = (0,)) -> tuple[str, float]:
    """Returns what the command printed, and the CPU that it took in user and system mode."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode not in statuses:
        sys.exit(f"{command[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@dataclass
class Senders:
    dwellbench: str
    url: str
    brokers: str
    jars: Path
    work: Path

    def prepare(self) -> None:
        """Writes the settings, and gives the other senders a message of dwellbench's own."""
        routes = {
            "http": f'url = "{self.url}"\nconnections = {CONNECTIONS}',
            "kafka": f'url = "kafka://{self.brokers}"\ntopic = "sender"',
        }
        for name, route in routes.items():
            (self.work / f"{name}.toml").write_text(f"format = 1\n[send]\n{route}{MESSAGE}")
        (self.work / "producer.properties").write_text(PRODUCER)
        target = self.work / "http.toml"
        preview, _ = execute(self.dwellbench, "run", "bench", "--target", target, "--preview")
        message = next(line[line.index("{") :] for line in preview.splitlines() if '{"' in line)
        if len(message) != MESSAGE_BYTES:
            sys.exit(f"the message has {len(message)} bytes, not {MESSAGE_BYTES}: {message}")
        (self.work / "message.json").write_text(message)
        (self.work / "post.lua").write_text(
            'wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\n'
            f"wrk.body = [[{message}]]\n"
        )

    def ours(self, route: str, options: list[object], rows: int) -> Sample:
        out = self.work / "run"
        command: list[object] = [self.dwellbench, "run", "bench", "--devices", DEVICES]
        command += ["--duration", f"{rows * SECONDS_BETWEEN_READINGS // DEVICES}s"]
        command += ["--target", self.work / f"{route}.toml", "--out", out, *options]
        # Nothing is read back, so the run is inconclusive.
        (out / "result.json").unlink(missing_ok=True)
        said, cpu_s = execute(*command, statuses=(3,))
        result = json.loads((out / "result.json").read_text())
        acked = result["latency"]["ack_us"]["count"]
        if acked < rows * 0.9:
            sys.exit(f"only {acked} of about {rows} rows were acked:\n{said}")
        return Sample(acked, cpu_s)

    def wrk(self, seconds: int) -> Sample:
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", self.work / "post.lua"]
        said, cpu_s = execute("wrk", *options, self.url)
        requests = re.search(r"(\d+) requests in", said)
        if not requests or "Non-2xx" in said or "Socket errors" in said:
            sys.exit(f"wrk's requests failed:\n{said}")
        return Sample(int(requests[1]), cpu_s)

    def producer_performance(self, records: int) -> Sample:
        # With --record-size it would spend its time on making random bytes.
        said, cpu_s = execute(
            *["java", "-cp", f"{self.jars}/*", "org.apache.kafka.tools.ProducerPerformance"],
            *["--topic", "sender", "--num-records", records, "--throughput", -1],
            *["--payload-file", self.work / "message.json"],
            *["--producer.config", self.work / "producer.properties"],
            *["--producer-props", f"bootstrap.servers={self.brokers}"],
        )
        if not said.splitlines()[-1].startswith(f"{records} records sent"):
            sys.exit(f"ProducerPerformance did not send every record:\n{said}")
        return Sample(records, cpu_s)


def per_cpu_second(send: Callable[[int], Sample], short: int, long: int) -> float:
    first, second = send(short), send(long)
    if second.cpu_s <= first.cpu_s:
        sys.exit("a long run took no more CPU than a short one, so the machine is too noisy")
    return (second.messages - first.messages) / (second.cpu_s - first.cpu_s)


def median_ratio(
    name: str, ours: Callable[[], float], theirs: Callable[[], float], rounds: int
) -> float:
    """Prints and returns the median of rounds in which the two take turns to go first."""
    ratios = []
    for number in range(rounds):
        rates = {it: it() for it in ((theirs, ours) if number % 2 else (ours, theirs))}
        ratios.append(rates[ours] / rates[theirs])
        print(f"  per second of CPU: dwellbench {rates[ours]:,.0f}, theirs {rates[theirs]:,.0f}")
    ratio = statistics.median(ratios)
    print(f"{name}: {ratio:.2f} times ({min(ratios):.2f} to {max(ratios):.2f})", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--dwellbench", "--url", "--brokers"):
        parser.add_argument(name, required=True)
    for name in ("--jars", "--work"):
        parser.add_argument(name, required=True, type=Path)
    parser.add_argument("--rounds", required=True, type=int)
    given = parser.parse_args()
    senders = Senders(given.dwellbench, given.url, given.brokers, given.jars, given.work)
    senders.prepare()

    def ours(route: str, short: int, long: int, *options: object) -> Callable[[], float]:
        return partial(per_cpu_second, partial(senders.ours, route, list(options)), short, long)

    wrk = partial(per_cpu_second, senders.wrk, 1, 4)
    java = partial(per_cpu_second, senders.producer_performance, 2_000_000, 6_000_000)
    direct = ours("kafka", 200_000, 4_200_000)
    properties = ("--kafka-properties", given.work / "producer.properties")
    librdkafka = ours("kafka", 200_000, 4_200_000, *properties)
    over_http = median_ratio("HTTP beside wrk", ours("http", 20_000, 170_000), wrk, given.rounds)
    over_kafka = median_ratio("Kafka beside ProducerPerformance", direct, java, given.rounds)
    median_ratio("Kafka through librdkafka, which has no goal", librdkafka, java, given.rounds)
    if over_http < HTTP_GOAL or over_kafka < KAFKA_GOAL:
        sys.exit(f"a goal is missed: {HTTP_GOAL} times over HTTP, and {KAFKA_GOAL} over Kafka")


if __name__ == "__main__":
    main()
