//! Whether the ids behave like ids. A wrong id column drops rows as duplicates, silently.

use std::collections::HashMap;

use dwellbench_proto::{Batch, FleetTime, id_hash};

/// A wrong column shows early, so only so many rows are looked at.
const SAMPLE_ROWS: usize = 1 << 16;
/// Reboots and resends with a new timestamp reuse some ids, but not one in so many.
const SUSPECT_ONE_IN: usize = 4;

#[derive(Debug, Default)]
pub(super) struct IdWatch {
    /// The timestamp and sensor of the first row of each device and id.
    first: HashMap<(u64, u64), (Option<FleetTime>, u64)>,
    rows: usize,
    timed: usize,
    other_time: usize,
    other_sensor: usize,
}

impl IdWatch {
    pub(super) fn watch(&mut self, batch: &Batch) {
        let hash = |text: &str| id_hash(text.as_bytes());
        let rows = batch.rows().take(SAMPLE_ROWS - self.rows);
        self.rows += rows.len();
        let timed = rows.filter(|row| row.timestamp.is_some()).inspect(|_| self.timed += 1);
        for row in timed.filter(|row| !row.event_id.is_empty()) {
            let this = (row.timestamp, hash(row.sensor));
            let first = self.first.entry((hash(row.device_id), hash(row.event_id))).or_insert(this);
            self.other_time += usize::from(first.0 != this.0);
            self.other_sensor += usize::from(first.0 == this.0 && first.1 != this.1);
        }
    }

    pub(super) fn doubts(&self) -> impl Iterator<Item = String> {
        let Self { rows, other_time, other_sensor, .. } = *self;
        let not_an_id = (other_time * SUSPECT_ONE_IN > rows).then(|| {
            format!(
                "event_id does not behave like an id: {other_time} of the first {rows} rows repeat \
                 one at another timestamp, and are dropped as duplicates within the lookback. If \
                 the column is a kind of event, add --column event_id="
            )
        });
        let shared = (other_sensor > 0).then(|| {
            format!(
                "{other_sensor} of the first {rows} rows are duplicates that differ in sensor. If \
                 one message has several sensors, join both columns: --column event_id=ID+SENSOR"
            )
        });
        let all_empty = (self.timed > 0 && self.first.is_empty()).then(|| {
            "event_id is empty in all of the first rows, which makes them malformed unless the dedup \
             key is timestamp. If the file has no ids, add --column event_id="
                .to_owned()
        });
        [not_an_id, shared, all_empty].into_iter().flatten()
    }
}
