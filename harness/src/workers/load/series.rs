//! Throughput, latency and backlog over time, in a bounded number of points.

use std::time::Duration;

use dwellbench_proto::histogram::{self, Histogram};
use dwellbench_record::{Distribution, Percentiles, Point};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tokio::time::Instant;

use super::Latencies;

/// Doubles whenever there would be too many slots.
const FIRST_WIDTH: Duration = Duration::from_millis(10);
const MOST_SLOTS: usize = 200;

/// A stretch of wall time that is over.
#[derive(Serialize, Deserialize)]
struct Slot {
    /// True to two digits, which is plenty for a chart and an eighth of the memory.
    #[serde(serialize_with = "write_histogram", deserialize_with = "read_histogram")]
    latency_ns: Histogram,
    backlog: Duration,
}

fn write_histogram<S: Serializer>(histogram: &Histogram, serializer: S) -> Result<S::Ok, S::Error> {
    Distribution::from(histogram.clone()).serialize(serializer)
}

fn read_histogram<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Histogram, D::Error> {
    Ok(Distribution::deserialize(deserializer)?.histogram_ns)
}

/// Consecutive slots from the start of a load.
#[derive(Serialize, Deserialize)]
pub struct Slots {
    width: Duration,
    all: Vec<Slot>,
    /// Of the load, which ends within the last slot.
    length: Duration,
}

/// Each latency is recorded once, in the open slot, and reaches the total when that closes.
pub struct Series {
    origin: Instant,
    closed: Slots,
    open_until: Instant,
    open: Histogram,
    total: Histogram,
}

impl Series {
    pub fn new(origin: Instant) -> Self {
        Self {
            origin,
            closed: Slots { width: FIRST_WIDTH, all: Vec::new(), length: Duration::ZERO },
            open_until: origin + FIRST_WIDTH,
            open: histogram::new(),
            total: histogram::new(),
        }
    }

    /// Where latencies that end `now` are recorded. The oldest batch that was still unacked until
    /// now had been `due` then, which tells the backlog at the end of the slots in between.
    pub fn slot(&mut self, now: Instant, due: Instant) -> &mut Histogram {
        while now >= self.open_until {
            self.close(self.open_until.saturating_duration_since(due));
            if self.closed.all.len() == MOST_SLOTS {
                self.closed.halve();
            }
            self.open_until += self.closed.width;
        }
        &mut self.open
    }

    /// Returns all that were recorded so far.
    pub fn latencies(&self) -> Latencies {
        Latencies::of([&self.total, &self.open])
    }

    /// All latencies, and the slots. `unanswered` is when the oldest unacked batch was due.
    pub fn finish(mut self, end: Instant, unanswered: Option<Instant>) -> (Histogram, Slots) {
        let due = unanswered.unwrap_or(end);
        self.slot(end, due);
        self.close(end.saturating_duration_since(due));
        (self.total, Slots { length: end - self.origin, ..self.closed })
    }

    fn close(&mut self, backlog: Duration) {
        let mut latency_ns = Histogram::new(2).expect("two digits are a valid precision");
        if !self.open.is_empty() {
            histogram::merge(&mut latency_ns, &self.open);
            histogram::merge(&mut self.total, &self.open);
            self.open.reset();
        }
        self.closed.all.push(Slot { latency_ns, backlog });
    }
}

impl Slots {
    pub fn points(&self) -> Vec<Point> {
        let mut from = Duration::ZERO;
        let point = |slot: &Slot| {
            let until = self.length.min(from + self.width);
            let Percentiles { count, p50, p99, max, .. } = Percentiles::from(&slot.latency_ns);
            let width_s = until.saturating_sub(from).as_secs_f64();
            from = until;
            Point {
                until_s: until.as_secs_f64(),
                rows_acked: count,
                events_per_s: if width_s > 0.0 { count as f64 / width_s } else { 0.0 },
                p50_us: p50,
                p99_us: p99,
                max_us: max,
                backlog_s: slot.backlog.as_secs_f64(),
            }
        };
        self.all.iter().map(point).collect()
    }

    /// With those of another load that began at the same time.
    pub fn merge(&mut self, mut other: Self) {
        if other.length > self.length {
            std::mem::swap(self, &mut other);
        }
        while other.width < self.width {
            other.halve();
        }
        for (own, other) in self.all.iter_mut().zip(other.all) {
            histogram::merge(&mut own.latency_ns, &other.latency_ns);
            own.backlog = own.backlog.max(other.backlog);
        }
    }

    fn halve(&mut self) {
        let mut slots = std::mem::take(&mut self.all).into_iter();
        while let Some(mut slot) = slots.next() {
            if let Some(later) = slots.next() {
                histogram::merge(&mut slot.latency_ns, &later.latency_ns);
                slot.backlog = later.backlog;
            }
            self.all.push(slot);
        }
        self.width *= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_has_few_points_and_loses_no_row() {
        let origin = Instant::now();
        let at = |seconds| origin + Duration::from_secs(seconds);
        let mut series = Series::new(origin);
        for second in 0..3600 {
            histogram::record(series.slot(at(second), at(second)), 1000, 3);
        }
        let (total, slots) = series.finish(at(3600), None);
        let points = slots.points();
        assert!((MOST_SLOTS / 2..=MOST_SLOTS).contains(&points.len()));
        assert_eq!(total.len(), 10_800);
        assert_eq!(points.iter().map(|point| point.rows_acked).sum::<u64>(), 10_800);
    }

    #[test]
    fn the_backlog_grows_through_a_stall() {
        let origin = Instant::now();
        let at = |millis| origin + Duration::from_millis(millis);
        let mut series = Series::new(origin);
        series.slot(at(35), at(15));
        let points = series.finish(at(36), None).1.points();
        let backlog: Vec<_> = points.iter().map(|point| point.backlog_s).collect();
        assert_eq!(backlog, [0.0, 0.005, 0.015, 0.0]);
    }
}
