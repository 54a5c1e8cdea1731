//! A gate's report as the terminal shows it.

use crate::terminal::{BOLD, DIM, Table, harmless, paint, style};
use dwellbench_checker::Verdict;

use super::{COLUMNS, Case, CheckStatus, Report};

pub fn render(report: &Report) -> String {
    let word = |verdict: Verdict| paint(style(verdict), verdict.name().to_uppercase());
    let is_suite = report.scenarios.len() > 1;
    let mut lines = Vec::new();
    for case in &report.scenarios {
        let name = paint(BOLD, harmless(&case.name));
        lines.push(format!("{}  {name}: {}", word(case.verdict), case.basis));
        // Among many, what passed without a timing needs no more than its line.
        let has_timings = case.checks.iter().any(|check| check.change.is_some());
        if !is_suite || has_timings || case.verdict != Verdict::Pass {
            lines.push(table(case) + "\n");
        }
    }
    if is_suite {
        lines.push(format!("\n{}  {}", word(report.verdict), report.tally()));
    }
    lines.join("\n").replace("\n\n\n", "\n\n").trim_end().to_owned()
}

fn table(case: &Case) -> String {
    let (checks, more) = case.shown();
    let mut table = Table::new("<<>>>><");
    table.header(COLUMNS);
    for check in checks {
        let mut cells = check.cells();
        let is_advisory = check.verdict == CheckStatus::Advisory;
        cells[0] =
            paint(if is_advisory { DIM } else { style(check.verdict.counts_as()) }, &cells[0]);
        table.row(cells);
    }
    more.map_or(table.to_string(), |more| format!("{table}\n  {more}"))
}
