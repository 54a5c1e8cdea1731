"""The job in Polars."""

from pathlib import Path

import polars as pl
from polars import col

from job import BIN, FUTURE_LIMIT, Change

TIME = pl.Datetime("us", "UTC")
# Sorting once and comparing neighbours is faster than a window for each device.
SAME_DEVICE = col("device_id").eq_missing(col("device_id").shift())
BEGINS_RUN = ~SAME_DEVICE | col("status").ne_missing(col("status").shift())


class Job:
    def load(self, events: Path) -> None:
        types = {"event_id": pl.String(), "timestamp": TIME, "arrival": TIME, "value": pl.Float64()}
        labels = dict.fromkeys(["device_id", "sensor"], pl.Categorical())
        self._raw = pl.read_csv(events, schema_overrides=types | labels).with_columns(
            col("timestamp", "arrival").cast(pl.Int64)
        )

    def keep(self) -> None:
        status = col("status").fill_null("").str.strip_chars().str.to_uppercase()
        kind = col("kind").fill_null("").str.strip_chars().str.to_lowercase()
        value = (col("value") * 10).round(mode="half_away_from_zero") / 10
        self._kept = (
            self._raw.lazy()
            .with_row_index("delivery")
            .with_columns(status.cast(pl.Categorical), value)
            .filter(
                col("event_id") != "",
                col("device_id").is_not_null(),
                col("timestamp") <= col("arrival") + FUTURE_LIMIT,
                kind.is_in(["", "telemetry"]),
                col("status") != "HEARTBEAT",
            )
            .unique(["device_id", "event_id"], keep="first")
            .select("device_id", "timestamp", "delivery", "status", "sensor", "value")
            .collect()
        )
        last = (col("timestamp").cast(pl.Int128) * 2**32 + col("delivery")).arg_max()
        self._latest = self._kept.group_by("device_id").agg(pl.all().get(last))
        value = col("value")
        self._bins = (
            self._kept.lazy()
            .drop_nulls("value")
            .group_by("device_id", "sensor", col("timestamp") // BIN)
            .agg(count=pl.len(), mean=value.mean(), min=value.min(), max=value.max())
            .collect()
        )

    def find_runs(self) -> None:
        self._runs = (
            self._kept.lazy()
            .filter(col("status") != "")
            .sort(col("device_id").to_physical(), "timestamp", "delivery")
            .select("device_id", "timestamp", "status")
            .filter(BEGINS_RUN)
            .collect()
        )

    def changes(self, now: int, dwell: int) -> list[Change]:
        ended = pl.when(SAME_DEVICE.shift(-1)).then(col("timestamp").shift(-1)).otherwise(now)
        previous = pl.when(SAME_DEVICE).then(col("status").shift().cast(pl.String))
        return (
            self._runs.filter(ended - col("timestamp") >= dwell)
            .filter(BEGINS_RUN)
            .select("device_id", "timestamp", previous.fill_null("").alias("previous"), "status")
            .rows()
        )
