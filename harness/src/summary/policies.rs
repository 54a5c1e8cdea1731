//! What the injected failures cost, and whether a replay mended it.

use dwellbench_checker::Figures;
use dwellbench_proto::{Counts, Failure, Fate};
use dwellbench_record::{Gap, Run};

use super::section;
use crate::output::{BOLD, Table, format, paint};

pub fn failures(run: &Run) -> Vec<String> {
    let Some(policies) = &run.policies else { return Vec::new() };
    let backfills = policies.backfilled.iter();
    let backfills = backfills
        .map(|view| format!("the view {view} was added after the load, and filled from raw"));
    let lines: Vec<_> = policies.failures.iter().map(failure).chain(backfills).collect();
    let told = format!("{}\n  {}", paint(BOLD, "Policies"), lines.join("\n  "));
    [told].into_iter().chain(policies.gap.as_ref().map(|gap| before_and_after(gap, run))).collect()
}

fn failure(&Failure { from, to, transactional }: &Failure) -> String {
    let rows = if transactional { "arrived again at its end" } else { "reached raw alone" };
    format!("cleaning failed for {} from {from}: the rows {rows}", to.since(from))
}

fn before_and_after(gap: &Gap, run: &Run) -> String {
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
    let after = after.map(|after| column("after replay", &run.counts, &after.fleet.figures));
    let columns: Vec<_> = [names, column("with the gap", &gap.counts, &gap.fidelity)]
        .into_iter()
        .chain(after)
        .collect();
    let mut table = Table::new("<>>");
    table.header(columns.iter().map(|column| &column[0]));
    for row in 1..columns[0].len() {
        table.row(columns.iter().map(|column| column[row].clone()));
    }
    let aside =
        if gap.mended { "(the other figures are from after the replay)" } else { "(not mended)" };
    section("The gap", aside, &table)
}
