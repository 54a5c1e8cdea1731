//! A result as the terminal shows it: the verdict first, in words that need no manual.

mod equipment;
mod faults;
mod fidelity;
mod policies;
mod speed;
mod verdict;

use dwellbench_record::{Resources, Run, Usage};

pub use self::equipment::outliers;
use crate::output::{BOLD, DIM, Table, format, paint, wrap};

/// What the longest label of the closing section leaves of a line of 100.
const DETAIL_COLUMNS: usize = 88;

pub fn of_run(run: &Run) -> String {
    let mut sections = vec![verdict::headline(run)];
    if run.load.delivery.batches > 0 {
        sections.extend(speed::layers(run));
        sections.extend(equipment::queries(run));
        sections.push(speed::latencies(run));
        sections.extend(faults::recoveries(run));
        sections.extend(fidelity::costs(run));
        sections.extend(policies::failures(run));
        sections.extend(equipment::scores(run));
        sections.push(details(run));
        sections.extend(verdict::differences(run));
    }
    sections.join("\n\n")
}

/// A title with an aside, over a table.
fn section(title: &str, aside: &str, table: &Table) -> String {
    format!("{} {}\n{table}", paint(BOLD, title), paint(DIM, aside))
}

fn details(run: &Run) -> String {
    let fates = run.counts.iter().rev().map(|(fate, rows)| (fate.name(), rows));
    let noise = run.noise.iter().flat_map(dwellbench_simulator::NoiseCounts::iter);
    let lines = [
        ("Fates", counts(fates)),
        ("Noise", counts(noise)),
        ("Shards", shards(&run.resources)),
        ("Memory", per_process(run, "at peak", |usage| format::bytes(usage.peak_resident_bytes))),
        ("CPU", per_process(run, "while sending", |usage| format::micros(usage.cpu_s * 1e6))),
    ];
    let mut shown = Vec::new();
    for (label, phrases) in lines {
        for (nth, line) in wrap(&phrases, DETAIL_COLUMNS).into_iter().enumerate() {
            let label = if nth == 0 { label } else { "" };
            shown.push(format!("{}{line}", paint(BOLD, format_args!("{label:8}"))));
        }
    }
    shown.join("\n")
}

fn counts<'a>(named: impl Iterator<Item = (&'a str, u64)>) -> Vec<String> {
    let phrase = |(name, count): (&str, u64)| {
        let name = if count == 1 { name.trim_end_matches('s') } else { name };
        (count > 0).then(|| format!("{} {}", format::count(count), name.replace('_', " ")))
    };
    named.filter_map(phrase).collect()
}

fn shards(resources: &Resources) -> Vec<String> {
    let rows = || resources.shards.iter().map(|shard| shard.rows);
    let (count, total) = (resources.shards.len(), rows().sum::<u64>());
    let Some(busiest) = rows().max().filter(|_| total > 0) else { return Vec::new() };
    let mut phrases = vec![count.to_string()];
    if count > 1 {
        let [share, even] =
            [busiest as f64 / total as f64, 1.0 / count as f64].map(format::percent);
        phrases.push(format!("the busiest with {share} of the rows (even would be {even})"));
    }
    phrases
}

fn per_process(run: &Run, when: &str, show: fn(&Usage) -> String) -> Vec<String> {
    let Resources { target, harness, .. } = &run.resources;
    let target = target.iter().map(|usage| format!("target {}", show(usage)));
    target.chain([format!("harness {} {}", show(harness), paint(DIM, when))]).collect()
}
