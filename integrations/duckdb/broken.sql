-- Run after pipeline.sql. It writes the changes as they are often written, and `check` says what is wrong:
--
--   cat pipeline.sql broken.sql | duckdb
--   dwellbench check factory --duration 4h --changes broken.csv
copy (
    select device_id, changed_at, status,
           lag(status, 1, '') over (partition by device_id order by changed_at, delivery) as previous_status
    from lasting
) to 'broken.csv';
