//! A shard's side of the raw log: saving and restoring its devices, and deriving rows again.

use std::mem;

use dwellbench_proto::{Batch, Counts, Fate, FleetTime, Pipeline, View, pb};

use super::producers::ProducerId;
use super::{Address, Judged, Part, Shard, Slot};
use crate::layers::saved::{self, Dictionary, Glossary, from_steps, to_steps};
use crate::layers::{Reading, Rollup, Runs};

impl Shard {
    pub fn save(&self, slot: Slot) -> saved::Device {
        self.save_with_ids(slot, |_| true)
    }

    /// Leaves out the event ids whose hashes are not `wanted`.
    pub(super) fn save_with_ids(&self, slot: Slot, wanted: impl Fn(u64) -> bool) -> saved::Device {
        let (devices, at) = (&self.devices, slot as usize);
        let mut words = Dictionary::new(&self.labels);
        let now = self.clocks.now(devices.intake[at]);
        let ids: Vec<_> = devices.seen[at]
            .entries()
            .skip_while(|(_, arrival)| now.since(*arrival) > self.pipeline.lookback)
            .filter(|(hash, _)| wanted(*hash))
            .collect();
        saved::Device {
            id: devices.directory.id(slot).to_owned(),
            producer: devices.intake[at].producer,
            latest_arrival_us: devices.intake[at].latest_arrival.0,
            counts: Some(self.counts(slot).into()),
            kept_digest: devices.tallies[at].kept_digest,
            ids: ids.iter().map(|(hash, _)| *hash).collect(),
            id_arrival_steps: to_steps(ids.iter().map(|(_, arrival)| *arrival)),
            current: devices.current[at].get().map(|reading| saved::Reading {
                timestamp_us: reading.timestamp.0,
                status: words.code(reading.status),
                sensor: words.code(reading.sensor),
                value: reading.value,
            }),
            rollup: devices.rollups[at].save(&mut words),
            runs: Some(devices.runs[at].save(&mut words)),
            tables: self.tables.save(slot),
            watch: self
                .watches
                .as_ref()
                .and_then(|all| Some(all.devices.get(at)?.save(&mut words))),
            words: words.words,
        }
    }

    /// Restores what decides the fates of a device's further rows.
    pub fn restore_intake(&mut self, saved: &saved::Device) -> Slot {
        let (devices, hash) = (&mut self.devices, Address::of(saved.id.as_bytes(), 1).hash);
        let slot = devices.add(hash, &saved.id, saved.producer);
        devices.intake[slot as usize].latest_arrival = FleetTime(saved.latest_arrival_us);
        for (hash, arrival) in saved.ids.iter().zip(from_steps(&saved.id_arrival_steps)) {
            devices.seen[slot as usize].admit(*hash, arrival, self.pipeline.lookback);
        }
        slot
    }

    pub fn restore(&mut self, saved: &saved::Device) {
        let slot = self.restore_intake(saved);
        let (devices, at) = (&mut self.devices, slot as usize);
        let words = Glossary::new(&saved.words, &mut self.labels);
        let counts = Counts::from(saved.counts.unwrap_or_default());
        devices.tallies[at].counts = Fate::ALL.map(|fate| counts[fate]);
        devices.tallies[at].kept_digest = saved.kept_digest;
        let failed = Some(counts[Fate::PolicyFailed]).filter(|rows| *rows > 0);
        self.tables.policy_failed.extend(failed.map(|rows| (slot, rows)));
        if let Some(reading) = &saved.current {
            devices.current[at].add(&Reading {
                timestamp: FleetTime(reading.timestamp_us),
                status: words.label(reading.status),
                sensor: words.label(reading.sensor),
                value: reading.value,
            });
        }
        devices.rollups[at] = Rollup::restore(&saved.rollup, &words);
        if let Some(runs) = &saved.runs {
            devices.runs[at] = Runs::restore(runs, &words);
        }
        self.tables.restore(slot, &saved.tables);
        if let Some(watches) = &mut self.watches {
            watches.restore(slot, saved, &words);
        }
    }

    /// The rows that wait for the end of a transactional failure, with their producers.
    pub fn held_rows(&self) -> impl Iterator<Item = (ProducerId, &pb::Row)> {
        self.held.rows()
    }

    pub fn restore_held(&mut self, producer: ProducerId, row: pb::Row) {
        self.held.push(producer, row);
    }

    pub fn restore_clocks(&mut self, clocks: Vec<FleetTime>) {
        self.clocks.0 = clocks;
    }

    /// The rows whose arrival broke their producer's promise.
    pub fn raised_rows(&mut self) -> &mut u64 {
        &mut self.meters.raised_rows
    }

    /// Decides the fates of a part's rows and no more, and tells them in order of delivery.
    pub fn trace(&mut self, part: &Part<'_>, mut tell: impl FnMut(&Batch, &[Judged])) {
        self.hold_back(part, &mut |shard, part| {
            shard.rows.clear();
            shard.clean(part);
            let mut judged = mem::take(&mut shard.aside);
            judged.extend(shard.rows.iter().map(|row| row.judged(Fate::Duplicate)));
            judged.sort_by_key(|judged| judged.row);
            shard.deduplicate();
            let mut kept = shard.rows.iter().peekable();
            for judged in &mut judged {
                if kept.next_if(|kept| kept.place == judged.row).is_some() {
                    judged.fate = Fate::Kept;
                }
            }
            shard.clocks.announce(part.producer, part.clock);
            tell(part.batch, &judged);
        });
    }

    /// Empties the shard, and hands over what it held.
    pub fn take(&mut self) -> Self {
        mem::replace(self, Self::new(Pipeline::default()))
    }

    /// Takes what a replay has derived in place of its own. The timings stay those of the ingest.
    pub fn take_over(&mut self, mut derived: Self) {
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
