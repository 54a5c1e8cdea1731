//! What a shard does alike with every layer's state: it saves, restores, expires and sizes it.
//!
//! The ingest passes do not go through this trait. Each is a function on its layer's own array.

use dwellbench_proto::{ByPrefix, FleetTime, Layer, Pipeline, Span};

use super::{Directory, Slot};
use crate::layers::saved::{self, LabelDecoder, LabelEncoder, from_steps, to_steps};
use crate::layers::{Boundary, Current, Reading, Rollup, RunDwell, Runs, SeenIds};

/// One layer's state, for all devices of a shard.
pub(super) trait LayerState {
    fn layer(&self) -> Layer;

    /// Writes one device's state into `saving.device`.
    fn save(&self, slot: Slot, saving: &mut Saving<'_>);

    /// Reads the state of the device that was added last.
    fn restore(&mut self, slot: Slot, restoring: &Restoring<'_>);

    /// Returns how long state lives at least. It decides how often the devices are visited.
    fn lifetime(&self, _: &Pipeline) -> Span {
        Span::UNLIMITED
    }

    /// Drops what one device holds beyond its lifetime.
    fn expire(&mut self, _: Slot, _: &mut Expiring<'_>) {}

    fn size(&self, pipeline: &Pipeline) -> Size;
}

/// Lists a shard's layers that hold state, in the order of the stats. Add `mut` to change them.
macro_rules! layer_states {
    ($shard:ident $(, $mut:tt)?) => {{
        let always: [&$($mut)? dyn $crate::shard::state::LayerState; _] = [
            &$($mut)? $shard.devices.seen,
            &$($mut)? $shard.devices.current,
            &$($mut)? $shard.devices.rollups,
            &$($mut)? $shard.devices.runs,
            &$($mut)? $shard.feeds,
        ];
        let watches = (&$($mut)? $shard.watches).into_iter().map(|watches| watches as _);
        always.into_iter().chain(watches).chain([&$($mut)? $shard.tables as _])
    }};
}

pub(super) use layer_states;

pub(super) struct Saving<'a> {
    pub device: saved::Device,
    pub words: LabelEncoder<'a>,
    /// Says from an event id's hash and arrival whether the id is to be saved.
    pub keeps_id: &'a dyn Fn(u64, FleetTime) -> bool,
}

pub(super) struct Restoring<'a> {
    pub device: &'a saved::Device,
    pub words: LabelDecoder,
    pub pipeline: &'a Pipeline,
}

pub(super) struct Expiring<'a> {
    /// The time of the device that is being visited.
    pub now: FleetTime,
    /// Whether that time has moved on without the device's producer.
    pub is_gone: bool,
    pub pipeline: &'a Pipeline,
    pub dwells: &'a ByPrefix<RunDwell>,
    pub directory: &'a Directory,
    /// The devices that lost runs, and where their remaining runs begin. The feeds must follow.
    pub cut_runs: Vec<(Slot, Boundary)>,
}

/// How many rows a layer holds or has sent, and how much memory it takes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    pub rows: u64,
    pub bytes: usize,
}

impl Size {
    /// Adds up the rows and the bytes that `of_one` gives for each item.
    pub fn sum<T>(
        items: impl IntoIterator<Item = T>,
        of_one: impl Fn(T) -> (usize, usize),
    ) -> Self {
        items.into_iter().map(of_one).fold(Self::default(), |sum, (rows, bytes)| Self {
            rows: sum.rows + rows as u64,
            bytes: sum.bytes + bytes,
        })
    }
}

impl LayerState for Vec<SeenIds> {
    fn layer(&self) -> Layer {
        Layer::Dedup
    }

    fn save(&self, slot: Slot, Saving { device, keeps_id, .. }: &mut Saving<'_>) {
        let ids: Vec<_> =
            self[slot as usize].entries().filter(|(id, at)| keeps_id(*id, *at)).collect();
        device.ids = ids.iter().map(|(hash, _)| *hash).collect();
        device.id_arrival_steps = to_steps(ids.iter().map(|(_, arrival)| *arrival));
    }

    fn restore(&mut self, slot: Slot, Restoring { device, pipeline, .. }: &Restoring<'_>) {
        for (hash, arrival) in device.ids.iter().zip(from_steps(&device.id_arrival_steps)) {
            self[slot as usize].admit(*hash, arrival, pipeline.lookback);
        }
    }

    fn lifetime(&self, pipeline: &Pipeline) -> Span {
        pipeline.lookback
    }

    fn expire(&mut self, slot: Slot, Expiring { now, pipeline, .. }: &mut Expiring<'_>) {
        self[slot as usize].expire(*now, pipeline.lookback);
    }

    fn size(&self, _: &Pipeline) -> Size {
        Size::sum(self, |ids| (ids.len(), ids.bytes()))
    }
}

impl LayerState for Vec<Current> {
    fn layer(&self) -> Layer {
        Layer::Current
    }

    fn save(&self, slot: Slot, Saving { device, words, .. }: &mut Saving<'_>) {
        device.current = self[slot as usize].get().map(|reading| saved::Reading {
            timestamp_us: reading.timestamp.0,
            status: words.code(reading.status),
            sensor: words.code(reading.sensor),
            value: reading.value,
        });
    }

    fn restore(&mut self, slot: Slot, Restoring { device, words, .. }: &Restoring<'_>) {
        let Some(saved::Reading { timestamp_us, status, sensor, value }) = device.current else {
            return;
        };
        let (status, sensor) = (words.label(status), words.label(sensor));
        self[slot as usize].add(&Reading {
            timestamp: FleetTime(timestamp_us),
            status,
            sensor,
            value,
        });
    }

    fn size(&self, _: &Pipeline) -> Size {
        Size::sum(self, |current| (current.get().is_some().into(), size_of::<Current>()))
    }
}

impl LayerState for Vec<Rollup> {
    fn layer(&self) -> Layer {
        Layer::Rollup
    }

    fn save(&self, slot: Slot, Saving { device, words, .. }: &mut Saving<'_>) {
        device.rollup = self[slot as usize].save(words);
    }

    fn restore(&mut self, slot: Slot, Restoring { device, words, .. }: &Restoring<'_>) {
        self[slot as usize] = Rollup::restore(&device.rollup, words);
    }

    fn lifetime(&self, pipeline: &Pipeline) -> Span {
        pipeline.retention.rollup
    }

    fn expire(&mut self, slot: Slot, Expiring { now, pipeline, .. }: &mut Expiring<'_>) {
        self[slot as usize].expire(*now - pipeline.retention.rollup);
    }

    fn size(&self, pipeline: &Pipeline) -> Size {
        let bins = |rollup: &Rollup| rollup.sensors(pipeline.bin).map(|(_, it)| it.count()).sum();
        Size::sum(self, |rollup| (bins(rollup), rollup.bytes()))
    }
}

impl LayerState for Vec<Runs> {
    fn layer(&self) -> Layer {
        Layer::Changes
    }

    fn save(&self, slot: Slot, Saving { device, words, .. }: &mut Saving<'_>) {
        device.runs = Some(self[slot as usize].save(words));
    }

    fn restore(&mut self, slot: Slot, Restoring { device, words, .. }: &Restoring<'_>) {
        if let Some(runs) = &device.runs {
            self[slot as usize] = Runs::restore(runs, words);
        }
    }

    fn lifetime(&self, pipeline: &Pipeline) -> Span {
        pipeline.retention.changes
    }

    fn expire(&mut self, slot: Slot, expiring: &mut Expiring<'_>) {
        let Expiring { now, pipeline, dwells, directory, cut_runs, .. } = expiring;
        let dwell = dwells.get(directory.id(slot));
        let rest = self[slot as usize].expire(*now - pipeline.retention.changes, dwell);
        cut_runs.extend(rest.map(|rest| (slot, rest)));
    }

    fn size(&self, _: &Pipeline) -> Size {
        Size::sum(self, |runs| (runs.boundaries().count(), runs.bytes()))
    }
}
