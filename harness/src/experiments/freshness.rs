//! The part of batching, materialization and the dashboard in a run's result.

use dwellbench_checker::{Conformance, Layer, Tally};
use dwellbench_proto::pb;
use dwellbench_record::{Dashboard, Freshness};

use super::result::distribution;
use crate::scenario::Settings;

pub fn record(stats: &pb::NamespaceStats) -> Option<Freshness> {
    let stats = stats.freshness.as_ref()?;
    let waits = |encoded: &[u8]| distribution(encoded).unwrap_or_default();
    Some(Freshness {
        batches: stats.batches.clone(),
        materializations: stats.materializations,
        until_visible_us: waits(&stats.until_visible_ns),
        until_materialized_us: waits(&stats.until_materialized_ns),
    })
}

/// Adds a layer for each of the three that the scenario has. Holding rows back is right if it
/// changed no final answer, and no tile was shown a wrong or too stale one meanwhile.
pub fn add_layers(
    Conformance { layers, .. }: &mut Conformance,
    settings: &Settings,
    stats: &pb::NamespaceStats,
    dashboard: Option<&Dashboard>,
) {
    let tiles = || dashboard.iter().flat_map(|board| &board.tiles).map(|tile| tile.check.clone());
    let finals = Layer::ALL.iter().filter_map(|layer| layers.get(layer)).cloned();
    let held_back = Tally::of_all(finals.chain(tiles().filter(|tile| tile.differences > 0)));
    let held_back = if stats.freshness.is_some() { held_back } else { Tally::default() };
    let pipeline = &settings.pipeline;
    layers.extend(pipeline.batching.map(|_| (Layer::Batching, held_back.clone())));
    layers.extend(pipeline.materialization.map(|_| (Layer::Materialize, held_back)));
    if settings.dashboard.is_some() {
        let mut shown = Tally::of_all(tiles());
        if tiles().any(|tile| tile.devices == 0) {
            shown.devices_not_checked = shown.devices;
        }
        layers.insert(Layer::Dashboard, shown);
    }
}
