//! What the injected failures cost, and whether a replay mended it.

use dwellbench_checker::Figures;
use dwellbench_proto::{Counts, Failure, Fate};
use dwellbench_record::Run;

use crate::{Exhibit, Table, format};

/// A line for each failure and each backfill.
pub fn failures(run: &Run) -> Vec<String> {
    let Some(policies) = &run.policies else { return Vec::new() };
    let backfills = policies.backfilled.iter();
    let backfills = backfills
        .map(|view| format!("the view {view} was added after the load, and filled from raw"));
    policies.failures.iter().map(failure).chain(backfills).collect()
}

fn failure(&Failure { from, to, transactional }: &Failure) -> String {
    let rows = if transactional { "arrived again at its end" } else { "reached raw alone" };
    format!("cleaning failed for {} from {from}: the rows {rows}", to.since(from))
}

/// The answers with the gap, beside those after the replay if there was one.
pub fn gap(run: &Run) -> Option<Exhibit> {
    let gap = run.policies.as_ref()?.gap.as_ref()?;
    let column = |title: &str, counts: &Counts, figures: &Figures| {
        [
            title.to_owned(),
            format::count(counts[Fate::PolicyFailed]),
            format::count(counts[Fate::Kept]),
            format::count(figures.unseen_changes + figures.missed_changes),
            figures.time_wrong().map_or_else(|| "-".to_owned(), format::percent),
        ]
    };
    let names = ["", "policy failed", "kept", "changes not found", "time wrong"].map(str::to_owned);
    let after = run.fidelity.as_ref().filter(|_| gap.mended);
    let mut columns = vec![names, column("with the gap", &gap.counts, &gap.fidelity)];
    columns.extend(after.map(|after| column("after replay", &run.counts, &after.fleet.figures)));
    let mut table = Table::new("<>", columns.iter().map(|column| &column[0]));
    for row in 1..columns[0].len() {
        table.row(columns.iter().map(|column| column[row].clone()));
    }
    let aside =
        if gap.mended { "the other figures are from after the replay" } else { "not mended" };
    Some(Exhibit::new("The gap", aside, table))
}
