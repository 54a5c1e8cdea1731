//! The rate and the latency of each stage of a load.

use dwellbench_record::{Percentiles, Run};

use super::speed::WITHHELD;
use crate::{Exhibit, Table, format};

/// Returns `None` if the load had one rate.
pub fn stages(run: &Run) -> Option<Exhibit> {
    let is_timed_twice = run.stages.iter().any(|stage| stage.visible_us.is_some());
    let mut header = vec!["stage", "for", "asked", "acked", "ack p50", "p99"];
    header.extend(["visible p50", "p99"].into_iter().filter(|_| is_timed_twice));
    let mut table = Table::new("<>", header);
    let shown = |times: Option<Percentiles>| {
        let times = [times.and_then(|it| it.p50), times.and_then(|it| it.p99)];
        times.map(|time| time.map_or(WITHHELD.to_owned(), format::micros))
    };
    for stage in &run.stages {
        let name = format!("{}{}", stage.name, if stage.ramp { ", ramp" } else { "" });
        let mut cells = vec![name, format::micros(stage.wall_s * 1e6)];
        cells.extend([stage.asked_per_s, stage.events_per_s].map(format::rate));
        cells.extend(shown(Some(stage.ack_us)));
        cells.extend(shown(stage.visible_us).into_iter().filter(|_| is_timed_twice));
        table.row(cells);
    }
    let aside = "rates are means; a row's latency counts in the stage in which it was due";
    (!run.stages.is_empty()).then(|| Exhibit::new("Stages", aside, table))
}
