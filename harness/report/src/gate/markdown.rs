//! A gate's report for a pull request.

use crate::terminal::harmless;
use dwellbench_checker::Verdict;

use super::{COLUMNS, CheckStatus, Report};

pub fn render(report: &Report) -> String {
    let mut lines = vec![format!("## dwellbench: {}\n\n{}", report.verdict.name(), report.tally())];
    let row = |cells: &[String]| format!("| {} |", cells.join(" | "));
    for case in &report.scenarios {
        let (name, verdict) = (code(&harmless(&case.name)), case.verdict.name());
        let is_folded = case.verdict == Verdict::Pass && report.scenarios.len() > 1;
        lines.push(format!("\n### {name}: {verdict}\n"));
        lines.push(if is_folded {
            format!("<details><summary>{}</summary>\n", case.basis)
        } else {
            format!("{}\n", case.basis)
        });
        lines
            .extend([row(&COLUMNS.map(str::to_owned)), "|---|---|--:|--:|--:|--:|---|".to_owned()]);
        let (checks, more) = case.shown();
        for check in checks {
            let mut cells = check.cells();
            if matches!(check.verdict, CheckStatus::Fail | CheckStatus::Inconclusive) {
                cells[0] = format!("**{}**", cells[0]);
            }
            for cell in &mut cells[1..=3] {
                *cell = code(cell);
            }
            lines.push(row(&cells));
        }
        lines.extend(more.map(|more| format!("\n{more}")));
        lines.extend(case.likely_cause().map(|why| format!("\n{why}")));
        lines.extend(is_folded.then(|| "\n</details>".to_owned()));
    }
    lines.join("\n")
}

/// In a code span, users' text makes no link, mention or markup.
pub(crate) fn code(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!("`{}`", text.replace('`', "'").replace('|', "\\|"))
}
