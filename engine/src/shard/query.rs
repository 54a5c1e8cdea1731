//! What each query answers for one device.

use std::ops::Range;

use dwellbench_proto::{ByPrefix, Counts, DeviceDwell, Fate, FleetTime, Span, pb};

use super::{Shard, Slot};
use crate::layers::{Change, Labels, RunDwell};

pub(super) fn change_row(device_id: &str, change: Change, labels: &Labels) -> pb::Change {
    pb::Change {
        device_id: device_id.to_owned(),
        changed_at_us: change.changed_at.0,
        previous_status: labels.text(change.previous_status).to_owned(),
        status: labels.text(change.status).to_owned(),
    }
}

impl Shard {
    pub fn slots(&self) -> Range<Slot> {
        self.devices.directory.slots()
    }

    pub fn find(&self, hash: u32, device_id: &str) -> Option<Slot> {
        self.devices.directory.find(hash, device_id.as_bytes())
    }

    pub fn counts(&self, slot: Slot) -> Counts {
        let mut counts = Counts::default();
        for (fate, rows) in Fate::ALL.into_iter().zip(self.devices.other_fates[slot as usize]) {
            counts[fate] = rows;
        }
        counts[Fate::Kept] = self.devices.kept[slot as usize].count;
        counts[Fate::PolicyFailed] = self.tables.policy_failed.get(&slot).copied().unwrap_or(0);
        counts
    }

    pub fn fates(&self, slot: Slot, rows: &mut Vec<pb::DeviceFates>) {
        let counts = self.counts(slot);
        // All its rows are still held back.
        if counts.rows() == 0 {
            return;
        }
        rows.push(pb::DeviceFates {
            device_id: self.devices.directory.id(slot).to_owned(),
            counts: Some(counts.into()),
            kept_digest: self.devices.kept[slot as usize].digest,
        });
    }

    pub fn current(&self, slot: Slot, rows: &mut Vec<pb::CurrentState>) {
        rows.extend(self.devices.current[slot as usize].get().map(|reading| pb::CurrentState {
            device_id: self.devices.directory.id(slot).to_owned(),
            timestamp_us: reading.timestamp.0,
            status: self.labels.text(reading.status).to_owned(),
            sensor: self.labels.text(reading.sensor).to_owned(),
            value: Some(reading.value).filter(|value| !value.is_nan()),
        }));
    }

    pub fn rollup(&self, slot: Slot, rows: &mut Vec<pb::Bin>) {
        self.bins(slot, FleetTime::MIN, self.pipeline.bin, rows);
    }

    pub fn changes(
        &self,
        slot: Slot,
        now: FleetTime,
        dwells: &ByPrefix<DeviceDwell>,
        window: Span,
        rows: &mut Vec<pb::Change>,
    ) {
        let id = self.devices.directory.id(slot);
        let emit = |change| rows.push(change_row(id, change, &self.labels));
        let dwell = RunDwell::new(dwells.get(id), |status| self.labels.find(status));
        self.devices.runs[slot as usize].changes_by(now, &dwell, window, emit);
    }

    pub fn transitions(
        &self,
        slot: Slot,
        now: FleetTime,
        window: Span,
        above: u64,
        rows: &mut Vec<pb::DeviceTransitions>,
    ) {
        let transitions = self.devices.runs[slot as usize].transitions(now, window);
        if transitions > above {
            let device_id = self.devices.directory.id(slot).to_owned();
            rows.push(pb::DeviceTransitions { device_id, transitions });
        }
    }
}
