//! One device: when it speaks, and what it says.

use dwellbench_proto::{FleetTime, Span};

use crate::incidents::Incidents;
use crate::life::{GroupModel, Life, SensorModel};
use crate::link::Link;
use crate::model::Model;
use crate::noise::{BrokenClock, Chatter, Clock, Counter, Misreporter, Remark};
use crate::random::{self, mix};
use crate::row::{Output, SimRow};
use crate::{NoiseCounts, labels};

/// A device's state. A noise that spares it takes no more room than a pointer.
///
/// It moves from event to event, and its rows do not depend on where [`run`](Self::run) pauses.
#[derive(Debug)]
pub struct Device {
    index: u32,
    group: u8,
    lacks_ids: bool,
    /// With the time of a reading, it gives that reading's key.
    identity: u64,
    life: Life,
    next_periodic: FleetTime,
    next_reading: FleetTime,
    next_remark: FleetTime,
    /// Readings before this are true, with no need to fetch the flapper from memory.
    steady_until: FleetTime,
    flapper: Option<Box<Misreporter>>,
    chatter: Chatter,
    clock: Option<Clock>,
    broken_clock: Option<Box<BrokenClock>>,
    counter: Option<Box<Counter>>,
    incidents: Option<Box<Incidents>>,
    link: Link,
}

impl Device {
    pub fn new(model: &Model, index: u32, counts: &mut NoiseCounts) -> Self {
        let (noise, start) = (&model.noise, model.start);
        let group = model.group_of(index);
        let settings = &model.groups[group].settings;
        let mut random = model.readings.stream(index);
        // Devices are out of step. One that seldom reports still says where it stands early on.
        let spread = if settings.on_change || settings.interval == Span::UNLIMITED {
            settings.interval.min(Span::from_mins(1))
        } else {
            settings.interval
        };
        let first = start + random::part_of(spread, random.bits());
        let can_flap = settings.states.len() > 1;
        let chatter = Chatter::new(&noise.chatter, index, start);
        let (life, flaps) = (model.life(index), noise.flaps.as_ref().filter(|_| can_flap));
        let flapper =
            flaps.map(|on| Misreporter::new(on, &model.groups[group], &life, index).into());
        let mut device = Self {
            index,
            group: group.try_into().expect("groups are limited"),
            lacks_ids: model.carried.lacks_id
                || noise.no_ids.as_ref().is_some_and(|on| on.strikes(index)),
            identity: random.bits(),
            life,
            next_periodic: first,
            next_reading: first,
            next_remark: chatter.due(),
            steady_until: start,
            flapper,
            chatter,
            clock: noise.clocks.as_ref().map(|on| Clock::new(on, index, start)),
            broken_clock: noise
                .broken_clocks
                .as_ref()
                .and_then(|on| BrokenClock::new(on, index, start))
                .map(Box::new),
            counter: noise
                .counter_ids
                .as_ref()
                .and_then(|on| Counter::new(on, index, start))
                .map(Box::new),
            incidents: Incidents::new(model, settings, index).map(Box::new),
            link: Link::new(model, index, counts),
        };
        device.plan_reading(&model.groups[group]);
        device
    }

    /// The time of its next event. No row that it has yet to make arrives before this.
    #[inline]
    pub fn due(&self) -> FleetTime {
        self.next_reading.min(self.next_remark).min(self.link.due())
    }

    /// Reads a word from each part of the device. Doing so for many in a row overlaps their cache
    /// misses.
    #[inline]
    pub fn touch(&self) -> i64 {
        self.due().0
            ^ self.life.ends_at.0
            ^ self.identity.cast_signed()
            ^ i64::from(self.index)
            ^ i64::from(self.clock.is_some())
            ^ i64::from(self.counter.is_some())
    }

    pub fn rows_sent(&self) -> u32 {
        self.link.rows_sent()
    }

    /// Runs every event up to `through`, and on until it has run `events` or the fleet ends.
    pub fn run(
        &mut self,
        model: &Model,
        through: FleetTime,
        events: u32,
        output: &mut Output<impl FnMut(SimRow)>,
    ) {
        let group = &model.groups[usize::from(self.group)];
        for event in 0_u64.. {
            let now = self.due();
            if now > model.end {
                return self.link.finish(model, &mut output.counts);
            }
            if now > through && event >= events.into() {
                return;
            }
            while self.life.ends_at <= now {
                self.life.next_episode(group);
            }
            if now == self.next_reading {
                self.read(model, group, now, output);
            } else if now == self.next_remark {
                self.remark(model, group, now, output);
            } else {
                self.link.drain(model, output);
            }
        }
    }

    #[inline]
    fn plan_reading(&mut self, group: &GroupModel) {
        self.next_reading = self.next_periodic;
        if group.settings.on_change {
            let flap = self.flapper.as_ref().map_or(FleetTime::MAX, |flapper| flapper.next_edge());
            self.next_reading = self.next_periodic.min(self.life.ends_at).min(flap);
        }
    }

    #[inline(always)]
    fn read(
        &mut self,
        model: &Model,
        group: &GroupModel,
        now: FleetTime,
        output: &mut Output<impl FnMut(SimRow)>,
    ) {
        let key = mix(self.identity.wrapping_add(now.since(model.start).micros().cast_unsigned()));
        let mut state = self.life.state;
        if now >= self.steady_until
            && let (Some(flapper), Some(flaps)) = (&mut self.flapper, &model.noise.flaps)
        {
            (state, self.steady_until) =
                flapper.report(flaps, now, (group, &self.life), &mut output.counts);
        }
        if state == self.life.state {
            state = self.unless_flapping(group, now);
        }
        let mut row = self.message(model, key, now, &mut output.counts);
        row.status = group.states[state].status;
        row.misreported = state != self.life.state;
        if self.is_dead(now) {
            // It keeps its schedule, so that its rows after the repair are as they would have been.
        } else if group.sensors.len() > 1 {
            self.send_each_sensor(model, group, SimRow { id_names_sensor: true, ..row }, output);
        } else {
            self.link.send(model, self.with_value(row, group, group.sensors.first()), output);
        }
        if now == self.next_periodic {
            let (shortest, slack) = group.interval;
            self.next_periodic = now + shortest + random::part_of(slack, key);
            if let Some(shift) = group.behaviour.as_ref().and_then(|own| own.silent_until(now)) {
                self.next_periodic = self.next_periodic.max(shift + random::part_of(shortest, key));
            }
        }
        self.plan_reading(group);
    }

    /// Apart from `read`, where the compiler would prepare every noise for the loop, on or not.
    #[inline(never)]
    fn send_each_sensor(
        &mut self,
        model: &Model,
        group: &GroupModel,
        row: SimRow,
        output: &mut Output<impl FnMut(SimRow)>,
    ) {
        for sensor in &group.sensors {
            self.link.send(model, self.with_value(row, group, Some(sensor)), output);
        }
    }

    /// Returns the state that the device reports when no flap is under way.
    #[inline(always)]
    fn unless_flapping(&self, group: &GroupModel, now: FleetTime) -> usize {
        let threshold = group.threshold.as_ref();
        threshold.map_or(self.life.state, |own| own.reported(self.identity, &self.life, now))
    }

    #[inline(always)]
    fn is_dead(&mut self, now: FleetTime) -> bool {
        self.incidents.as_mut().is_some_and(|incidents| incidents.is_dead(now))
    }

    #[inline(always)]
    fn with_value(&self, row: SimRow, group: &GroupModel, sensor: Option<&SensorModel>) -> SimRow {
        let Some(sensor) = sensor else { return row };
        let mut value = self.life.level(sensor, row.true_time);
        if let Some(threshold) = group.threshold.as_ref().filter(|own| own.sensor == sensor.code) {
            value = threshold.read(self.identity, &self.life, value, row.true_time);
        }
        if let Some(incidents) = &self.incidents {
            value += incidents.heat(&group.settings, sensor.code, row.true_time);
        }
        SimRow { sensor: sensor.code, value, ..row }
    }

    /// Sends a message that is not a reading.
    #[cold]
    fn remark(
        &mut self,
        model: &Model,
        group: &GroupModel,
        now: FleetTime,
        output: &mut Output<impl FnMut(SimRow)>,
    ) {
        let (remark, key) = self.chatter.take(&model.noise.chatter, &mut output.counts);
        self.next_remark = self.chatter.due();
        let mut row = self.message(model, key, now, &mut output.counts);
        let state = self.unless_flapping(group, now);
        let status = group.states[state].status;
        row.misreported = state != self.life.state && matches!(remark, Remark::Repeat);
        (row.kind, row.status) = match remark {
            Remark::Repeat => (labels::TELEMETRY, status),
            Remark::Heartbeat => (labels::TELEMETRY, labels::HEARTBEAT),
            Remark::Calibration => (labels::CALIBRATION, labels::NONE),
            Remark::Alarm => (labels::ALARM, status),
            Remark::UnknownKind => (labels::UNKNOWN_KIND, labels::NONE),
        };
        let sensor = group.sensors.first().filter(|_| remark.has_value());
        if !self.is_dead(now) {
            self.link.send(model, self.with_value(row, group, sensor), output);
        }
    }

    /// A telemetry row with an id and a timestamp, which says nothing yet.
    #[inline(always)]
    fn message(
        &mut self,
        model: &Model,
        key: u64,
        now: FleetTime,
        counts: &mut NoiseCounts,
    ) -> SimRow {
        let mut row = SimRow {
            key,
            true_time: now,
            timestamp: now,
            value: f64::NAN,
            device: self.index,
            group: self.group,
            lacks_event_id: self.lacks_ids,
            ..SimRow::default()
        };
        if let Some(clock) = &mut self.clock {
            row.timestamp = clock.read(now, counts);
        }
        if let (Some(clock), Some(on)) = (&mut self.broken_clock, &model.noise.broken_clocks) {
            row.timestamp = clock.read(on, now, counts).unwrap_or(row.timestamp);
        }
        if let Some(counter) = &mut self.counter {
            row.counter = counter.next(now, counts);
        }
        row
    }
}
