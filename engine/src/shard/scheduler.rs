//! Decides when a batch closes and when the delta is materialized. It is told the time.
//!
//! A limit of time is reached by the clock of any producer or by the wall clock, whichever gets
//! there first. So a day can pass in seconds, and rows still show when their producer has gone.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use dwellbench_proto::{Batch, Batching, FleetTime, Materialization, MaxAge, Pipeline, Span, pb};

use super::producers::{Clock, ProducerId, least_or_last};

/// Whatever the settings, no more than this is held back.
const MAX_HELD_BYTES: u64 = 256 << 20;
/// A message counts as at least this much, so that empty ones are bounded too.
const LEAST_HELD_BYTES: u64 = 4096;

/// What the shards must do next, in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Steps {
    pub close: bool,
    pub materialize: bool,
}

/// How one read is served.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ReadPath {
    /// Whether the read includes the delta.
    pub fresh: bool,
    /// Whether it includes the delta and the delta has rows.
    pub slow: bool,
    /// It sees every arrival up to this time, for the producers that are sending.
    pub through: Option<FleetTime>,
}

/// How far each stage has come with one producer.
#[derive(Clone, Copy, Debug)]
struct ProducerClocks {
    acked: FleetTime,
    visible: FleetTime,
    materialized: FleetTime,
    /// What `acked` was at the last materialization.
    materialized_at: FleetTime,
    rests_since: Option<FleetTime>,
}

/// The size of the messages that wait together.
#[derive(Clone, Copy, Debug, Default)]
struct HeldSize {
    rows: u64,
    bytes: u64,
    held_bytes: u64,
}

#[derive(Debug)]
pub(crate) struct BatchScheduler {
    batching: Option<Batching>,
    materialization: Option<Materialization>,
    clocks: HashMap<ProducerId, ProducerClocks>,
    open: HeldSize,
    opened: Option<Instant>,
    delta: HeldSize,
    last_materialized: Instant,
    batches: BTreeMap<&'static str, u64>,
    materializations: u64,
}

impl BatchScheduler {
    /// Returns `None` for a pipeline that holds nothing back.
    pub fn new(pipeline: &Pipeline, now: Instant) -> Option<Self> {
        pipeline.holds_rows_back().then(|| Self {
            batching: pipeline.batching,
            materialization: pipeline.materialization,
            clocks: HashMap::new(),
            open: HeldSize::default(),
            opened: None,
            delta: HeldSize::default(),
            last_materialized: now,
            batches: BTreeMap::new(),
            materializations: 0,
        })
    }

    /// Adds a message to the open batch. `clock` is its producer's after it.
    pub fn admit(
        &mut self,
        producer: ProducerId,
        Clock { time: clock, rests_since }: Clock,
        batch: &Batch,
        now: Instant,
    ) -> Steps {
        let arrivals = || (0..batch.len()).filter_map(|row| batch.arrival(row));
        let acked = match clock {
            FleetTime::MIN => arrivals().max().unwrap_or(clock),
            announced => announced,
        };
        let clocks = self.clocks.entry(producer).or_insert_with(|| {
            let first = arrivals().min().map(|first| first - Span::from_micros(1));
            let start = first.map_or(acked, |first| first.min(acked));
            ProducerClocks {
                acked: start,
                visible: start,
                materialized: start,
                materialized_at: start,
                rests_since,
            }
        });
        (clocks.acked, clocks.rests_since) = (clocks.acked.max(acked), rests_since);
        let (open_for, age) =
            (clocks.acked.since(clocks.visible), clocks.acked.since(clocks.materialized_at));

        self.opened.get_or_insert(now);
        self.open.rows += batch.len() as u64;
        self.open.bytes += batch.bytes() as u64;
        self.open.held_bytes += LEAST_HELD_BYTES.max(batch.bytes() as u64);
        if self.open.held_bytes + self.delta.held_bytes >= MAX_HELD_BYTES {
            return self.step(Some("memory"), true, now);
        }
        self.step(self.limit_reached(open_for), self.is_due(age), now)
    }

    /// Lets wall time pass.
    pub fn tick(&mut self, now: Instant) -> Steps {
        let limit = self.opened.and_then(|opened| self.limit_reached(between(opened, now)));
        self.step(limit, self.is_due(between(self.last_materialized, now)), now)
    }

    /// Holds nothing back any longer.
    pub fn flush(&mut self, now: Instant) -> Steps {
        let holds_any = self.opened.is_some() || self.delta.held_bytes > 0;
        self.step(self.opened.map(|_| "flush"), holds_any, now)
    }

    pub fn path(&self, MaxAge(max_age): MaxAge, now: Instant) -> ReadPath {
        let ages = self.clocks.values().map(|clocks| clocks.acked.since(clocks.materialized_at));
        let age = ages.fold(between(self.last_materialized, now), Span::max);
        let fresh = age >= max_age && max_age != Span::UNLIMITED;
        let through = least_or_last(self.clocks.values().map(|clocks| Clock {
            time: if fresh { clocks.visible } else { clocks.materialized },
            rests_since: clocks.rests_since,
        }));
        ReadPath { fresh, slow: fresh && self.delta.rows > 0, through }
    }

    /// Returns how far fresh reads see a producer's rows, if it has sent any.
    pub fn visible(&self, producer: ProducerId) -> Option<FleetTime> {
        Some(self.clocks.get(&producer)?.visible)
    }

    /// Returns every figure but the histograms, which the shards have.
    pub fn stats(&self) -> pb::FreshnessStats {
        let batches = self.batches.iter().map(|(cause, count)| ((*cause).to_owned(), *count));
        pb::FreshnessStats {
            batches: batches.filter(|_| self.batching.is_some()).collect(),
            materializations: self.materialization.map_or(0, |_| self.materializations),
            ..pb::FreshnessStats::default()
        }
    }

    fn limit_reached(&self, open_for: Span) -> Option<&'static str> {
        let Batching { time, rows, bytes } =
            self.batching.unwrap_or(Batching { time: Span::ZERO, rows: None, bytes: None });
        let limits = [
            ("rows", rows.is_some_and(|most| self.open.rows >= most)),
            ("bytes", bytes.is_some_and(|most| self.open.bytes >= most)),
            ("time", open_for >= time),
        ];
        limits.into_iter().find_map(|(limit, reached)| reached.then_some(limit))
    }

    fn is_due(&self, age: Span) -> bool {
        self.materialization.is_some_and(|settings| age >= settings.every)
    }

    fn step(&mut self, closed_by: Option<&'static str>, due: bool, now: Instant) -> Steps {
        if let Some(cause) = closed_by {
            *self.batches.entry(cause).or_default() += 1;
            self.delta.rows += self.open.rows;
            self.delta.held_bytes += self.open.held_bytes;
            (self.open, self.opened) = (HeldSize::default(), None);
            self.clocks.values_mut().for_each(|clocks| clocks.visible = clocks.acked);
        }
        let close = closed_by.is_some();
        let materialize = due || close && self.materialization.is_none();
        if materialize {
            self.materializations += 1;
            (self.delta, self.last_materialized) = (HeldSize::default(), now);
            for clocks in self.clocks.values_mut() {
                (clocks.materialized, clocks.materialized_at) = (clocks.visible, clocks.acked);
            }
        }
        Steps { close, materialize }
    }
}

fn between(earlier: Instant, later: Instant) -> Span {
    Span::from_secs_f64(later.saturating_duration_since(earlier).as_secs_f64())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const START: Clock = Clock { time: FleetTime(0), rests_since: None };

    #[test]
    fn the_wall_clock_lets_rows_through_when_their_producer_has_gone() {
        let (batching, materialization) = (Batching::default(), Materialization::default());
        let pipeline = Pipeline {
            batching: Some(Batching { time: Span::from_secs(10), ..batching }),
            materialization: Some(materialization),
            ..Pipeline::default()
        };
        let start = Instant::now();
        let mut scheduler = BatchScheduler::new(&pipeline, start).unwrap();
        assert_eq!(scheduler.admit(0, START, &Batch::default(), start), Steps::default());
        let steps =
            [9, 10, 59, 60].map(|seconds| scheduler.tick(start + Duration::from_secs(seconds)));
        assert_eq!(steps.map(|steps| steps.close), [false, true, false, false]);
        assert_eq!(steps.map(|steps| steps.materialize), [false, false, false, true]);
    }

    #[test]
    fn no_setting_holds_back_more_than_the_bound() {
        let batching = Some(Batching { time: Span::UNLIMITED, ..Batching::default() });
        let (pipeline, now) = (Pipeline { batching, ..Pipeline::default() }, Instant::now());
        let (mut scheduler, empty) =
            (BatchScheduler::new(&pipeline, now).unwrap(), Batch::default());
        let first = (1..100_000).find(|_| scheduler.admit(0, START, &empty, now).materialize);
        assert_eq!(first, Some(MAX_HELD_BYTES / LEAST_HELD_BYTES));
    }
}
