//! Deduplication on `event_id` alone: the one variant in which a device's rows affect another's.

use dwellbench_engine::layers::SeenIds;
use dwellbench_proto::{FleetTime, Span};
use rayon::prelude::*;

use crate::analysis::sweep::Telemetry;

/// Which rows are kept when the whole fleet shares one set of ids.
#[derive(Debug)]
pub struct FleetIds(Vec<Vec<bool>>);

/// A telemetry row among the fleet's. They sort into the order of delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    arrival: FleetTime,
    device: u32,
    place: u32,
    id_hash: u64,
}

impl FleetIds {
    /// One device's part of what [`new`](Self::new) takes.
    pub fn sightings(device: u32, telemetry: &[Telemetry]) -> Vec<Sighting> {
        let sight = |(place, row): (u32, &Telemetry)| {
            let Telemetry { arrival, key_hash: id_hash, .. } = *row;
            Sighting { arrival, device, place, id_hash }
        };
        (0..).zip(telemetry).map(sight).collect()
    }

    /// Takes the sightings of every device, by its index.
    pub fn new(devices: Vec<Vec<Sighting>>, lookback: Span) -> Self {
        let mut kept: Vec<_> = devices.iter().map(|rows| vec![false; rows.len()]).collect();
        let mut all: Vec<_> = devices.into_iter().flatten().collect();
        all.par_sort_unstable();
        let mut seen = SeenIds::default();
        for Sighting { arrival, device, place, id_hash } in all {
            kept[device as usize][place as usize] = seen.admit(id_hash, arrival, lookback);
        }
        Self(kept)
    }

    /// For each telemetry row of a device.
    pub fn of(&self, device: u32) -> &[bool] {
        &self.0[device as usize]
    }
}
