"""Spark Structured Streaming: cleans, deduplicates within a watermark, rolls up and debounces.

It reads JSON events from one topic and writes its results to another. After each micro-batch it
commits the offsets that it has finished, by which dwellbench measures its latency.
"""

import argparse
import json
import pickle
from collections.abc import Iterable, Iterator

import pandas as pd
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as f
from pyspark.sql.streaming import listener
from pyspark.sql.streaming.state import GroupState, GroupStateTimeout

from device import Device, Reading

EVENT = """event_id string, device_id string, timestamp timestamp, arrival timestamp,
           kind string, status string, sensor string, value double"""


def tidy(name: str) -> Column:
    return f.regexp_replace(f.coalesce(name, f.lit("")), r"(?U)^\s+|\s+$", "")


def clean(records: DataFrame) -> DataFrame:
    events = records.select(f.from_json(f.col("value").cast("string"), EVENT).alias("event"))
    return (
        events.select("event.*")
        .withColumns({"status": f.upper(tidy("status")), "kind": f.lower(tidy("kind"))})
        .where("event_id != '' and device_id != '' and timestamp <= arrival + interval 5 minutes")
        .where("kind in ('', 'telemetry') and status != 'HEARTBEAT'")
        .withColumn("value", f.round(f.col("value") * 10) / 10)
    )


def shape(
    dwell: int, key: tuple[str], frames: Iterable[pd.DataFrame], state: GroupState
) -> Iterator[pd.DataFrame]:
    device = pickle.loads(state.get[0]) if state.exists else Device()
    columns = ["timestamp_us", "arrival_us", "status", "sensor", "value"]
    readings = [
        Reading(timestamp, arrival, status, sensor, None if pd.isna(value) else value)
        for frame in frames
        for timestamp, arrival, status, sensor, value in zip(
            *(frame[name].tolist() for name in columns), strict=True
        )
    ]
    records = device.take(readings, state.getCurrentWatermarkMs() * 1000, dwell)
    state.update((pickle.dumps(device),))
    if records:
        texts = [json.dumps({"device_id": key[0]} | record) for record in records]
        yield pd.DataFrame({"key": key[0], "value": texts})


def results(records: DataFrame, watermark: str, dwell: int) -> DataFrame:
    kept = (
        clean(records)
        .withWatermark("timestamp", watermark)
        .dropDuplicatesWithinWatermark(["device_id", "event_id"])
    )
    readings = kept.select(
        *["device_id", "timestamp", "status", "value"],
        f.coalesce("sensor", f.lit("")).alias("sensor"),
        f.unix_micros("timestamp").alias("timestamp_us"),
        f.unix_micros("arrival").alias("arrival_us"),
    )
    return readings.groupBy("device_id").applyInPandasWithState(
        lambda key, frames, state: shape(dwell, key, frames, state),
        outputStructType="key string, value string",
        stateStructType="device binary",
        outputMode="update",
        timeoutConf=GroupStateTimeout.NoTimeout,
    )


class Committer(listener.StreamingQueryListener):
    """Spark keeps its offsets in its checkpoint. This shows them to Kafka's own tools."""

    def __init__(self, brokers: str, group: str) -> None:
        self._consumer = Consumer({"bootstrap.servers": brokers, "group.id": group})

    def onQueryProgress(self, event: listener.QueryProgressEvent) -> None:
        ends = json.loads(event.progress.sources[0].endOffset)
        offsets = [
            TopicPartition(topic, int(partition), offset)
            for topic, partitions in ends.items()
            for partition, offset in partitions.items()
        ]
        self._consumer.commit(offsets=offsets, asynchronous=False)
        if event.progress.batchId == 0:
            print("ready", flush=True)

    def onQueryStarted(self, event: listener.QueryStartedEvent) -> None:
        pass

    def onQueryTerminated(self, event: listener.QueryTerminatedEvent) -> None:
        pass


def create_missing(brokers: str, topics: list[str]) -> None:
    admin = AdminClient({"bootstrap.servers": brokers})
    for topic in set(topics) - set(admin.list_topics(timeout=30).topics):
        admin.create_topics([NewTopic(topic, num_partitions=2)])[topic].result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brokers", required=True)
    parser.add_argument("--checkpoint", required=True)
    parser.add_argument("--input", default="events")
    parser.add_argument("--output", default="results")
    parser.add_argument("--group", default="spark")
    parser.add_argument("--watermark", default="10 minutes")
    parser.add_argument("--dwell-seconds", type=int, default=120)
    given = parser.parse_args()

    create_missing(given.brokers, [given.input, given.output])
    spark = SparkSession.builder.appName("dwellbench").getOrCreate()
    spark.streams.addListener(Committer(given.brokers, given.group))
    kafka = {"kafka.bootstrap.servers": given.brokers}
    records = spark.readStream.format("kafka").options(subscribe=given.input, **kafka).load()
    (
        results(records, given.watermark, given.dwell_seconds * 1_000_000)
        .writeStream.format("kafka")
        .options(topic=given.output, checkpointLocation=given.checkpoint, **kafka)
        .outputMode("update")
        .start()
        .awaitTermination()
    )


if __name__ == "__main__":
    main()
