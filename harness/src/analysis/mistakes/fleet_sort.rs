//! One changes query over the fleet, from each device's runs and from one sort of all kept rows.

use std::time::Instant;

use dwellbench_engine::layers::{self, Label, Runs};
use dwellbench_proto::{FleetTime, Span};
use dwellbench_record::FleetSort;
use rayon::prelude::*;

use crate::analysis::sweep::Telemetry;
use crate::scenario::Scenario;

/// A kept row with a status.
#[derive(Clone, Copy, Debug)]
pub struct TableRow {
    timestamp: FleetTime,
    arrival: FleetTime,
    device: u32,
    /// Labels are a thread's own, so only those of one device can be compared.
    status: Label,
}

impl TableRow {
    pub fn new(device: u32, row: &Telemetry) -> Option<Self> {
        let &Telemetry { timestamp, arrival, status, .. } = row;
        (status != Label::NONE).then_some(Self { timestamp, arrival, device, status })
    }

    fn add_to(&self, runs: &mut Runs) {
        runs.add(self.timestamp, self.status, self.arrival, |_| {});
    }
}

/// Takes each device's rows in order of delivery. Only the queries are timed.
/// Returns how many runs and how many rows were read, and what each query took.
pub fn measure(scenario: &Scenario, mut table: Vec<TableRow>) -> ([u64; 2], FleetSort) {
    let Scenario { fleet, settings, .. } = scenario;
    let (now, dwell) = (fleet.end(), settings.pipeline.dwell());
    let dwells: Vec<_> = (0..fleet.devices()).map(|at| dwell.of(&fleet.device_id(at))).collect();
    let query = |device: usize, runs: &Runs, answer: &mut Vec<(usize, layers::Change)>| {
        runs.changes(now, dwells[device], Span::UNLIMITED, |row| answer.push((device, row)));
    };

    let mut state: Vec<_> = dwells.iter().map(|_| Runs::default()).collect();
    for row in &table {
        row.add_to(&mut state[row.device as usize]);
    }
    let (started, mut from_state) = (Instant::now(), Vec::new());
    state.iter().enumerate().for_each(|(device, runs)| query(device, runs, &mut from_state));
    let per_device_s = started.elapsed().as_secs_f64();
    let transitions: u64 = state.iter().map(|runs| runs.transitions(now, Span::UNLIMITED)).sum();
    drop(state);

    // A table holds its rows as they came.
    table.par_sort_by_key(|row| row.arrival);
    let (started, mut from_sort, mut devices) = (Instant::now(), Vec::new(), 0);
    table.sort_by_key(|row| (row.device, row.timestamp));
    for rows in table.chunk_by(|a, b| a.device == b.device) {
        let mut runs = Runs::default();
        rows.chunk_by(|a, b| a.status == b.status).for_each(|run| run[0].add_to(&mut runs));
        query(rows[0].device as usize, &runs, &mut from_sort);
        devices += 1;
    }
    let sorted_s = started.elapsed().as_secs_f64();

    assert!(from_sort == from_state, "both ways find the same changes");
    let sorted_bytes = size_of_val(&table[..]) as u64;
    let taken = FleetSort { per_device_s, sorted_s, sorted_bytes };
    ([transitions + devices, table.len() as u64], taken)
}
