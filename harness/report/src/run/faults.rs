//! What the faults did, and how long the target took to get over each.

use dwellbench_record::Run;

use crate::{Exhibit, Table, format};

/// Each fault, and what became of the rows that were acked.
pub fn recoveries(run: &Run) -> Option<Exhibit> {
    let faults = run.faults.as_ref()?;
    let wall = |seconds: f64| format::micros(seconds * 1e6);
    let if_seen = |seconds: Option<f64>| seconds.map_or_else(|| "not seen".to_owned(), wall);
    let mut table =
        Table::new("<>", ["fault", "made after", "down for", "then answers in", "caught up in"]);
    for fault in &faults.made {
        table.row([
            format!("{} at {}", fault.kind, fault.at),
            wall(fault.began_s),
            wall(fault.down_s),
            if_seen(fault.answers_after_s),
            if_seen(fault.recovered_after_s),
        ]);
    }
    let acked = format::counted(faults.rows_acked, "row");
    let aside = match faults.rows_lost.zip(faults.rows_unexpected) {
        Some((lost, unexpected)) => {
            let [lost, unexpected] = [lost, unexpected].map(format::count);
            format!("{acked} acked, {lost} lost, {unexpected} unexpected")
        }
        None => format!("{acked} acked; whether any was lost is not checked"),
    };
    Some(Exhibit::new("Faults", &aside, table))
}
