//! The pipeline under test. It cleans by the default rules, deduplicates and debounces.

use std::collections::{BTreeMap, HashMap};

use dwellbench_target::KeptEvent;
use dwellbench_target::proto::{FleetTime, Row, Span, pb};

pub struct Pipeline {
    lookback: Span,
    /// When the kept row with this device and event id arrived.
    kept: HashMap<(String, String), FleetTime>,
    /// Each device's timestamps, statuses and event ids, in reading order.
    readings: BTreeMap<String, Vec<(FleetTime, String, String)>>,
}

impl Pipeline {
    pub fn new(lookback: Span) -> Self {
        Self { lookback, kept: HashMap::new(), readings: BTreeMap::new() }
    }

    pub fn add(&mut self, row: &Row<'_>) {
        let (Some(time), Some(arrival)) = (row.timestamp, row.arrival) else { return };
        let (status, kind) = (row.status.trim().to_uppercase(), row.kind.trim().to_lowercase());
        let key = (row.device_id.to_owned(), row.event_id.to_owned());
        let is_sound =
            !key.0.is_empty() && !key.1.is_empty() && time <= arrival + Span::from_mins(5);
        let is_telemetry = matches!(&*kind, "" | "telemetry") && status != "HEARTBEAT";
        let is_copy = self.kept.get(&key).is_some_and(|at| arrival.since(*at) <= self.lookback);
        if is_sound && is_telemetry && !is_copy {
            let readings = self.readings.entry(key.0.clone()).or_default();
            let place = readings.partition_point(|(other, ..)| *other <= time);
            readings.insert(place, (time, status, key.1.clone()));
            self.kept.insert(key, arrival);
        }
    }

    pub fn kept_rows(&self, devices: &[String]) -> Vec<KeptEvent> {
        let of = |device: &String| -> Vec<_> {
            let rows = self.readings.get(device).into_iter().flatten();
            rows.map(|(time, _, id)| KeptEvent::new(device.clone(), id.clone(), *time)).collect()
        };
        devices.iter().flat_map(of).collect()
    }

    pub fn changes(&self, now: FleetTime, dwell: impl Fn(&str) -> Span) -> Vec<pb::Change> {
        let mut changes = Vec::new();
        for (id, readings) in &self.readings {
            let mut runs: Vec<_> =
                readings.iter().filter(|(_, status, _)| !status.is_empty()).collect();
            runs.dedup_by_key(|(_, status, _)| status.clone());
            let mut shown = String::new();
            for (place, (start, status, _)) in runs.iter().enumerate() {
                let end = runs.get(place + 1).map_or(now, |next| next.0);
                if end >= *start + dwell(id) && *status != shown {
                    changes.push(pb::Change {
                        device_id: id.clone(),
                        changed_at_us: start.0,
                        previous_status: std::mem::replace(&mut shown, status.clone()),
                        status: status.clone(),
                    });
                }
            }
        }
        changes
    }
}
