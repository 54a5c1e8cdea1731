//! How far a load has come, in totals that can be added across producers and subtracted across time.

use std::collections::BTreeMap;
use std::time::Duration;

use dwellbench_proto::FleetTime;
use dwellbench_proto::histogram::Histogram;
use serde::{Deserialize, Serialize};

/// Each bucket's bound is 9% above that of the one before.
const BUCKETS_PER_DOUBLING: f64 = 8.0;
/// The bound of bucket 0.
const UNIT_NS: f64 = 1e6;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reached {
    /// Of the last batch acked.
    pub clock: Option<FleetTime>,
    pub elapsed: Duration,
    pub rows_acked: u64,
    pub connections_lost: u64,
    /// For so long the oldest row has been due that is not yet acked, or not yet visible.
    pub backlog: Duration,
    pub ack: Latencies,
    /// It is `None` if an ack means visible.
    pub visible: Option<Latencies>,
    /// Of a whole fleet, these are the rows acked and the backlog of each share.
    #[serde(skip)]
    pub shares: Vec<(u64, Duration)>,
}

impl Reached {
    /// A fleet has come as far as its slowest share.
    #[must_use]
    pub fn beside(self, other: &Self) -> Self {
        let visible = match (self.visible, &other.visible) {
            (Some(own), Some(other)) => Some(own.plus(other)),
            (own, other) => own.or_else(|| other.clone()),
        };
        Self {
            clock: self.clock.min(other.clock),
            elapsed: self.elapsed.max(other.elapsed),
            rows_acked: self.rows_acked + other.rows_acked,
            connections_lost: self.connections_lost + other.connections_lost,
            backlog: self.backlog.max(other.backlog),
            ack: self.ack.plus(&other.ack),
            visible,
            shares: self.shares,
        }
    }
}

/// A coarse histogram, which is small enough to send many times a second.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Latencies {
    rows: BTreeMap<i16, u64>,
    pub sum_s: f64,
}

fn bound_s(bucket: i16) -> f64 {
    (f64::from(bucket) / BUCKETS_PER_DOUBLING).exp2() * UNIT_NS / 1e9
}

impl Latencies {
    #[expect(clippy::cast_possible_truncation, reason = "64 doublings have few buckets")]
    pub(super) fn of(histograms: [&Histogram; 2]) -> Self {
        let mut coarse = Self::default();
        for recorded in histograms.into_iter().flat_map(Histogram::iter_recorded) {
            let (ns, rows) = (recorded.value_iterated_to() as f64, recorded.count_at_value());
            let bucket = ((ns.max(1.0) / UNIT_NS).log2() * BUCKETS_PER_DOUBLING).ceil() as i16;
            *coarse.rows.entry(bucket).or_default() += rows;
            coarse.sum_s += ns * rows as f64 / 1e9;
        }
        coarse
    }

    fn plus(mut self, other: &Self) -> Self {
        for (bucket, rows) in &other.rows {
            *self.rows.entry(*bucket).or_default() += rows;
        }
        Self { sum_s: self.sum_s + other.sum_s, ..self }
    }

    /// Returns those that were recorded after `earlier`.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let before = |bucket| earlier.rows.get(bucket).copied().unwrap_or(0);
        let rows = self.rows.iter().map(|(at, rows)| (*at, rows.saturating_sub(before(at))));
        Self { rows: rows.collect(), sum_s: self.sum_s - earlier.sum_s }
    }

    pub fn count(&self) -> u64 {
        self.rows.values().sum()
    }

    /// Counts the rows that are certain to have taken at most so long.
    pub fn within(&self, seconds: f64) -> u64 {
        self.rows.iter().filter(|(at, _)| bound_s(**at) <= seconds).map(|(_, rows)| rows).sum()
    }

    /// Counts the rows that are certain to have taken longer.
    pub fn beyond(&self, seconds: f64) -> u64 {
        self.rows.iter().filter(|(at, _)| bound_s(**at - 1) > seconds).map(|(_, rows)| rows).sum()
    }

    /// It may be up to 9% too high.
    pub fn p99_s(&self) -> Option<f64> {
        let (allowed, mut slower) = (self.count() / 100, 0);
        let holds_it = |(_, rows): &(&i16, &u64)| {
            slower += **rows;
            slower > allowed
        };
        self.rows.iter().rev().find(holds_it).map(|(bucket, _)| bound_s(*bucket))
    }
}
