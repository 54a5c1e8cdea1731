//! The scenario's limits, and how the run stands to each.

use dwellbench_checker::Verdict;
use dwellbench_record::Run;

use crate::{Exhibit, Table, Tone};

/// None if the scenario states none.
pub fn limits(run: &Run) -> Option<Exhibit> {
    let mut table = Table::new("<>><", ["figure", "limit", "found", ""]);
    for limit in &run.limits {
        let words = match limit.verdict {
            Verdict::Pass => "kept",
            Verdict::Inconclusive => "no samples",
            Verdict::Fail => "broken",
        };
        let cells = [&limit.figure, &limit.limit, &limit.found].map(|text| text.as_str().into());
        table.row(cells.into_iter().chain([Tone::from(limit.verdict).cell(words)]));
    }
    (!run.limits.is_empty()).then(|| Exhibit::new("Limits", "from the scenario", table))
}

/// For the headline, if the limits are why the run did not pass.
pub(super) fn finding(run: &Run) -> Option<String> {
    let limits = run.limits.iter().filter(|limit| limit.verdict == run.verdict);
    let figures = limits.map(|limit| limit.figure.as_str()).collect::<Vec<_>>().join(", ");
    match run.verdict {
        _ if figures.is_empty() || run.judged_layers().any(|it| it.verdict == run.verdict) => None,
        Verdict::Pass => None,
        Verdict::Inconclusive => Some(format!("no samples for the limit on {figures}")),
        Verdict::Fail => Some(format!("a limit is broken: {figures}")),
    }
}
