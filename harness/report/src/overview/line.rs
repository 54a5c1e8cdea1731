//! One line of an overview: what some results of one target say together.

use dwellbench_checker::{Tally, Verdict};
use dwellbench_record::{Capacity, Run, Search};
use serde::Serialize;

use super::Entry;
use crate::figure::ack_means_visible;
use crate::run::verdict;
use crate::{capacity_words, format, remarks};

#[derive(Debug, Default, Serialize)]
pub(super) struct Line {
    pub name: String,
    pub target: String,
    /// Where its results lie.
    pub results: Vec<String>,
    /// When the last of them was written.
    pub written_at: Option<String>,
    /// The worst of their verdicts.
    pub verdict: Verdict,
    pub highest_per_s: Option<f64>,
    pub highest_is: Option<Highest>,
    /// This and the next four are of a run.
    pub events_per_s: Option<f64>,
    pub p50_us: Option<f64>,
    pub p99_us: Option<f64>,
    /// If this is false, the percentiles are those of an ack that may come before rows are visible.
    pub until_visible: bool,
    pub cpu_us_per_row: Option<f64>,
    pub answers: Answers,
    pub wrong_layers: Vec<String>,
    /// How its answers differ from the rules, and why.
    pub findings: Vec<String>,
    /// What else a reader must know.
    pub notes: Vec<String>,
}

/// How far the highest rate can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Highest {
    Confirmed,
    LowerBound,
    Unconfirmed,
    NotFound,
}

/// Of several results, the greatest holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Answers {
    #[default]
    Right,
    Excused,
    NotChecked,
    Wrong,
}

impl Line {
    /// Of several results of one command, the newest gives the speeds. All give findings.
    pub fn of(name: String, entries: &[&Entry]) -> Self {
        let mut line = Self {
            name,
            target: entries[0].target().to_owned(),
            results: entries.iter().map(|entry| entry.path.display().to_string()).collect(),
            written_at: entries.iter().filter_map(|it| it.record.written_at.clone()).max(),
            verdict: Verdict::Pass,
            ..Self::default()
        };
        let has_run = entries.iter().any(|entry| entry.run().is_some());
        for entry in entries {
            entry.run().inspect(|run| line.add_answers_of_run(run));
            entry.capacity().inspect(|it| line.add_answers_of_capacity(it, has_run));
        }
        for alike in super::by_command(entries) {
            let Some(newest) = alike.iter().max_by_key(|it| &it.record.written_at) else {
                continue;
            };
            newest.run().inspect(|run| line.add_speeds(run));
            newest.capacity().inspect(|capacity| line.add_highest_rate(capacity));
            if alike.len() > 1 {
                let (count, path) = (alike.len(), newest.path.display());
                line.notes.push(format!("{path} is the newest of {count}, and gives the speeds"));
            }
        }
        for list in [&mut line.wrong_layers, &mut line.findings, &mut line.notes] {
            let mut seen = std::collections::BTreeSet::new();
            list.retain(|text| seen.insert(text.clone()));
        }
        line.notes.retain(|note| !line.findings.contains(note));
        line
    }

    fn add_answers_of_run(&mut self, run: &Run) {
        self.verdict = self.verdict.max(run.verdict);
        let layers: Vec<_> = run.judged_layers().map(|it| (it.name.as_str(), &it.check)).collect();
        for (name, tally) in &layers {
            self.add_layer(name, tally);
        }
        self.findings
            .extend(remarks::causes(&run.remarks.causes).iter().map(|it| it.trim().into()));
        let broken: Vec<_> = run.limits.iter().filter(|it| it.verdict == Verdict::Fail).collect();
        // A run also fails with every layer right, if its repeats disagree.
        if run.verdict == Verdict::Fail && broken.is_empty() {
            self.answers = Answers::Wrong;
        } else if layers.is_empty() || !run.problems.is_empty() {
            self.answers = self.answers.max(Answers::NotChecked);
        }
        if !run.remarks.not_judged.is_empty() && !layers.is_empty() {
            let names: Vec<_> = layers.iter().map(|(name, _)| *name).collect();
            self.notes.push(format!("judged in {} only", names.join(", ")));
        }
        self.notes.extend(
            broken.iter().map(|it| format!("a limit is broken: {} {}", it.figure, it.limit)),
        );
        self.notes.extend(verdict::remarks(run).into_iter().chain(run.remarks.notes.clone()));
    }

    /// A run checks every device and a search only some, so beside a run it adds only faults.
    fn add_answers_of_capacity(&mut self, capacity: &Capacity, has_run: bool) {
        self.verdict = self.verdict.max(capacity.verdict);
        let layers = capacity.conformance.layers.iter();
        let judged: Vec<_> = layers.filter(|(it, _)| capacity.remarks.judges(it.name())).collect();
        if judged.is_empty() && !has_run {
            self.answers = self.answers.max(Answers::NotChecked);
        }
        for (layer, tally) in judged {
            if !has_run || tally.verdict() == Verdict::Fail {
                let first = self.findings.len();
                self.add_layer(layer.name(), tally);
                self.findings[first..].iter_mut().for_each(|it| it.push_str(", in the search"));
            }
        }
        self.notes.extend(capacity_words::remarks(capacity));
        self.notes.extend(capacity.remarks.notes.clone());
    }

    fn add_layer(&mut self, name: &str, tally: &Tally) {
        let answers = match tally.verdict() {
            Verdict::Pass if tally.excused.is_empty() => Answers::Right,
            Verdict::Pass => Answers::Excused,
            Verdict::Inconclusive => Answers::NotChecked,
            Verdict::Fail => Answers::Wrong,
        };
        self.answers = self.answers.max(answers);
        if answers == Answers::Wrong {
            let wrong = format::counted(tally.differences, "wrong row");
            let [rows, missing, extra] =
                [tally.rows, tally.missing, tally.extra].map(format::count);
            self.wrong_layers.push(name.to_owned());
            self.findings.push(format!(
                "{name}: {wrong} where {rows} were expected ({missing} missing, {extra} extra)"
            ));
        }
        self.findings.extend(verdict::excused(name, tally));
    }

    fn add_speeds(&mut self, run: &Run) {
        // Only a whole load counts its noise. The figures of another lack the rows that never came.
        if !run.problems.is_empty() && run.digests.is_empty() && run.noise.is_none() {
            return self.notes.push("the run broke off, so its speeds are left out".to_owned());
        }
        let times = run.visible_us().unwrap_or(run.load.latency.ack_us.percentiles);
        let rows = run.load.delivery.rows_acked as f64;
        let cpu_s = run.resources.target.map(|usage| usage.cpu_s);
        self.events_per_s = Some(run.load.throughput.events_per_s);
        (self.p50_us, self.p99_us) = (times.p50, times.p99);
        self.until_visible = run.visible_us().is_some() || ack_means_visible(&run.setup.target);
        self.cpu_us_per_row = cpu_s.filter(|it| *it > 0.0 && rows > 0.0).map(|it| it * 1e6 / rows);
        if !run.load.latency.scheduled {
            self.notes
                .push("it ran without --rate, so its latency mostly shows a queue".to_owned());
        }
    }

    fn add_highest_rate(&mut self, capacity: &Capacity) {
        let best = capacity.best();
        self.highest_per_s = best.and_then(|search| search.last_pass);
        self.highest_is = Some(match best {
            None => Highest::NotFound,
            Some(search) if !search.confirmed => Highest::Unconfirmed,
            Some(search) if search.is_lower_bound() => Highest::LowerBound,
            Some(_) => Highest::Confirmed,
        });
        if let Some(Search { first_fail: Some(rate), reason: Some(reason), .. }) = best {
            let (limit, rate) = (format::micros(capacity.p99_limit_us), format::rate(*rate));
            self.notes.push(format!("with p99 limited to {limit}, {rate} failed: {reason}"));
        }
    }
}
