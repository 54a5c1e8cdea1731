"""Queries for the changes, right and mistaken, over the tables of pipeline.sql."""

from dataclasses import dataclass

NOW = "getvariable('now')"


@dataclass(frozen=True)
class Query:
    """The three passes. With the defaults they are right."""

    rows: str = "kept"
    time_in: str = '"timestamp"'
    time_out: str = "ts"
    partition: str = "device_id"
    order: str = "ts, delivery"
    run_order: str = ""
    end: str = f"lead(ts, 1, {NOW}) over w"
    lasts: str = "ended >= ts + interval 2 minute"
    previous: str = "shown"
    third_pass: str = "shown != status"

    def sql(self) -> str:
        window = f"window w as (partition by {self.partition} order by {self.order})"
        first = (
            f"window w as (partition by {self.partition} order by {self.run_order or self.order})"
        )
        return f"""
            with readings as (
                select device_id, delivery, status, arrival, {self.time_in} as ts
                from (from {self.rows})
                join (select rowid as delivery, arrival from raw) using (delivery)
                where status != ''),
            starts as (
                from readings {first}
                qualify status is distinct from lag(status) over w),
            spans as (
                select *, {self.end} as ended, lag(status, 1, '') over w as run_before
                from starts {window}),
            settled as (
                select *, lag(status, 1, '') over w as shown from spans where {self.lasts} {window})
            select device_id, {self.time_out} as changed_at,
                   {self.previous} as previous_status, status
            from settled where {self.third_pass}"""


def on_time(limit: str) -> str:
    late = f'raw.rowid = delivery and arrival > raw."timestamp" + interval {limit}'
    return f"kept where not exists (from raw where {late})"


def not_behind(limit: str) -> str:
    newest = 'max("timestamp") over (partition by device_id order by delivery)'
    return f'kept qualify "timestamp" >= {newest} - interval {limit}'


RIGHT = {
    "the three passes": Query(),
    "times cut to milliseconds on input": Query(time_in="date_trunc('millisecond', \"timestamp\")"),
    "ties in the other order": Query(order="ts, delivery desc"),
    "no deduplication, where every copy repeats its row": Query(rows="clean"),
    "date_diff in microseconds": Query(lasts="date_diff('microsecond', ts, ended) >= 120e6"),
}

BY_DAY = "device_id, ts::date"
LATE = "that drops late rows"
PREVIOUS = "that takes previous_status before"

# Each has the cause that must be named, and what is said in the brief form if that differs.
KNOWN: dict[str, tuple[Query, str, str | None]] = {
    "local time in the output": (
        Query(time_out="ts + interval 330 minute"),
        "whose times are 5h30m late",
        None,
    ),
    "UTC read as local time": (
        Query(time_in='"timestamp" - interval 1 hour'),
        "whose times are 1h early",
        None,
    ),
    "the time of confirmation": (Query(time_out="ts + interval 2 minute"), "that stamps a", None),
    "seconds in the output": (
        Query(time_out="date_trunc('second', ts)"),
        "that cuts times to whole seconds",
        None,
    ),
    "a column of seconds": (
        Query(time_in='"timestamp"::timestamp_s::timestamp'),
        "that rounds times to the nearest second",
        None,
    ),
    "a column of milliseconds": (
        Query(time_in='"timestamp"::timestamp_ms::timestamp'),
        "that rounds times to the nearest millisecond",
        None,
    ),
    "minutes in the output": (
        Query(time_out="time_bucket(interval 1 minute, ts)"),
        "that cuts times to whole minutes",
        None,
    ),
    "lead without a default": (Query(end="lead(ts) over w"), "that drops each device's last", None),
    "an open run always counts": (
        Query(end="lead(ts) over w", lasts="ended is null or ended >= ts + interval 2 minute"),
        "that keeps a last run",
        None,
    ),
    "partitions by day": (Query(partition=BY_DAY), "that looks at each day", None),
    "a job for each day": (
        Query(partition=BY_DAY, end=f"lead(ts, 1, least({NOW}, ts::date + interval 1 day)) over w"),
        "that looks at each day",
        None,
    ),
    "date_diff in minutes": (
        Query(lasts="date_diff('minute', ts, ended) >= 2"),
        "that measures a run by the minute",
        None,
    ),
    "rows over a minute late dropped": (Query(rows=on_time("1 minute")), LATE, None),
    # 45 s is not among the limits that are tried, and the nearest does not always fit.
    "rows over 45 seconds late dropped": (Query(rows=on_time("45 second")), LATE, "fail"),
    "overtaken rows dropped": (Query(rows=not_behind("0 second")), LATE, None),
    "order by arrival": (Query(order="delivery"), "that orders rows by arrival", None),
    "runs found in order of arrival": (
        Query(run_order="delivery"),
        "that orders rows by arrival",
        None,
    ),
    "the arrival as the time": (Query(time_in="arrival"), "that takes the arrival", None),
    "previous_status from the first pass": (Query(previous="run_before"), PREVIOUS, None),
    "the third pass on that previous_status": (
        Query(previous="run_before", third_pass="run_before != status"),
        PREVIOUS,
        None,
    ),
    "no third pass": (Query(third_pass="true"), "without the third pass", None),
    "another dwell": (Query(lasts="ended >= ts + interval 1 minute"), "whose dwell is 1m", None),
}

# No cause may be named for these.
UNKNOWN = {
    "the end of the run as its time": Query(time_out="ended"),
    "the length of the run before": Query(
        end="ts + (ts - lag(ts, 1, ts - interval 1 day) over w)",
    ),
    "descending order": Query(run_order="ts desc, delivery desc"),
    "faults left out": Query(rows="kept where status != 'FAULT'"),
    "every other row lost": Query(rows="kept where delivery % 2 = 0"),
    "no partition by device": Query(partition="1"),
    "partitions by hour": Query(partition="device_id, date_trunc('hour', ts)"),
    "the minutes of the interval": Query(lasts="minute(ended - ts) >= 2"),
    "the last hour missing": Query(rows=f'kept where "timestamp" < {NOW} - interval 1 hour'),
    "a time zone and no third pass": Query(time_out="ts + interval 1 hour", third_pass="true"),
}
