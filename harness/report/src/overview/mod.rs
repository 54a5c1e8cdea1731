//! Many results at a glance: targets side by side, or one target over time.

#![allow(missing_docs, reason = "the keys are those of compare.json, which the manual describes")]

mod line;
pub mod markdown;
pub mod page;
mod table;
pub mod terminal;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use dwellbench_record::{Capacity, Command, Record, Run};
use serde::Serialize;
use serde_json::Value;

use crate::figure::Figures;
use line::Line;

/// Rises only when a key of the JSON changes its meaning or goes away.
const FORMAT: u64 = 1;
/// So many settings that differ are named.
const SETTINGS_NAMED: usize = 6;

/// A result of `run` or of `capacity`.
#[derive(Debug)]
pub struct Entry {
    pub path: PathBuf,
    pub record: Record,
    /// Those that must be the same for a fair comparison.
    pub settings: Figures,
}

#[derive(Debug, Serialize)]
pub struct Overview {
    format: u64,
    version: &'static str,
    kind: Kind,
    scenarios: Vec<Group>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    SideBySide,
    Trend,
}

/// The lines of one table.
#[derive(Debug, Serialize)]
struct Group {
    /// The scenario's.
    name: String,
    /// It is given if each line is a result of this one target.
    target: Option<String>,
    warnings: Vec<String>,
    lines: Vec<Line>,
}

impl Overview {
    /// Makes a table for each scenario, with a line for each target.
    pub fn side_by_side(entries: &[Entry]) -> Self {
        let group = |entries: Vec<&Entry>| {
            let targets = grouped(entries.iter().copied(), Entry::target);
            // Folding would leave nothing to compare.
            let is_one_target = targets.len() == 1 && by_command(&entries).any(|it| it.len() > 1);
            let lines = if is_one_target {
                entries.iter().map(|it| Line::of(it.path.display().to_string(), &[it])).collect()
            } else {
                targets.iter().map(|own| Line::of(own[0].target().to_owned(), own)).collect()
            };
            let mut warnings: Vec<_> =
                by_command(&entries).filter_map(|alike| other_settings(&alike)).collect();
            warnings.extend(other_machines(&entries));
            let target = is_one_target.then(|| entries[0].target().to_owned());
            Group { name: entries[0].scenario().to_owned(), target, warnings, lines }
        };
        Self::new(Kind::SideBySide, grouped(entries, Entry::scenario).into_iter().map(group))
    }

    /// Makes a table for each scenario and target, with a line for each result in `folder`, oldest
    /// first. Returns `None` if no table would have two lines.
    pub fn trend(folder: &Path, entries: &[Entry]) -> Option<Self> {
        let group = |mut entries: Vec<&Entry>| {
            // Results that carry no time come from an earlier version, and keep their order.
            entries.sort_by_key(|entry| &entry.record.written_at);
            let line = |(nth, entry): (usize, &&Entry)| {
                let name = entry.path.strip_prefix(folder).unwrap_or(&entry.path);
                let mut line = Line::of(name.display().to_string(), &[entry]);
                let is_alike = |other: &&&Entry| other.run().is_some() == entry.run().is_some();
                if let Some(before) = entries[..nth].iter().rfind(is_alike) {
                    let pair = [*before, *entry];
                    let breaks = other_settings(&pair).into_iter().chain(other_machines(&pair));
                    line.notes
                        .extend(breaks.map(|it| format!("compared with the result before, {it}")));
                }
                line
            };
            Group {
                name: entries[0].scenario().to_owned(),
                target: Some(entries[0].target().to_owned()),
                warnings: Vec::new(),
                lines: entries.iter().enumerate().map(line).collect(),
            }
        };
        let groups = grouped(entries, |entry| (entry.scenario(), entry.target()));
        let has_trend = groups.iter().any(|group| group.len() > 1);
        has_trend.then(|| Self::new(Kind::Trend, groups.into_iter().map(group)))
    }

    fn new(kind: Kind, groups: impl Iterator<Item = Group>) -> Self {
        let version = env!("CARGO_PKG_VERSION");
        Self { format: FORMAT, version, kind, scenarios: groups.collect() }
    }
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::SideBySide => "side by side",
            Self::Trend => "trend",
        }
    }
}

impl Entry {
    fn run(&self) -> Option<&Run> {
        if let Command::Run(run) = &self.record.command { Some(run) } else { None }
    }

    fn capacity(&self) -> Option<&Capacity> {
        if let Command::Capacity(capacity) = &self.record.command { Some(capacity) } else { None }
    }

    fn scenario(&self) -> &str {
        let of_run = self.run().map(|run| &run.setup.scenario);
        of_run.or(self.capacity().map(|it| &it.name)).map_or("", String::as_str)
    }

    fn target(&self) -> &str {
        let of_run = self.run().map(|run| &run.setup.target);
        of_run.or(self.capacity().map(|it| &it.target)).map_or("", String::as_str)
    }
}

/// Gathers the items that share a key, in the order in which the keys first come.
fn grouped<'a, T, K: PartialEq>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> Vec<Vec<&'a T>> {
    let mut groups: Vec<Vec<&T>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| key(group[0]) == key(item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

fn by_command<'e>(entries: &[&'e Entry]) -> impl Iterator<Item = Vec<&'e Entry>> + use<'e> {
    grouped(entries.iter().copied(), |entry| entry.run().is_some()).into_iter()
}

/// Names the settings that differ between these results of one command, if any do.
fn other_settings(entries: &[&Entry]) -> Option<String> {
    let differs = |name: &&String| {
        let mut values = entries.iter().map(|it| it.settings.get(*name).unwrap_or(&Value::Null));
        let first = values.next();
        values.any(|value| Some(value) != first)
    };
    let names: BTreeSet<_> = entries.iter().flat_map(|entry| entry.settings.keys()).collect();
    let names: Vec<_> = names.into_iter().filter(differs).map(String::as_str).collect();
    let listed = names[..names.len().min(SETTINGS_NAMED)].join(", ");
    let command = if entries[0].run().is_some() { "the runs" } else { "the searches" };
    match names.len() {
        0 => None,
        1..=SETTINGS_NAMED => Some(format!("the settings of {command} differ in {listed}")),
        all => Some(format!(
            "the settings of {command} differ in {listed} and {} more",
            all - SETTINGS_NAMED
        )),
    }
}

fn other_machines(entries: &[&Entry]) -> Option<String> {
    let differ = entries.iter().any(|entry| entry.record.machine != entries[0].record.machine);
    differ.then(|| "the machine differs, so the timings cannot be compared".to_owned())
}
