//! The batches that a trial ingests.

use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row};
use dwellbench_simulator::FleetSettings;

use crate::Outcome;
use crate::scenario::Scenario;

const BATCH_ROWS: usize = 4096;
const SECOND: i64 = 1_000_000;

/// The timestamp and the arrival of row `n` of `rows`.
pub type Shape = fn(n: i64, rows: i64) -> (i64, i64);

pub const HOSTILE: [(&str, Shape); 4] = [
    ("one hot device", |n, _| (n * 100, n * 100)),
    ("newest first", |n, rows| ((rows - n) * SECOND, (rows + n) * SECOND)),
    ("late rows, shuffled", |n, rows| (n * 7919 % rows * SECOND, (rows + n) * SECOND)),
    ("all in one instant", |_, _| (0, 0)),
];

pub struct Workload {
    /// Each with the clock that it announces.
    pub batches: Vec<(Batch, FleetTime)>,
    /// Whether the change feed runs too.
    pub with_feed: bool,
}

impl Workload {
    /// A shipped scenario, after `adjust`.
    pub fn simulated(name: &str, adjust: impl FnOnce(&mut FleetSettings)) -> Outcome<Self> {
        let mut scenario = Scenario::shipped(name)?;
        adjust(&mut scenario.fleet);
        let fleet = scenario.fleet()?;
        let (mut stream, mut batches) = (fleet.stream(0..fleet.devices()), Vec::new());
        while stream.next_arrival().is_some() {
            batches.push((stream.next_batch(fleet.end(), BATCH_ROWS), stream.clock()));
        }
        Ok(Self { batches, with_feed: false })
    }

    /// Each row has another status than the one delivered before it.
    pub fn of_one_device(rows: i64, shape: Shape) -> Self {
        let (mut builder, mut batches) = (BatchBuilder::default(), Vec::new());
        for (n, status) in (0..rows).zip(["ON", "OFF", "FAULT"].into_iter().cycle()) {
            let (timestamp, arrival) = shape(n, rows);
            builder.push(&Row {
                event_id: &n.to_string(),
                device_id: "hot",
                timestamp: Some(FleetTime(timestamp)),
                arrival: Some(FleetTime(arrival)),
                status,
                value: Some(1.0),
                ..Row::default()
            });
            if builder.len() == BATCH_ROWS || n + 1 == rows {
                batches.push((builder.finish(), FleetTime(arrival - i64::from(n + 1 < rows))));
            }
        }
        Self { batches, with_feed: true }
    }
}
