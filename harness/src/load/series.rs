//! Throughput, latency and backlog over time, in a bounded number of points.

use std::time::Duration;

use dwellbench_proto::histogram::{self, Histogram};
use dwellbench_record::{Percentiles, Point};
use tokio::time::Instant;

/// Doubles whenever there would be too many slots.
const FIRST_WIDTH: Duration = Duration::from_millis(10);
const MOST_SLOTS: usize = 200;

/// A stretch of wall time that is over.
struct Slot {
    /// True to two digits, which is plenty for a chart and an eighth of the memory.
    latency_ns: Histogram,
    backlog: Duration,
}

/// Each latency is recorded once, in the open slot, and reaches the total when that closes.
pub struct Series {
    origin: Instant,
    width: Duration,
    closed: Vec<Slot>,
    open_until: Instant,
    open: Histogram,
    total: Histogram,
}

impl Series {
    pub fn new(origin: Instant) -> Self {
        Self {
            origin,
            width: FIRST_WIDTH,
            closed: Vec::new(),
            open_until: origin + FIRST_WIDTH,
            open: histogram::new(),
            total: histogram::new(),
        }
    }

    /// Where latencies that end `now` are recorded. The oldest parcel that was still unacked until
    /// now had been `due` then, which tells the backlog at the end of the slots in between.
    pub fn slot(&mut self, now: Instant, due: Instant) -> &mut Histogram {
        while now >= self.open_until {
            self.close(self.open_until.saturating_duration_since(due));
            if self.closed.len() == MOST_SLOTS {
                self.halve();
            }
            self.open_until += self.width;
        }
        &mut self.open
    }

    /// All latencies, and the points. `unanswered` is when the oldest unacked parcel was due.
    pub fn finish(mut self, end: Instant, unanswered: Option<Instant>) -> (Histogram, Vec<Point>) {
        let due = unanswered.unwrap_or(end);
        self.slot(end, due);
        self.close(end.saturating_duration_since(due));
        let (mut from, length) = (Duration::ZERO, end - self.origin);
        let point = |slot: &Slot| {
            let until = length.min(from + self.width);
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
        let points = self.closed.iter().map(point).collect();
        (self.total, points)
    }

    fn close(&mut self, backlog: Duration) {
        let mut latency_ns = Histogram::new(2).expect("two digits are a valid precision");
        if !self.open.is_empty() {
            histogram::merge(&mut latency_ns, &self.open);
            histogram::merge(&mut self.total, &self.open);
            self.open.reset();
        }
        self.closed.push(Slot { latency_ns, backlog });
    }

    fn halve(&mut self) {
        let mut slots = std::mem::take(&mut self.closed).into_iter();
        while let (Some(earlier), Some(mut later)) = (slots.next(), slots.next()) {
            histogram::merge(&mut later.latency_ns, &earlier.latency_ns);
            self.closed.push(later);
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
        let (total, points) = series.finish(at(3600), None);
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
        let (_, points) = series.finish(at(36), None);
        let backlog: Vec<_> = points.iter().map(|point| point.backlog_s).collect();
        assert_eq!(backlog, [0.0, 0.005, 0.015, 0.0]);
    }
}
