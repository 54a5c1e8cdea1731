//! Checks a few devices now and then while the load runs, so that a long one need not end first.

use std::collections::BTreeMap;
use std::time::Duration;

use dwellbench_checker::{Layer, Tally, TileAnswer, TileChecker};
use dwellbench_proto::{FleetTime, Span, pb};
use dwellbench_target::{EngineNamespace, pages};
use futures::TryStreamExt;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::driver::journal;
use crate::scenario::Scenario;
use crate::source::LoadSource;
use crate::workers::load::Reached;
use crate::{output, runtime};

/// One check makes about so many rows again, which takes some tens of milliseconds.
const ROWS_IN_CHECK: u64 = 50_000;
const MOST_DEVICES: u64 = 16;
/// A check holds a device's whole history, so checks end once that is longer than this.
const MOST_ROWS_PER_DEVICE: u64 = 100_000;
const CHANGES_WINDOW: Span = Span::from_hours(24);
/// It is prime, so that every device has its turn, and neighbours far apart.
const STRIDE: u64 = 2_654_435_761;

/// What the checks during a load have found.
#[derive(Debug, Default)]
pub struct SpotChecks {
    /// How often a device was checked.
    pub devices: u64,
    /// The first check of each layer that found a difference.
    pub wrong: BTreeMap<Layer, Tally>,
}

/// Only dwellbench's engine says which rows an answer holds, without which none can be judged
/// while more arrive.
pub struct SpotChecker<'a> {
    pub source: &'a LoadSource,
    pub engine: Option<&'a EngineNamespace>,
    /// The layers that are judged.
    pub layers: Vec<Layer>,
    pub every: Duration,
    pub timeout: Duration,
}

impl SpotChecker<'_> {
    /// Returns once there is nothing more that it can check.
    pub async fn run(&self, reached: &watch::Sender<Reached>, found: &watch::Sender<SpotChecks>) {
        let (Some(scenario), Some(engine)) = (self.source.scenario(), self.engine) else { return };
        let (all, mut turn) = (self.source.devices(), 0);
        let count = all.len() as u64;
        loop {
            sleep(self.every).await;
            let Reached { clock, rows_acked, .. } = *reached.borrow();
            let (Some(acked), rows_each) = (clock, rows_acked / count) else { continue };
            if rows_each > MOST_ROWS_PER_DEVICE {
                return;
            }
            let turns =
                turn..turn + (ROWS_IN_CHECK / rows_each.max(1)).clamp(1, MOST_DEVICES.min(count));
            turn = turns.end % count;
            let index = |turn: u64| all.start + u32::try_from(turn * STRIDE % count).unwrap_or(0);
            let (devices, mut checked): (Vec<_>, _) = (turns.map(index).collect(), 0);
            for (layer, tile) in
                [(Layer::Current, pb::Tile::Current), (Layer::Changes, pb::Tile::Changes)]
            {
                if !self.layers.contains(&layer) || found.borrow().wrong.contains_key(&layer) {
                    continue;
                }
                // A target that is away or slow shows in the load's own figures.
                let checking = check(scenario, engine, tile, &devices, acked);
                let Ok(Some(tally)) = timeout(self.timeout, checking).await else { continue };
                checked = checked.max(tally.devices);
                if let Some(first) = tally.first_differences.first() {
                    output::warn(format_args!("a wrong answer in {layer}, for {first}"));
                    journal::event(format_args!("A wrong answer was found in {layer}."));
                    found.send_modify(|found| drop(found.wrong.insert(layer, tally)));
                }
            }
            found.send_modify(|found| found.devices += checked);
        }
    }
}

/// Returns `None` if there was no whole answer.
async fn check(
    scenario: &Scenario,
    engine: &EngineNamespace,
    tile: pb::Tile,
    devices: &[u32],
    acked: FleetTime,
) -> Option<Tally> {
    let ids: Vec<_> = devices.iter().map(|index| scenario.fleet.device_id(*index)).collect();
    let retained = Span::from_micros(scenario.settings.pipeline.retention.changes.micros() / 2);
    let (reads, changes_window) = (scenario.reads(tile), CHANGES_WINDOW.min(retained));
    let request = pb::TileRequest {
        selection: Some(engine.selection(&ids)),
        tile: tile.into(),
        max_age_us: Some(reads.0.micros()),
        window_us: Some(changes_window.micros()),
    };
    let (mut pages, mut page) = (pages!(engine.views(), read, request), pb::TilePage::default());
    while let Some(more) = pages.try_next().await.ok()? {
        page.current.extend(more.current);
        page.changes.extend(more.changes);
        page.source = more.source;
    }
    // Rows that arrive later than this are not made, however long the fleet goes on.
    let newest = FleetTime(page.source?.greatest_clock_us?).max(scenario.fleet.start());
    let scenario = scenario.failing().until(scenario.fleet.end().min(newest + Span::from_secs(1)));
    let answer = TileAnswer { tile, reads, acked, devices: devices.to_vec(), page };
    let judge = move |_| {
        let Scenario { fleet, settings, device_table: table, .. } = &scenario;
        TileChecker { fleet, pipeline: &settings.pipeline, table, changes_window }.check(&answer)
    };
    runtime::blocking(judge).await.ok()
}
