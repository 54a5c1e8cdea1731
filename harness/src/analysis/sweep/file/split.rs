//! Divides a file into the part on which a setting is chosen, and the part that confirms it.

use dwellbench_proto::{FleetTime, Span};

use crate::analysis::evidence::Runs;

const DAY: Span = Span::from_hours(24);
/// A file of this length has most of a second day.
const LEAST_FOR_DAYS: Span = Span::from_hours(40);
/// Two halves of fewer devices would differ too much by chance.
const LEAST_DEVICES: usize = 10;

/// The first part chooses, and the second confirms.
pub const PARTS: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct Split {
    start: FleetTime,
    end: FleetTime,
    /// The parts take turns of this length. Without it, the devices take turns.
    turn: Option<Span>,
}

impl Split {
    /// A setting is for the same devices on other days, so days go first.
    pub fn new(start: FleetTime, end: FleetTime, devices: usize) -> Self {
        let length = end.since(start);
        let half = Span::from_micros(length.micros() / 2 + 1);
        let turn = if length >= LEAST_FOR_DAYS {
            Some(DAY)
        } else {
            (devices < LEAST_DEVICES).then_some(half)
        };
        Self { start, end: end.max(start), turn }
    }

    pub fn of(runs: &Runs) -> Self {
        Self::new(runs.judged.start, runs.judged.end, runs.devices.len())
    }

    pub fn names(&self) -> [&'static str; PARTS] {
        match self.turn {
            Some(DAY) => ["the odd days of the file", "the even days"],
            Some(_) => ["the first half of the file", "the second half"],
            None => ["every second device", "the other devices"],
        }
    }

    pub fn part(&self, device: usize, time: FleetTime) -> usize {
        let since = time.min(self.end).since(self.start).micros();
        self.turn.map_or(device % PARTS, |turn| usize::from(since / turn.micros() % 2 == 1))
    }

    /// Returns the seconds of a device's time that lie in each part. Time that is not judged lies
    /// in neither.
    pub fn divide(&self, device: usize, from: FleetTime, to: FleetTime) -> [f64; PARTS] {
        let from = from.0.clamp(self.start.0, self.end.0) - self.start.0;
        let to = (to.0.clamp(self.start.0, self.end.0) - self.start.0).max(from);
        let second = match self.turn.map(Span::micros) {
            Some(turn) => {
                let until =
                    |time: i64| time / (2 * turn) * turn + (time % (2 * turn) - turn).max(0);
                until(to) - until(from)
            }
            None if device % PARTS == 1 => to - from,
            None => 0,
        };
        [(to - from - second) as f64 / 1e6, second as f64 / 1e6]
    }
}
