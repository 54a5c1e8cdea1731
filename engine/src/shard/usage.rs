//! How many devices and labels a shard holds, and how many a batch would add.

use std::collections::HashSet;

use dwellbench_proto::Batch;

use super::{Routed, Shard};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage {
    pub held: usize,
    pub new: usize,
}

impl Shard {
    pub fn count_devices(&self, batch: &Batch, rows: &[Routed]) -> Usage {
        let ids =
            rows.iter().map(|routed| (routed.hash, batch.device_ids.bytes(routed.row as usize)));
        let new: HashSet<_> =
            ids.filter(|(hash, id)| self.devices.directory.find(*hash, id).is_none()).collect();
        Usage { held: self.slots().len(), new: new.len() }
    }

    /// Counts as if all the rows were telemetry, so the figure is an upper bound.
    pub fn count_labels(&self, batch: &Batch, rows: &[Routed]) -> Usage {
        let places = rows.iter().map(|routed| routed.row as usize);
        let statuses: HashSet<_> = places.clone().map(|row| batch.statuses.text(row)).collect();
        let statuses: Vec<_> = statuses.into_iter().map(|raw| self.cleaner.status(raw).0).collect();
        let texts =
            statuses.iter().map(String::as_str).chain(places.map(|row| batch.sensors.text(row)));
        let new: HashSet<_> = texts.filter(|text| !self.labels.knows(text)).collect();
        Usage { held: self.labels.count(), new: new.len() }
    }
}
