//! A shard's side of the raw log: saving and restoring its devices, and deriving rows again.

use std::mem;

use dwellbench_proto::{Batch, Counts, Fate, FleetTime, Pipeline, View, pb};

use super::producers::ProducerId;
use super::state::{LayerState, Restoring, Saving, layer_states};
use super::{Address, ClassifiedRow, Clocks, Part, Shard, Slot};
use crate::layers::saved::{self, LabelDecoder, LabelEncoder};

impl Shard {
    pub fn save(&self, slot: Slot) -> saved::Device {
        self.save_with_ids(slot, |_| true)
    }

    /// Leaves out the event ids whose hashes are not `wanted`.
    pub(super) fn save_with_ids(&self, slot: Slot, wanted: impl Fn(u64) -> bool) -> saved::Device {
        let (devices, at) = (&self.devices, slot as usize);
        let now = self.clocks.now(devices.intake[at]);
        let device = saved::Device {
            id: devices.directory.id(slot).to_owned(),
            producer: devices.intake[at].producer,
            latest_arrival_us: devices.intake[at].latest_arrival.0,
            counts: Some(self.counts(slot).into()),
            kept_digest: devices.kept[at].digest,
            ..saved::Device::default()
        };
        let keeps_id =
            &|hash, arrival| now.since(arrival) <= self.pipeline.lookback && wanted(hash);
        let mut saving = Saving { device, words: LabelEncoder::new(&self.labels), keeps_id };
        layer_states!(self).for_each(|state| state.save(slot, &mut saving));
        saved::Device { words: saving.words.words, ..saving.device }
    }

    /// Restores only what decides the fates of a device's further rows.
    pub fn restore_intake(&mut self, device: &saved::Device) {
        let (slot, words) = (self.add_saved(device), LabelDecoder::default());
        self.devices.seen.restore(slot, &Restoring { device, words, pipeline: &self.pipeline });
    }

    pub fn restore(&mut self, device: &saved::Device) {
        let (slot, words) =
            (self.add_saved(device), LabelDecoder::new(&device.words, &mut self.labels));
        let restoring = Restoring { device, words, pipeline: &self.pipeline };
        layer_states!(self, mut).for_each(|state| state.restore(slot, &restoring));
    }

    /// Adds a saved device with its counts. Its layers are still empty.
    fn add_saved(&mut self, saved: &saved::Device) -> Slot {
        let (devices, hash) = (&mut self.devices, Address::of(saved.id.as_bytes(), 1).hash);
        let slot = devices.add(hash, &saved.id, saved.producer);
        devices.intake[slot as usize].latest_arrival = FleetTime(saved.latest_arrival_us);
        let counts = Counts::from(saved.counts.unwrap_or_default());
        devices.other_fates[slot as usize] = std::array::from_fn(|nth| counts[Fate::ALL[nth]]);
        devices.kept[slot as usize] =
            super::KeptRows { count: counts[Fate::Kept], digest: saved.kept_digest };
        let failed = Some(counts[Fate::PolicyFailed]).filter(|rows| *rows > 0);
        self.tables.policy_failed.extend(failed.map(|rows| (slot, rows)));
        slot
    }

    /// The rows that wait for the end of a transactional failure, with their producers.
    pub fn held_rows(&self) -> impl Iterator<Item = (ProducerId, &pb::Row)> {
        self.held.rows()
    }

    pub fn restore_held(&mut self, producer: ProducerId, row: pb::Row) {
        self.held.push(producer, row);
    }

    pub fn restore_clocks(&mut self, clocks: Clocks) {
        self.clocks = clocks;
    }

    /// The rows whose arrival broke their producer's promise.
    pub fn raised_rows(&mut self) -> &mut u64 {
        &mut self.meters.raised_rows
    }

    /// Decides the fates of a part's rows and no more, and tells them in order of delivery.
    pub fn trace(&mut self, part: &Part<'_>, mut tell: impl FnMut(&Batch, &[ClassifiedRow])) {
        self.hold_back(part, &mut |shard, part| {
            shard.rows.clear();
            shard.clean(part);
            let mut classified = mem::take(&mut shard.aside);
            classified.extend(shard.rows.iter().map(|row| row.classified(Fate::Duplicate)));
            classified.sort_by_key(|classified| classified.row);
            shard.deduplicate();
            let mut kept = shard.rows.iter().peekable();
            for classified in &mut classified {
                if kept.next_if(|kept| kept.place == classified.row).is_some() {
                    classified.fate = Fate::Kept;
                }
            }
            shard.clocks.announce(part.producer, part.clock);
            tell(part.batch, &classified);
        });
    }

    /// Empties the shard, and hands over what it held.
    pub fn take(&mut self) -> Self {
        mem::replace(self, Self::new(Pipeline::default()))
    }

    /// Takes what a replay has derived in place of its own. The timings stay those of the ingest.
    pub fn replace_with(&mut self, mut derived: Self) {
        derived.feeds.messages_sent = self.feeds.messages_sent;
        mem::swap(&mut derived.meters, &mut self.meters);
        *self = derived;
    }

    /// The latest arrival of any row.
    pub fn latest_arrival(&self) -> Option<FleetTime> {
        self.devices.intake.iter().map(|intake| intake.latest_arrival).max()
    }

    pub fn start_view(&mut self, view: View, from: FleetTime) {
        self.pipeline.views_from.insert(view, from);
    }
}
