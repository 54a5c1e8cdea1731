{%- let whole_device = "window w as (partition by device_id order by timestamp_us, delivery\n        rows between unbounded preceding and unbounded following)" -%}
-- A device status pipeline for {{ sql }}.
-- Written by dwellbench {{ version }}: lookback {{ pipeline.lookback }}, minimum dwell {{ pipeline.min_dwell }}.
--
{%- if updates %}
-- It replaces the views that have the names below, and keeps the rows.
{%- else %}
-- It changes nothing that it did not create, and fails if one of its names is taken. To change the
-- settings of a deployment, export it with --update.
{%- endif %}
{%- if source.is_none() %}
-- Insert rows into {{ prefix }}raw in the order in which they arrive.
{%- endif %}
-- The views read all rows each time that they are asked, so they are never stale. Ask:
--
{%- if sql == Dialect::ClickHouse %}
--   select * from {{ prefix }}changes(as_of = '2026-01-02 08:00:00', since = '1900-01-01')
{%- else %}
--   select * from {{ prefix }}changes('2026-01-02T08:00:00Z')
{%- endif %}
--       the debounced state changes, among the rows stamped after `since`
--   select * from {{ prefix }}current    each device's last row
--   select * from {{ prefix }}rollup     count, mean, min and max per device, sensor and bin
--   select * from {{ prefix }}kept       the telemetry without its duplicates
--   select * from {{ prefix }}routed     every row, and what layer 1 made of it
{%- if sql != Dialect::ClickHouse %}

begin;
{%- endif %}
{%- if source.is_none() %}

-- Rows as they were sent. Times are in UTC. Leave out `arrival` to have the database stamp it.
create table {% if updates %}if not exists {% endif %}{{ prefix }}raw (
{%- if sql == Dialect::ClickHouse %}
    event_id String, device_id String, "timestamp" Nullable(DateTime64(6, 'UTC')),
    arrival DateTime64(6, 'UTC') default now64(6), kind String, status String, sensor String,
    "value" Nullable(Float64), delivery UInt64 materialized generateSnowflakeID()
) engine = MergeTree order by (device_id, delivery);
{%- else if sql == Dialect::DuckDb %}
    event_id text, device_id text, "timestamp" timestamp,
    arrival timestamp not null default make_timestamp(epoch_us(now())),
    kind text, status text, sensor text, "value" double
);
{%- else %}
    event_id text, device_id text, "timestamp" timestamptz, arrival timestamptz not null default now(),
    kind text, status text, sensor text, "value" double precision,
    delivery bigint generated always as identity
);
{%- endif %}
{%- endif %}

-- Layer 1: clean and route. Every row gets exactly one fate. Times become microseconds since 1970.
-- Differs from dwellbench: beyond ASCII, upper and lower case are those of the database.
{{ self.create() }} view {{ prefix }}routed as
{%- if let Some(source) = source %}
with texts as (
    {{ self.source_rows(source) }}
),
-- A time that is a number counts from 1970, and its size tells its unit. One without a zone is in UTC.
{%- if sql == Dialect::PostgreSql %}
-- Differs from dwellbench: broken JSON, or a date that does not exist, fails the query.
{%- endif %}
typed as (
    select sent_id, device_id, sent_kind, sent_status, sensor,
        {{ sql.read_time("timestamp_text") }} as timestamp_us,
{%- if self.has_arrivals() %}
        {{ sql.read_time("arrival_text") }} as sent_arrival_us,
{%- else %}
        0 as sent_arrival_us,
{%- endif %}
        {{ sql.read_number("value_text") }} as sent_value
    from texts
),
-- Differs from dwellbench: the table does not say in which order its rows came, so those with the
-- same arrival go by their event id and their timestamp. A row without an arrival is malformed.
numbered as (
    select *, row_number() over (order by sent_arrival_us, sent_id, timestamp_us, sensor, sent_status, sent_value) as delivery
    from typed
),
sent as (
{%- if !self.has_ids() %}
    -- The rows have no ids, so each gets one of its own.
{%- endif %}
    select *, {% if self.has_ids() %}sent_id{% else %}{{ sql.text("delivery") }}{% endif %} as event_id from numbered
),
{%- else %}
with sent as (
    select {% if sql == Dialect::DuckDb %}rowid as {% endif %}delivery,
        {% if self.has_ids() %}coalesce(given.event_id, ''){% else %}{{ sql.text("delivery") }}{% endif %} as event_id, coalesce(given.device_id, '') as device_id,
        {{ sql.micros("\"timestamp\"") }} as timestamp_us,
        {{ sql.micros("arrival") }} as sent_arrival_us,
        coalesce(given.kind, '') as sent_kind, coalesce(given.status, '') as sent_status,
        coalesce(given.sensor, '') as sensor, given."value" as sent_value
    from {{ prefix }}raw as given
),
{%- endif %}
cleaned as (
    select delivery, event_id, device_id, timestamp_us, sent_arrival_us, sensor,
        -- A device's arrivals never run backwards.
        max(sent_arrival_us) over (partition by device_id order by delivery rows unbounded preceding) as arrival_us,
        coalesce(nullif({{ sql.folding("lower") }}({{ sql.trim("sent_kind") }}), ''), 'telemetry') as kind,
        {{ sql.folding("upper") }}({{ sql.trim("sent_status") }}) as clean_status,
        -- Halves are rounded away from zero, and a value that is not finite is missing.
        {{ rules.value() }} as "value"
    from sent
),
judged as (
    select *, case
        when {{ rules.lacks_id() }} or device_id = '' or timestamp_us is null or sent_arrival_us is null then 'malformed'
{%- if self.has_arrivals() %}
        when timestamp_us - arrival_us > {{ pipeline.future_limit.micros() }} then 'quarantined' -- {{ pipeline.future_limit }}
{%- endif %}
        when {{ rules.has_ignored_status() }} or {{ rules.has_kind(pipeline.ignored_kinds) }} then 'ignored'
        when {{ rules.has_kind(pipeline.alarm_kinds) }} then 'alarms'
        when {{ rules.has_kind(pipeline.telemetry_kinds) }} then 'telemetry'
        else 'unrecognised' end as fate
    from cleaned
)
select delivery, event_id, device_id, timestamp_us, arrival_us, kind,
{%- if let Some(status) = rules.status() %}
    -- Between the limits a row has no status, and a row without a status is no state.
    case when fate <> 'telemetry' then clean_status else {{ status }} end as status,
{%- else %}
    clean_status as status,
{%- endif %}
    sensor, "value", fate
from judged{% if sql == Dialect::ClickHouse %}
settings precise_float_parsing = 1{% endif %};

-- Layer 2: deduplicate, current state, rollups.

{% if self.lookback().is_some() -%}
-- A row is a duplicate if a kept row with its key arrived within the {{ pipeline.lookback }} before it. A dropped
-- copy does not extend that time, so the copies of a key are followed from one kept row to the next.
{%- else -%}
-- A row is a duplicate if its device has ever sent its key before.
{%- endif %}
{{ self.create() }} view {{ prefix }}kept as
with {% if self.lookback().is_some() && sql != Dialect::ClickHouse %}recursive {% endif %}keyed as (
    select *, {{ rules.key_text() }} as key_text, {{ rules.key_time() }} as key_us
    from {{ prefix }}routed where fate = 'telemetry'
),
{%- if let Some(lookback) = self.lookback() %}
{%- if sql == Dialect::ClickHouse %}
copies as (
    select device_id,
        arraySort(c -> c.1, groupArray((delivery, assumeNotNull(arrival_us), event_id, timestamp_us, status, sensor, "value"))) as all_copies
    from keyed group by device_id, key_text, key_us
),
chosen as (
    select device_id, one.1 as delivery, one.2 as arrival_us, one.3 as event_id, one.4 as timestamp_us,
        one.5 as status, one.6 as sensor, one.7 as "value"
    from copies
    array join arrayFold((so_far, c) -> if(c.2 - so_far[-1].2 > {{ lookback }}, arrayPushBack(so_far, c), so_far),
        all_copies, arraySlice(all_copies, 1, 1)) as one
)
{%- else %}
copies as materialized (
    select *, row_number() over (partition by device_id, key_text, key_us order by delivery) as copy_number,
        count(*) over (partition by device_id, key_text, key_us order by arrival_us
            range between unbounded preceding and {{ lookback }} following) + 1 as next_kept
    from keyed
),
chosen as (
    select * from copies where copy_number = 1
    union all
    select later.* from chosen join copies as later
        on later.device_id = chosen.device_id and later.key_text = chosen.key_text
        and later.key_us = chosen.key_us and later.copy_number = chosen.next_kept
    where later.copy_number > 1
)
{%- endif %}
{%- else %}
chosen as (
    select * from (
        select *, row_number() over (partition by device_id, key_text, key_us order by delivery) as copy_number
        from keyed
    ) as copies where copy_number = 1
)
{%- endif %}
select device_id, event_id, {{ sql.time("timestamp_us") }} as "timestamp", status, sensor, "value",
    timestamp_us, arrival_us, delivery
from chosen;

{{ self.create() }} view {{ prefix }}current as
select device_id, "timestamp", status, sensor, "value" from (
    select *, row_number() over (partition by device_id order by timestamp_us desc, delivery desc) as age
    from {{ prefix }}kept
) as ranked where age = 1;

-- The bins are {{ pipeline.bin }} wide.
{{ self.create() }} view {{ prefix }}rollup as
select device_id, sensor, {{ sql.time("bin_us") }} as bin,
    count(*) as "count", avg("value") as mean, min("value") as "min", max("value") as "max"
from (
    select *, timestamp_us - (timestamp_us % {{ pipeline.bin.micros() }} + {{ pipeline.bin.micros() }}) % {{ pipeline.bin.micros() }} as bin_us
    from {{ prefix }}kept where "value" is not null
) as binned group by device_id, sensor, bin_us;

-- Layer 3: state changes. A state is reported once it has lasted its dwell, and a late row can take
-- a change back. A device's first row has no previous status and is not a change.
{%- if sql == Dialect::ClickHouse %}
{{ self.create() }} view {{ prefix }}changes as
{%- else if sql == Dialect::DuckDb %}
{{ self.create() }} macro {{ prefix }}changes(as_of, since := null) as table
{%- else %}
{{ self.create() }} function {{ prefix }}changes(as_of timestamptz default now(), since timestamptz default null)
returns table (device_id text, changed_at timestamptz, previous_status text, status text)
language sql stable as $$
{%- endif %}
with states as (
    select device_id, timestamp_us, delivery, status, {{ sql.shifted("lag", "status", 1) }} as status_before
    from {{ prefix }}kept
    where status <> '' and coalesce(timestamp_us > {{ sql.parameter("since") }}, true)
    {{ whole_device }}
),
-- The first row of each run of equal statuses. Damping looks one run further back than it allows.
runs as (
    select device_id, timestamp_us, delivery, status,
        coalesce({{ sql.shifted("lead", "timestamp_us", 1) }}, {{ sql.parameter("as_of") }}) as ended_us,
        {{ rules.dwell() }} as dwell_us
    from states where status <> coalesce(status_before, '')
    {{ whole_device }}
),
lasting as (
    select device_id, timestamp_us, status, coalesce({{ sql.shifted("lag", "status", 1) }}, '') as previous_status
    from runs where ended_us - timestamp_us >= dwell_us
    {{ whole_device }}
)
-- Dropping a flap can leave the same status on both of its sides.
select device_id, {{ sql.time("timestamp_us") }} as changed_at, previous_status, status
from lasting where status <> previous_status{% if sql == Dialect::PostgreSql %}
$${% endif %};
{%- if sql != Dialect::ClickHouse %}

commit;
{%- endif %}

