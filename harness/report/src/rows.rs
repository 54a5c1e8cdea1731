//! What became of the rows.

use dwellbench_proto::{Counts, Fate};

use crate::{Bars, Table, Tone, Unit, format};

/// The rows that came in, those that the first layer passed on, and those that were kept.
pub fn funnel(counts: &Counts) -> Bars {
    let mut bars = Bars::new("Rows through the layers", Unit::Number);
    bars.bar("received", counts.rows() as f64);
    bars.bar("after cleaning", (counts[Fate::Kept] + counts[Fate::Duplicate]) as f64);
    bars.bar("after deduplication", counts[Fate::Kept] as f64);
    bars
}

pub fn fates(counts: &Counts) -> Table {
    let mut table = Table::new("<>><", ["fate", "rows", "share", ""]);
    for (fate, rows) in counts.iter().rev().filter(|(_, rows)| *rows > 0) {
        table.row([
            fate.name().replace('_', " ").into(),
            format::count(rows).into(),
            format::percent(rows as f64 / counts.rows() as f64).into(),
            Tone::Dim.cell(meaning(fate)),
        ]);
    }
    table
}

fn meaning(fate: Fate) -> &'static str {
    match fate {
        Fate::Kept => "telemetry that reaches the views",
        Fate::Duplicate => "copies of a row that was kept within the lookback",
        Fate::Unrecognised => "of a kind that has no route",
        Fate::Alarm => "alarm messages, which have a table of their own",
        Fate::Ignored => "heartbeats and calibration rows",
        Fate::Quarantined => "stamped too far in the future",
        Fate::Malformed => "without an id or a timestamp",
        Fate::PolicyFailed => "arrived while cleaning failed, and are in raw alone",
    }
}
