-- The three layers in DuckDB, with the default settings, for a file that spans less than the lookback:
--
--   dwellbench generate factory --duration 4h --out events.csv
--   duckdb < pipeline.sql
--   dwellbench check factory --duration 4h --changes changes.csv \
--       --kept kept.csv --current current.csv --rollup rollup.csv

-- A table keeps the order of its file, so rowid is the order of delivery.
create table raw as
from read_csv('events.csv', types = {
    'event_id': 'text', 'device_id': 'text', 'timestamp': 'timestamp', 'arrival': 'timestamp',
    'kind': 'text', 'status': 'text', 'sensor': 'text', 'value': 'double'});

-- The end of the scenario, which is on a whole minute.
set variable now = (
    select date_trunc('minute', max(arrival) - interval 1 microsecond) + interval 1 minute from raw);

create macro tidy(text) as regexp_replace(coalesce(text, ''), '^[\s\pZ]+|[\s\pZ]+$', '', 'g');

create view clean as
select rowid as delivery, event_id, device_id, "timestamp", upper(tidy(status)) as status,
       coalesce(sensor, '') as sensor, round("value" * 10) / 10 as "value"
from raw
where event_id != '' and device_id != '' and "timestamp" <= arrival + interval 5 minute
  and lower(tidy(kind)) in ('', 'telemetry') and upper(tidy(status)) != 'HEARTBEAT';

create table kept as
from clean
qualify row_number() over (partition by device_id, event_id order by delivery) = 1;

copy (select device_id, event_id, "timestamp" from kept) to 'kept.csv';

copy (
    select device_id, "timestamp", status, sensor, "value" from kept
    qualify row_number() over (partition by device_id order by "timestamp" desc, delivery desc) = 1
) to 'current.csv';

copy (
    select device_id, sensor, date_trunc('minute', "timestamp") as bin, count(*) as count,
           avg("value") as mean, min("value") as min, max("value") as max
    from kept where "value" is not null group by all
) to 'rollup.csv';

-- First pass: the first row of each run of equal statuses.
create view runs as
select device_id, "timestamp" as changed_at, delivery, status from kept where status != ''
qualify status is distinct from
    lag(status) over (partition by device_id order by "timestamp", delivery);

-- Second pass: the runs that outlast the dwell.
create view lasting as
from runs
qualify lead(changed_at, 1, getvariable('now'))
    over (partition by device_id order by changed_at, delivery) >= changed_at + interval 2 minute;

copy (
    select device_id, changed_at, status,
           lag(status, 1, '') over (partition by device_id order by changed_at, delivery) as previous_status
    from lasting
    qualify previous_status != status -- Third pass: without a flap between them, two runs are one.
) to 'changes.csv';
