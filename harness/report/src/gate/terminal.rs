//! A gate's report as the terminal shows it.

use dwellbench_checker::Verdict;

use super::{COLUMNS, Case, CheckStatus, Kind, Report};
use crate::figure::MEMORY;
use crate::terminal::{BOLD, DIM, Table, WIDTH, harmless, paint, style, width, wrapped};

/// A little further in than the names of the figures.
const REMARK_INDENT: &str = "                  ";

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

/// A remark stands at the end of its row if there is room, and else beneath it.
fn table(case: &Case) -> String {
    let (checks, more) = case.shown();
    let (mut table, mut remarks) = (Table::new("<<>>>>"), vec![String::new()]);
    let [mut header @ .., _] = COLUMNS;
    if checks.iter().all(|check| check.kind != Kind::Limit) {
        header[2] = "baseline";
    }
    table.header(header);
    for check in checks {
        let [mut cells @ .., mut remark] = check.cells();
        let is_advisory = check.verdict == CheckStatus::Advisory;
        cells[0] =
            paint(if is_advisory { DIM } else { style(check.verdict.counts_as()) }, &cells[0]);
        if check.kind == Kind::Timing && check.figure == MEMORY {
            "memory".clone_into(&mut cells[1]);
        }
        // What went wrong in a run is a sentence, which would widen its whole column.
        for sentence in
            cells[2..4].iter_mut().filter(|it| check.kind == Kind::Run && !it.is_empty())
        {
            remark = format!("{remark}: {}", std::mem::take(sentence));
        }
        table.row(cells);
        remarks.push(remark);
    }
    let rows = table.to_string();
    let line = |(row, remark): (&str, String)| match width(row) + 2 + width(&remark) {
        _ if remark.is_empty() => row.to_owned(),
        ..=WIDTH => format!("{row}  {remark}"),
        _ => format!("{row}\n{}", wrapped(&remark, REMARK_INDENT)),
    };
    let lines = rows.lines().zip(remarks).map(line).chain(more.map(|more| format!("  {more}")));
    lines.chain(case.likely_cause().map(|why| format!("  {why}"))).collect::<Vec<_>>().join("\n")
}
