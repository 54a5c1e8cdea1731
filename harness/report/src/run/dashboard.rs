//! What the dashboard's viewers got, and how long rows were held back.

use dwellbench_proto::Span;
use dwellbench_record::{Distribution, Freshness, Run, Tile};

use super::speed::{WITHHELD, percentiles};
use super::verdict;
use crate::{Exhibit, Table, Tone, format};

/// None if the scenario has no dashboard.
pub fn tiles(run: &Run) -> Option<Exhibit> {
    let dashboard = run.dashboard.as_ref()?;
    let header =
        ["", "reads", "asked", "answered", "p50", "p99", "max", "slow path", "stale by", "answers"];
    let mut table = Table::new("<<>>>>>>><", header);
    for tile in &dashboard.tiles {
        let [p50, p99, max] = percentiles(&tile.latency_us);
        let answered = tile.latency_us.percentiles.count;
        table.row([
            tile.name.as_str().into(),
            Tone::Dim.cell(tile.reads.to_string()),
            format::count(tile.asked).into(),
            format::rate(tile.queries_per_s).into(),
            p50.into(),
            p99.into(),
            max.into(),
            format::percent(tile.slow_path as f64 / answered.max(1) as f64).into(),
            fleet_time(tile.staleness_us.percentiles.max).into(),
            verdict::of_tally(&tile.check),
        ]);
    }
    let (viewers, every) = (format::counted(dashboard.viewers as u64, "viewer"), dashboard.refresh);
    let aside =
        format!("{viewers} every {every}, timed from when due; stale by: at most, in fleet time");
    Some(Exhibit::new("Dashboard", &aside, table))
}

/// A remark on the queries of each tile that got no answer.
pub(super) fn missed(run: &Run) -> impl Iterator<Item = String> {
    run.dashboard.iter().flat_map(|dashboard| &dashboard.tiles).flat_map(|tile: &Tile| {
        let failed = format!("failed: {}", tile.first_failure.as_deref().unwrap_or_default());
        let missed = [(tile.timeouts, "timed out".to_owned()), (tile.unanswered, failed)];
        missed.into_iter().filter(|(count, _)| *count > 0).map(|(count, how)| {
            let [count, asked] = [count, tile.asked].map(format::count);
            format!("{count} of {asked} queries for {} {how}", tile.name)
        })
    })
}

/// None unless the pipeline batches or materializes.
pub fn freshness(run: &Run) -> Option<Exhibit> {
    let Freshness { batches, materializations, until_visible_us, until_materialized_us } =
        run.freshness.as_ref()?;
    let mut table = Table::new("<>>><", ["", "p50", "p99", "max"]);
    let mut row = |name: &str, waits: &Distribution, how: String| {
        let waits = waits.percentiles;
        let [p50, p99, max] = [waits.p50, waits.p99, waits.max].map(fleet_time);
        table.row([name.into(), p50.into(), p99.into(), max.into(), Tone::Dim.cell(how)]);
    };
    if !batches.is_empty() {
        let cause =
            |(cause, count): (&String, &u64)| format!("{} by {cause}", format::count(*count));
        let causes: Vec<_> = batches.iter().map(cause).collect();
        row("until visible", until_visible_us, format!("batches closed: {}", causes.join(", ")));
    }
    if *materializations > 0 {
        let times = format::counted(*materializations, "materialization");
        row("until materialized", until_materialized_us, times);
    }
    Some(Exhibit::new("Freshness", "how long a row was held back, in fleet time", table))
}

fn fleet_time(micros: Option<f64>) -> String {
    micros.map_or(WITHHELD.to_owned(), |micros| format::fleet(Span::from_secs_f64(micros / 1e6)))
}
