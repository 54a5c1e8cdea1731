//! Fleets from text, and their rows in a form that is easy to compare.

use dwellbench_proto::{FleetTime, Row};
use dwellbench_simulator::{Fleet, History, NoiseCounts};

use crate::scenario::Scenario;

pub fn fleet(text: &str) -> Fleet {
    let scenario: Scenario = toml::from_str(text).expect("the scenario parses");
    scenario.fleet().expect("the scenario is sound")
}

/// A shipped scenario, cut down to size.
pub fn shipped(name: &str, seed: u64, devices: u32, duration: &str) -> Fleet {
    let mut scenario = Scenario::shipped(name).expect("the scenario parses");
    scenario.fleet.seed = seed;
    scenario.fleet.devices = devices;
    scenario.fleet.duration = duration.parse().expect("a duration");
    scenario.fleet().expect("the scenario is sound")
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    pub event_id: String,
    pub device_id: String,
    pub timestamp: Option<FleetTime>,
    pub arrival: FleetTime,
    pub kind: String,
    pub status: String,
    pub sensor: String,
    pub value: Option<f64>,
    pub true_time: FleetTime,
}

impl Sent {
    pub fn new(row: &Row<'_>, true_time: FleetTime) -> Self {
        Self {
            event_id: row.event_id.to_owned(),
            device_id: row.device_id.to_owned(),
            timestamp: row.timestamp,
            arrival: row.arrival.expect("simulated rows have arrivals"),
            kind: row.kind.to_owned(),
            status: row.status.to_owned(),
            sensor: row.sensor.to_owned(),
            value: row.value,
            true_time,
        }
    }

    /// Seconds from reading to arrival.
    pub fn lateness(&self) -> f64 {
        self.arrival.since(self.true_time).as_secs_f64()
    }

    /// Seconds by which the clock was ahead.
    pub fn clock_error(&self) -> f64 {
        (self.timestamp.expect("a timestamp").0 - self.true_time.0) as f64 / 1e6
    }
}

pub fn histories(fleet: &Fleet) -> impl Iterator<Item = History> {
    (0..fleet.devices()).map(|index| {
        let mut history = History::default();
        fleet.history(index, &mut history);
        history
    })
}

pub fn sent(history: &History) -> Vec<Sent> {
    history.rows().enumerate().map(|(n, row)| Sent::new(&row, history.truth(n).true_time)).collect()
}

/// Every row, device after device.
pub fn rows(fleet: &Fleet) -> Vec<Sent> {
    histories(fleet).flat_map(|history| sent(&history)).collect()
}

pub fn counts(fleet: &Fleet) -> NoiseCounts {
    histories(fleet).map(|history| history.noise_counts()).sum()
}

pub fn count<T>(items: &[T], fits: impl Fn(&T) -> bool) -> u64 {
    items.iter().filter(|item| fits(item)).count() as u64
}

pub fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) * percent / 100]
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    let error = (found / expected - 1.0).abs();
    assert!(error <= tolerance, "{found} is not within {tolerance} of {expected}");
}

/// Holds a count of chance events to four standard deviations.
#[track_caller]
pub fn assert_about(found: u64, expected: f64) {
    assert_near(found as f64, expected, 4.0 / expected.sqrt());
}
