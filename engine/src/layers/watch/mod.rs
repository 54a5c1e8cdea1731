//! Watching one device: its alerts, its lines in digests, and what finds outliers and silence.
//!
//! An alert is decided at an instant of fleet time, from the rows that have arrived by then. The
//! other layers take a whole batch at once and may be past that instant, so a watch keeps bins and
//! runs of its own.

mod checkpoint;
mod outliers;
mod sensors;
mod silence;
mod states;

use std::collections::VecDeque;

use dwellbench_proto::pb::{AlertKind, Thresholds};
use dwellbench_proto::{Equipment, FleetTime, Pipeline, Retention, Span};

pub(crate) use self::outliers::chance_of_outlier;
use self::{outliers::Spread, sensors::Sensors, silence::Silence, states::States};
use super::clean::clean_status;
use super::{Label, Labels, Reading, RunDwell};

/// Stands for no instant at all.
const NEVER: FleetTime = FleetTime::MAX;
const INSTANT: Span = Span::from_micros(1);

/// An alert, or a line of a digest. The protocol says what the fields mean for each kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Alert {
    pub at: FleetTime,
    pub kind: AlertKind,
    pub subject: Label,
    pub since: FleetTime,
    pub value: Option<f64>,
}

/// A place in a namespace's input. Reading the same input again gives the same `ingested`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    /// It counts rows and batches.
    pub ingested: u64,
    /// It counts what else has reached the shards since then, such as ticks of the wall clock.
    pub step: u64,
}

/// The settings that all watches of a shard share.
#[derive(Debug)]
pub(crate) struct Rules {
    pub settings: Equipment,
    bin: Span,
    alert_statuses: Vec<Label>,
    /// At least as long as an alert can depend on a row, so that expiry changes none.
    pub retention: Retention,
    alert_retention: Span,
}

impl Rules {
    pub fn new(settings: &Equipment, pipeline: &Pipeline, labels: &mut Labels) -> Self {
        let statuses = settings.alert_statuses.iter().map(|raw| labels.label(&clean_status(raw)));
        let beyond_future = |spans: &[Span]| {
            let micros = spans.iter().map(|span| span.micros());
            Span::from_micros(micros.fold(pipeline.future_limit.micros(), i64::saturating_add))
        };
        let bins_needed = beyond_future(&[pipeline.bin, settings.grace, settings.level_window]);
        let mut retention = pipeline.retention;
        retention.rollup = retention.rollup.max(bins_needed);
        retention.changes = retention.changes.max(beyond_future(&[settings.flapping_window]));
        Self {
            settings: settings.clone(),
            bin: pipeline.bin,
            alert_statuses: statuses.collect(),
            retention,
            alert_retention: pipeline.retention.changes,
        }
    }
}

/// What a watch is handed with each row or time.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub rules: &'a Rules,
    /// The device's, by sensor, as the table has them now.
    pub thresholds: &'a dyn Fn(Label) -> Thresholds,
    pub batch: Firing,
}

/// The batch in which an alert fired.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Firing {
    pub position: Position,
    /// The device's time after it. An alert is kept from then on, so that it can be read even if the
    /// batch went far beyond its instant.
    pub now: FleetTime,
}

/// One device's watch.
#[derive(Debug)]
pub(crate) struct Watch {
    /// Nothing fires before this without a further row.
    due: FleetTime,
    silence: Silence,
    sensors: Sensors,
    states: States,
    /// In order of time.
    fired: VecDeque<Alert>,
    /// One for each of those.
    firings: VecDeque<Firing>,
    /// Where the last alert fired that has expired.
    expired_through: Position,
}

impl Watch {
    pub fn new(dwell: RunDwell) -> Self {
        Self {
            due: NEVER,
            silence: Silence::default(),
            sensors: Sensors::default(),
            states: States::new(dwell),
            fired: VecDeque::new(),
            firings: VecDeque::new(),
            expired_through: Position::default(),
        }
    }

    /// Takes a kept row, which closes all instants before its arrival.
    #[inline]
    pub fn add(&mut self, reading: &Reading, arrival: FleetTime, context: Context<'_>) {
        self.hear(reading.timestamp, arrival, context);
        let sensors_due = self.sensors.add(reading, arrival, context.rules);
        self.due = self.due.min(sensors_due).min(self.states.add(reading, arrival));
    }

    /// Takes a heartbeat, which does so too.
    #[inline]
    pub fn hear(&mut self, timestamp: FleetTime, arrival: FleetTime, context: Context<'_>) {
        self.advance(arrival - INSTANT, context);
        self.due = self.due.min(self.silence.hear(timestamp, arrival, &context.rules.settings));
    }

    /// Fires what is due, given that all rows that arrive up to `clock` have come.
    #[inline]
    pub fn advance(&mut self, clock: FleetTime, context: Context<'_>) {
        while let Some(now) = self.due().filter(|due| *due <= clock) {
            self.evaluate(now, context);
        }
    }

    #[inline]
    pub fn due(&self) -> Option<FleetTime> {
        (self.due != NEVER).then_some(self.due)
    }

    /// Each part fires what it has at `now`, and says when it is next due.
    fn evaluate(&mut self, now: FleetTime, context: Context<'_>) {
        let fire = &mut |alert| self.fired.push_back(alert);
        let states_due = self.states.evaluate(now, context.rules, fire);
        let sensors_due = self.sensors.evaluate(now, context, fire);
        let silence_due = self.silence.evaluate(now, &context.rules.settings, fire);
        self.due = states_due.min(sensors_due).min(silence_due);
        self.firings.resize(self.fired.len(), context.batch);
    }

    /// What has fired and is still held, in order of time.
    pub fn fired(&self) -> &VecDeque<Alert> {
        &self.fired
    }

    /// What has fired after the position `after`, and up to `through`.
    pub fn fired_between(
        &self,
        after: Option<Position>,
        through: Position,
    ) -> impl Iterator<Item = &Alert> {
        let up_to = |last| self.firings.partition_point(|firing| Some(firing.position) <= last);
        self.fired.range(up_to(after)..up_to(after.max(Some(through))))
    }

    pub fn expired_through(&self) -> Position {
        self.expired_through
    }

    /// The newest timestamp, if its age at `now` lies between `after` and `until`.
    pub fn silent_since(&self, now: FleetTime, after: Span, until: Span) -> Option<FleetTime> {
        self.silence.since(now, after, until)
    }

    /// Each sensor's values in the bins that start after `edge`, if they have a deviation.
    pub fn spreads(&self, edge: FleetTime, rules: &Rules) -> impl Iterator<Item = (Label, Spread)> {
        self.sensors.spreads(edge, rules.bin)
    }

    /// Lets go of what is past its retention at `now`. What is still due keeps its rows, unless the
    /// device's producer `is_gone`.
    pub fn expire(&mut self, now: FleetTime, is_gone: bool, rules: &Rules) {
        // Without a clock from its producer, a watch can be behind the device's latest arrival.
        let now = if is_gone { now } else { now.min(self.due) };
        let horizon = |retention| super::window_edge(now, retention);
        self.sensors.expire(horizon(rules.retention.rollup));
        self.states.expire(horizon(rules.retention.changes));
        let old =
            self.firings.partition_point(|firing| firing.now < horizon(rules.alert_retention));
        self.fired.drain(..old);
        let positions = self.firings.drain(..old).map(|firing| firing.position);
        self.expired_through = positions.fold(self.expired_through, Ord::max);
        if self.fired.is_empty() {
            (self.fired, self.firings) = Default::default();
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.sensors.heap_bytes()
            + self.states.heap_bytes()
            + self.fired.capacity() * size_of::<Alert>()
            + self.firings.capacity() * size_of::<Firing>()
    }
}
