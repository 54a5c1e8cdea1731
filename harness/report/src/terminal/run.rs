//! A result as the terminal shows it: the verdict first, in words that need no manual.
//!
//! The sentences and tables are those of the report.

use crate::run::{
    dashboard, equipment, faults, fidelity, limits, policies, resources, speed, stages, verdict,
};
use crate::{Exhibit, remarks};
use dwellbench_record::Run;

use super::{BAD, BOLD, UNSURE, exhibit, harmless, list, paint, style, wrap};

/// What the longest label of the closing section leaves of a line of 100.
const DETAIL_COLUMNS: usize = 88;

/// Says whether the pipeline follows its rules, how fast it is, and what its settings cost.
pub fn brief(run: &Run) -> String {
    sections(run, verdict::steps(run).into_iter().collect(), speed::main_latencies(run), None)
}

/// Says the same, with each layer's work, every latency, the rows' fates and the resources.
pub fn summary(run: &Run) -> String {
    let layers = [speed::layers(run), equipment::queries(run)].into_iter().flatten().collect();
    sections(run, layers, speed::latencies(run), Some(details(run)))
}

fn sections(run: &Run, checks: Vec<Exhibit>, latency: Exhibit, details: Option<String>) -> String {
    let mut sections = vec![headline(run)];
    if run.load.delivery.batches > 0 {
        sections.extend(checks.into_iter().map(exhibit));
        sections
            .extend(list(&paint(BOLD, "The likely cause"), &remarks::causes(&run.remarks.causes)));
        sections.extend(list(&paint(BAD, "First differences"), &verdict::differences(run)));
        sections.extend(list(&paint(BOLD, "To see it on one device"), run.reproduce.as_slice()));
        sections.extend(limits::limits(run).map(exhibit));
        sections.push(exhibit(latency));
        sections.extend(stages::stages(run).map(exhibit));
        sections.extend(faults::recoveries(run).map(exhibit));
        sections.extend(dashboard::freshness(run).map(exhibit));
        sections.extend(dashboard::tiles(run).map(exhibit));
        sections.extend(fidelity::costs(run).map(exhibit));
        sections.extend(list(&paint(BOLD, "Policies"), &policies::failures(run)));
        sections.extend(policies::gap(run).map(exhibit));
        sections.extend(equipment::scores(run).map(exhibit));
        sections.extend(details);
    }
    sections.join("\n\n")
}

fn headline(run: &Run) -> String {
    let badge = paint(style(run.verdict), run.verdict.name().to_uppercase());
    let scenario = paint(BOLD, harmless(&run.setup.scenario));
    let mut lines = vec![format!("{badge}  {scenario}: {}", harmless(verdict::finding(run)))];
    if run.load.delivery.batches > 0 {
        lines.extend([verdict::fleet(run), verdict::throughput(run)].map(harmless));
    }
    lines
        .extend(verdict::remarks(run).iter().map(|remark| paint(UNSURE, "! ") + &harmless(remark)));
    lines.extend(remarks::notes(&run.remarks).iter().map(harmless));
    lines.join("\n  ")
}

fn details(run: &Run) -> String {
    let fates = run.counts.iter().rev().map(|(fate, rows)| (fate.name(), rows));
    let mut shown = Vec::new();
    for (label, phrases) in
        [("Fates", resources::counts(fates))].into_iter().chain(resources::details(run))
    {
        for (nth, line) in wrap(&phrases, DETAIL_COLUMNS).into_iter().enumerate() {
            let label = if nth == 0 { label } else { "" };
            shown.push(format!("{}{}", paint(BOLD, format_args!("{label:8}")), harmless(line)));
        }
    }
    shown.join("\n")
}
