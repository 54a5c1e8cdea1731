//! The hour that daylight saving repeats. Where a file has both, its order tells them apart.

use std::collections::HashMap;

use dwellbench_proto::{FleetTime, Span};

use super::options::Field;

/// A clock that goes back by less may only show a late row.
const LEAST_STEP_BACK: Span = Span::from_mins(10);
const MINUTE_US: i64 = 60_000_000;
const DAY_US: i64 = 86_400_000_000;

/// The rows whose times should rise: those of one device and sensor, or all of the file.
type Series = Option<(String, String)>;

/// A time that a file has in a repeated hour.
#[derive(Clone, Copy)]
pub(super) struct Repeated<'a> {
    pub(super) field: Field,
    pub(super) device: &'a str,
    pub(super) sensor: &'a str,
    /// The number of its record.
    pub(super) record: u64,
    /// What it means in the first of the two hours.
    pub(super) earlier: FleetTime,
}

/// How the times of one series run through one repeated hour.
#[derive(Debug)]
struct Passage {
    first_record: u64,
    last_record: u64,
    last_time: FleetTime,
    rows: u64,
    is_one_time: bool,
    /// The first records at which the clock went back.
    steps_back: Vec<u64>,
}

impl Passage {
    /// Returns the first record of the second hour, if the order shows it.
    fn turn(&self) -> Option<u64> {
        if let [only] = self.steps_back[..] { Some(only) } else { None }
    }

    /// Hourly readings have the same whole minute twice.
    fn hourly_turn(&self) -> Option<u64> {
        let is_hourly = self.rows == 2 && self.is_one_time && self.last_time.0 % MINUTE_US == 0;
        is_hourly.then_some(self.last_record)
    }
}

/// What a first reading of a file has found.
#[derive(Debug, Default)]
pub(super) struct Folds(HashMap<(usize, i64, Series), Passage>);

impl Repeated<'_> {
    fn keys(&self) -> [(usize, i64, Series); 2] {
        let own = Some((self.device.to_owned(), self.sensor.to_owned()));
        [own, None].map(|series| (self.field as usize, self.earlier.0.div_euclid(DAY_US), series))
    }
}

impl Folds {
    pub(super) fn note(&mut self, time: Repeated<'_>) {
        let Repeated { record, earlier, .. } = time;
        for key in time.keys() {
            let passage = self.0.entry(key).or_insert(Passage {
                first_record: record,
                last_record: record,
                last_time: earlier,
                rows: 0,
                is_one_time: true,
                steps_back: Vec::new(),
            });
            if passage.last_time.since(earlier) >= LEAST_STEP_BACK && passage.steps_back.len() < 2 {
                passage.steps_back.push(record);
            }
            passage.is_one_time &= passage.last_time == earlier;
            (passage.last_record, passage.last_time) = (record, earlier);
            passage.rows += 1;
        }
    }

    /// Says whether the time is in the second hour, if the order shows it. A device with rows in
    /// only one of the hours goes by the others, where the whole file is in order of time.
    pub(super) fn is_later(&self, time: Repeated<'_>) -> Option<bool> {
        let [own, all] = time.keys().map(|key| self.0.get(&key));
        let all = all.filter(|all| all.last_record - all.first_record + 1 == all.rows);
        let shown = [own, all].into_iter().flatten().find_map(Passage::turn);
        Some(time.record >= shown.or_else(|| own?.hourly_turn())?)
    }
}
