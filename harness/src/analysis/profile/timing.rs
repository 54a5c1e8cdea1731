//! What a device's arrivals tell: its clock's offset, rows out of order, and outages.

use dwellbench_proto::{FleetTime, Span};

use super::device::Timed;
use super::{Spreads, percentile};

/// A row that takes this much longer than its device's quick ones was held up. The slowest of
/// 9,600 rows over mobile networks took less.
pub const LATE: Span = Span::from_secs(5);
/// An offset within this may as well be the time on the way.
const CLOCK_TOLERANCE_US: i64 = 1_000_000;

/// Lateness is arrival less timestamp, in microseconds, and so can be negative.
#[derive(Debug)]
pub struct Timing {
    /// The lateness of its quick rows, which is mostly how far its clock is behind.
    pub least_us: i64,
    pub median_us: i64,
    pub p99_us: i64,
    /// The rows that these figures rest on.
    pub rows: u64,
    pub out_of_order: u64,
    /// Rows that were out of order or late, but not in a backlog.
    pub held: u64,
    /// In order of time.
    pub outages: Vec<Outage>,
}

/// A silence, after which a device sent what it had read meanwhile.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    /// When the first row was due that did not come.
    pub start: FleetTime,
    /// When the backlog began to arrive.
    pub end: FleetTime,
    pub rows: u64,
}

impl Outage {
    pub fn length(&self) -> Span {
        self.end.since(self.start)
    }
}

fn lateness_us(row: &Timed<'_>) -> i64 {
    row.arrival.0.saturating_sub(row.timestamp.0)
}

impl Timing {
    /// `rows` are in order of delivery, and have no copy or broken timestamp.
    pub fn new(rows: &[Timed<'_>], interval: Option<Span>, spreads: &mut Spreads) -> Option<Self> {
        let mut lateness: Vec<_> = rows.iter().map(lateness_us).collect();
        for micros in &lateness {
            spreads.lateness.record(Span::from_micros(*micros));
        }
        let [least, median, p99] = [10, 50, 99].map(|at| percentile(&mut lateness, at));
        let mut newest = FleetTime::MIN;
        let (in_order, overtaken): (Vec<&Timed<'_>>, Vec<_>) = rows.iter().partition(|row| {
            newest = newest.max(row.timestamp);
            row.timestamp == newest
        });
        let mut timing = Self {
            least_us: least?,
            median_us: median?,
            p99_us: p99?,
            rows: rows.len() as u64,
            out_of_order: overtaken.len() as u64,
            held: 0,
            outages: Vec::new(),
        };
        timing.find_backlogs(&in_order, interval, spreads);
        for row in overtaken {
            timing.hold(row, spreads);
        }
        Some(timing)
    }

    pub fn is_clock_off(&self) -> bool {
        self.least_us.abs() > CLOCK_TOLERANCE_US
    }

    /// When a row would have arrived, had nothing held it up.
    fn due(&self, row: &Timed<'_>) -> FleetTime {
        FleetTime(row.timestamp.0.saturating_add(self.least_us))
    }

    fn overdue(&self, row: &Timed<'_>) -> Span {
        row.arrival.since(self.due(row))
    }

    fn find_backlogs(
        &mut self,
        rows: &[&Timed<'_>],
        interval: Option<Span>,
        spreads: &mut Spreads,
    ) {
        let alike =
            |a: &&Timed<'_>, b: &&Timed<'_>| (self.overdue(a) > LATE) == (self.overdue(b) > LATE);
        let mut last_arrival = None;
        for stretch in rows.chunk_by(alike).collect::<Vec<_>>() {
            let (first, last) = (stretch[0], stretch[stretch.len() - 1]);
            let (overdue, read_over) = (self.overdue(first), last.timestamp.since(first.timestamp));
            // A backlog catches up. Rows that stay as late as the first have a clock that stepped.
            let caught_up = overdue.micros() - self.overdue(last).micros();
            if overdue <= LATE {
                for row in stretch.iter().filter(|_| !self.is_clock_off()) {
                    spreads.delay.record(Span::from_micros(lateness_us(row)));
                }
            } else if read_over == Span::ZERO {
                for row in stretch {
                    self.hold(row, spreads);
                }
            } else if caught_up >= overdue.min(read_over).micros() / 2 {
                // A full buffer has dropped its oldest rows, and only the silence shows them.
                let missed = last_arrival.zip(interval).map(|(last, interval)| last + interval);
                let start = self.due(first).min(missed.unwrap_or(FleetTime::MAX));
                self.outages.push(Outage { start, end: first.arrival, rows: stretch.len() as u64 });
            }
            last_arrival = Some(last.arrival);
        }
    }

    fn hold(&mut self, row: &Timed<'_>, spreads: &mut Spreads) {
        self.held += 1;
        let due = self.due(row);
        let next = self.outages.get(self.outages.partition_point(|outage| outage.end <= due));
        let left = next.filter(|outage| outage.start <= due).map_or(due, |outage| outage.end);
        spreads.held.record(row.arrival.since(left));
    }
}
