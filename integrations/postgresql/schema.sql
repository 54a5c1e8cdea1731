-- A trigger cleans and deduplicates the readings as they are copied in. Queries do the rest, so a
-- late reading needs no repair.

create table readings (
    machine text not null,
    id text not null,
    ts timestamptz(3) not null,
    received timestamptz(3) not null,
    payload jsonb,
    -- The trigger fills these from the payload.
    state text,
    sensor text,
    value double precision,
    seq bigint generated always as identity
);

create index on readings (machine, id);

create function admit() returns trigger language plpgsql as $$
declare
    tenths double precision := (new.payload #>> '{data,value}')::double precision * 10;
begin
    new.state := upper(trim(new.payload #>> '{data,state}'));
    new.sensor := new.payload #>> '{data,sensor}';
    -- round() would take a half to the even neighbour.
    new.value := sign(tenths) * floor(abs(tenths) + 0.5) / 10;
    if coalesce(new.machine, '') = '' or coalesce(new.id, '') = '' or new.ts is null
        or new.ts > new.received + interval '5 minutes'
        or lower(trim(new.payload ->> 'type')) not in ('', 'telemetry')
        or new.state = 'HEARTBEAT'
    then
        return null;
    end if;
    if exists (
        select from readings kept
        where kept.machine = new.machine and kept.id = new.id
            and kept.received >= new.received - interval '6 hours'
    ) then
        return null;
    end if;
    return new;
end $$;

create trigger admit before insert on readings for each row execute function admit();

create view latest as
select distinct on (machine) machine, ts, state, sensor, value
from readings
order by machine, ts desc, seq desc;

create view minutes as
select machine, sensor, date_trunc('minute', ts) as minute,
    count(*) as n, avg(value) as average, min(value) as low, max(value) as high
from readings
where value is not null
group by machine, sensor, minute;

-- The states that lasted two minutes, of the machines whose names match a pattern.
create function state_changes(machines text, as_of timestamptz)
returns table (machine text, since timestamptz, was text, state text)
language sql stable as $$
    with ordered as (
        select machine, ts, seq, state, lag(state) over by_time as before
        from readings
        where machine like machines and state <> ''
        window by_time as (partition by machine order by ts, seq)
    ), runs as (
        select machine, ts, seq, state, lead(ts, 1, as_of) over by_time as until
        from ordered
        where state is distinct from before
        window by_time as (partition by machine order by ts, seq)
    ), settled as (
        select machine, ts, lag(state) over by_time as was, state
        from runs
        where until - ts >= interval '2 minutes'
        window by_time as (partition by machine order by ts, seq)
    )
    select * from settled where state is distinct from was
$$;
