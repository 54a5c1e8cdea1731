//! What a shard measures about its own work.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use dwellbench_proto::histogram::{self, Histogram};
use dwellbench_proto::{Counts, Fate, Layer, Pipeline, pb};

use super::delta::Waits;
use super::state::{LayerState, Size, layer_states};
use super::{Devices, Shard};

fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Returns the sum of histograms, in its form on the wire.
fn merged<'a>(parts: impl Iterator<Item = &'a Histogram>) -> bytes::Bytes {
    let mut whole = histogram::new();
    parts.for_each(|part| histogram::merge(&mut whole, part));
    histogram::encode(&whole)
}

#[derive(Clone, Debug)]
struct LayerMeter {
    rows_in: u64,
    busy_ns: u64,
    service_ns: Histogram,
}

impl Default for LayerMeter {
    fn default() -> Self {
        Self { rows_in: 0, busy_ns: 0, service_ns: histogram::new() }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Meters {
    layers: BTreeMap<Layer, LayerMeter>,
    queue_wait_ns: Histogram,
    busy_ns: u64,
    pub raised_rows: u64,
    /// Once a row has been held back.
    pub waits: Option<Waits>,
    batch_began: Instant,
    lap_began: Instant,
}

impl Default for Meters {
    fn default() -> Self {
        Self {
            layers: BTreeMap::new(),
            queue_wait_ns: histogram::new(),
            busy_ns: 0,
            raised_rows: 0,
            waits: None,
            batch_began: Instant::now(),
            lap_began: Instant::now(),
        }
    }
}

impl Meters {
    /// Begins a batch that has waited since `queued`.
    pub fn start(&mut self, queued: Instant) {
        self.batch_began = Instant::now();
        self.lap_began = self.batch_began;
        histogram::record(&mut self.queue_wait_ns, nanos(self.batch_began - queued), 1);
    }

    /// Ends one layer's pass, and begins the next.
    pub fn lap(&mut self, layer: Layer, rows_in: usize) {
        let began = std::mem::replace(&mut self.lap_began, Instant::now());
        self.add(layer, rows_in, self.lap_began - began);
    }

    /// Counts a pass that was timed on its own.
    pub fn add(&mut self, layer: Layer, rows_in: usize, took: Duration) {
        let (meter, took) = (self.layers.entry(layer).or_default(), nanos(took));
        meter.rows_in += rows_in as u64;
        meter.busy_ns += took;
        histogram::record(&mut meter.service_ns, took, 1);
    }

    pub fn finish(&mut self) {
        self.busy_ns += nanos(self.batch_began.elapsed());
    }
}

/// One shard's share of the namespace's figures.
#[derive(Debug)]
pub(crate) struct ShardReport {
    meters: Meters,
    /// The layers that the pipeline has, in the order of the stats.
    outputs: Vec<(Layer, Size)>,
    counts: Counts,
    devices: u64,
    ids_held: u64,
}

impl Shard {
    /// Visits every device, so it is for the end of a run or a trial. A view's rows out are the
    /// rows that it holds; for layer 3 those are the runs.
    pub fn report(&self) -> ShardReport {
        let Devices { directory, intake, kept, other_fates, seen, .. } = &self.devices;
        let counts: Counts = self.slots().map(|slot| self.counts(slot)).sum();
        let bytes = directory.bytes()
            + size_of_val(&**intake)
            + size_of_val(&**kept)
            + size_of_val(&**other_fates);
        let mut outputs = vec![(
            Layer::Clean,
            Size { rows: counts[Fate::Kept] + counts[Fate::Duplicate], bytes },
        )];
        for state in layer_states!(self) {
            outputs.push(match (state.layer(), state.size(&self.pipeline)) {
                // It passes on every kept row, and holds only the ids within the lookback.
                (Layer::Dedup, size) => (Layer::Dedup, Size { rows: counts[Fate::Kept], ..size }),
                output => output,
            });
        }
        let passed_on = |layer: Layer, held: usize| {
            let rows_in = self.meters.layers.get(&layer).map_or(0, |meter| meter.rows_in);
            (layer, Size { rows: rows_in.saturating_sub(held as u64), bytes: 0 })
        };
        let Pipeline { batching, materialization, .. } = self.pipeline;
        outputs.extend(batching.map(|_| passed_on(Layer::Batching, self.backlog.open_rows())));
        outputs.extend(materialization.map(|_| passed_on(Layer::Materialize, 0)));
        let (devices, ids_held) = (intake.len() as u64, seen.size(&self.pipeline).rows);
        ShardReport { meters: self.meters.clone(), outputs, counts, devices, ids_held }
    }
}

impl ShardReport {
    /// Completes the scheduler's figures with how long the shards' rows were held back.
    pub fn add_waits(reports: &[Self], scheduler: pb::FreshnessStats) -> pb::FreshnessStats {
        let waits = || reports.iter().filter_map(|report| report.meters.waits.as_ref());
        pb::FreshnessStats {
            until_visible_ns: merged(waits().map(|waits| &waits.until_visible)),
            until_materialized_ns: merged(waits().map(|waits| &waits.until_materialized)),
            ..scheduler
        }
    }

    /// Adds up the reports of all shards. There must be at least one.
    pub fn merge(reports: &[Self]) -> pb::NamespaceStats {
        let sum = |figure: &dyn Fn(&Self) -> u64| reports.iter().map(figure).sum();
        let layers = reports[0].outputs.iter().map(|(layer, _)| {
            let outputs = reports.iter().flat_map(|report| &report.outputs);
            let sizes = outputs.filter(|(other, _)| other == layer).map(|(_, size)| size);
            let meters = || reports.iter().filter_map(|report| report.meters.layers.get(layer));
            pb::LayerStats {
                name: layer.to_string(),
                rows_in: meters().map(|meter| meter.rows_in).sum(),
                rows_out: sizes.clone().map(|size| size.rows).sum(),
                busy_ns: meters().map(|meter| meter.busy_ns).sum(),
                service_ns: merged(meters().map(|meter| &meter.service_ns)),
                state_bytes: sizes.map(|size| size.bytes as u64).sum(),
            }
        });
        let shards = reports.iter().map(|report| pb::ShardStats {
            rows: report.counts.rows(),
            devices: report.devices,
            busy_ns: report.meters.busy_ns,
        });
        pb::NamespaceStats {
            counts: Some(reports.iter().map(|report| report.counts).sum::<Counts>().into()),
            raised_rows: sum(&|report| report.meters.raised_rows),
            layers: layers.collect(),
            shards: shards.collect(),
            queue_wait_ns: merged(reports.iter().map(|report| &report.meters.queue_wait_ns)),
            ids_held: sum(&|report| report.ids_held),
            ..pb::NamespaceStats::default()
        }
    }
}
