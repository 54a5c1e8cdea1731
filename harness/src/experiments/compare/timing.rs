//! Judges the timings of two sets of runs.

use dwellbench_checker::Layer;
use dwellbench_record::{Run, Sample};
use dwellbench_report::figure::{self, CPU, MEMORY, P50, P99, RATE, VISIBLE_P50, VISIBLE_P99};
use dwellbench_report::gate::{Check, CheckStatus, Kind};
use serde::Deserialize;
use serde_json::json;

use super::estimate::{Estimate, MOST_REPEATS};
use super::visible;

const DEFAULT_THRESHOLD: f64 = 0.05;
/// Asked for where a single run says nothing about the noise.
const FIRST_REPEATS: usize = 5;
const TIMINGS: [&str; 7] = [RATE, VISIBLE_P50, VISIBLE_P99, P50, P99, MEMORY, CPU];

/// Which timings gate, and how.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Timings")]
#[group(skip)]
pub struct Rules {
    /// How much worse a timing may get [default: 5%; for instructions 1%; for a capacity 30%]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub threshold: Option<f64>,
    /// What a timing counts as that is too noisy to judge
    #[arg(long, value_name = "pass|fail", hide_possible_values = true)]
    on_inconclusive: Option<OnInconclusive>,
    /// The timings that gate, of rate, visible_p50, visible_p99, ack_p50, ack_p99, memory, cpu and
    /// the layers' names; p50 and p99 name both latencies [default: rate, memory, and latency until
    /// visible; where that is not measured, at a fixed rate, latency of the ack]
    #[expect(clippy::doc_markdown, reason = "the help shows this text as it is")]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = timing)]
    gate: Vec<String>,
    /// Gate only on counts, answers and the settings that they depend on
    #[arg(long, conflicts_with_all = ["gate", "threshold", "on_inconclusive"])]
    pub exact: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum OnInconclusive {
    Pass,
    Fail,
}

/// How the runs were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Design {
    /// One after another, each side at its own time.
    Apart,
    /// In turns. These are looked at several times as they come, so each look has to be surer.
    Paired,
    OtherMachines,
}

impl Design {
    pub fn confidence(self) -> f64 {
        if self == Self::Paired { 0.99 } else { 0.95 }
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    // Without its sign, 0.5 could be half, or half a percent.
    let number = text.trim().strip_suffix('%').and_then(|number| number.trim().parse().ok());
    let number = number.filter(|number: &f64| *number > 0.0 && *number < 100.0);
    number.map(|number| number / 100.0).ok_or("write a percentage between 0% and 100%, like 5%")
}

fn timing(text: &str) -> Result<String, &'static str> {
    let name = figure::full_name(text.trim());
    let layer = name.trim_start_matches("layers.").trim_end_matches(".busy_ns_per_row");
    if TIMINGS.contains(&name) {
        Ok(text.trim().to_owned())
    } else if Layer::deserialize(&json!(layer)).is_ok() {
        Ok(busy_time(layer))
    } else {
        Err("write rate, p50, p99, visible_p99, ack_p99, memory, cpu, or a layer such as dedup")
    }
}

fn busy_time(layer: &str) -> String {
    format!("layers.{layer}.busy_ns_per_row")
}

/// The figure in every repeat; none if one lacks it.
fn values(run: &Run, name: &str) -> Option<Vec<f64>> {
    let value = |sample: &Sample| match name {
        RATE => Some(sample.throughput.events_per_s),
        P50 => sample.ack_us.p50,
        P99 => sample.ack_us.p99,
        MEMORY => sample.target.map(|usage| usage.peak_resident_bytes as f64),
        CPU => sample.target.map(|usage| usage.cpu_s),
        _ => sample.busy_ns_per_row.iter().find(|it| busy_time(it.0) == name).map(|it| *it.1),
    };
    let all: Vec<_> = match name {
        VISIBLE_P50 => visible::samples(run).iter().map(|times| times.p50).collect(),
        VISIBLE_P99 => visible::samples(run).iter().map(|times| times.p99).collect(),
        _ => run.samples.iter().map(value).collect(),
    };
    let all = all.into_iter().map(|value| value.filter(|value| *value > 0.0));
    all.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

impl Rules {
    /// One check for each timing. Those that are too noisy are still inconclusive.
    pub(super) fn checks(&self, sides: [&Run; 2], design: Design) -> Vec<Check> {
        let mut names = TIMINGS.map(str::to_owned).to_vec();
        names.extend(sides[1].layers.iter().map(|layer| busy_time(&layer.name)));
        let further = self.named().map(str::to_owned).filter(|it| !names.contains(it));
        names.extend(further.collect::<Vec<_>>());
        let counts = |name: &str| design != Design::OtherMachines && self.gates(name, sides);
        let check = |name: &String| {
            let gates = counts(name);
            let [Some(baseline), Some(candidate)] = sides.map(|run| values(run, name)) else {
                let missing = Check::new(Kind::Run, name, CheckStatus::Inconclusive, "no samples");
                return (gates && self.named().any(|it| it == name)).then_some(missing);
            };
            let mut check = self.judge(name, &baseline, &candidate, design);
            if name == VISIBLE_P50 && check.is_noisy() {
                check = visible::fail_if_stalled(check, sides, &baseline, &candidate);
            }
            Some(if gates { check } else { check.advisory() })
        };
        let mut checks: Vec<_> = names.iter().filter_map(check).collect();
        checks.extend(visible::unmeasured(sides, counts(VISIBLE_P50) || counts(VISIBLE_P99)));
        if !self.exact && sides[1].load.delivery.generator_limited {
            let remark = "the generator set the pace, which can hide a slower target";
            let name = "delivery.generator_limited";
            checks.push(Check::new(Kind::Run, name, CheckStatus::Advisory, remark));
        }
        checks
    }

    /// Applies `--on-inconclusive`.
    pub(super) fn settle(&self, checks: &mut [Check]) {
        let Some(choice) = self.on_inconclusive else { return };
        for check in checks.iter_mut().filter(|check| check.is_noisy()) {
            check.verdict = match choice {
                OnInconclusive::Pass => CheckStatus::Pass,
                OnInconclusive::Fail => CheckStatus::Fail,
            };
        }
    }

    /// Returns the figures that `--gate` names.
    pub(super) fn named(&self) -> impl Iterator<Item = &str> {
        self.gate.iter().map(|name| figure::full_name(name))
    }

    /// Says whether any flag was given.
    pub fn are_given(&self) -> bool {
        let Self { threshold, on_inconclusive, gate, exact } = self;
        threshold.is_some() || on_inconclusive.is_some() || !gate.is_empty() || *exact
    }

    fn gates(&self, name: &str, sides: [&Run; 2]) -> bool {
        let is_named = |gate: &String| {
            figure::full_name(gate) == name || figure::until_visible(gate) == Some(name)
        };
        match name {
            _ if self.exact => false,
            _ if !self.gate.is_empty() => self.gate.iter().any(is_named),
            RATE | VISIBLE_P50 | VISIBLE_P99 => true,
            // An ack that comes before rows are visible says how the broker does, not the pipeline.
            P50 | P99 if sides.iter().any(|run| run.visible_us().is_some()) => false,
            // Without a schedule, latency only shows the sender's own queue.
            P50 | P99 => sides.iter().all(|run| run.load.latency.scheduled),
            // The peak of a process that was running before is not this run's.
            MEMORY => sides.iter().all(|run| run.setup.target == "engine"),
            _ => false,
        }
    }

    fn judge(&self, name: &str, baseline: &[f64], candidate: &[f64], design: Design) -> Check {
        let estimate = match design {
            Design::Paired => Estimate::paired(baseline, candidate),
            _ => Estimate::unpaired(baseline, candidate),
        };
        let worse = if name == RATE { -1.0 } else { 1.0 };
        let allowed = (worse * self.threshold.unwrap_or(DEFAULT_THRESHOLD)).ln_1p().abs();
        let (loss, half) = (worse * estimate.mean, estimate.half_width(design.confidence()));
        let mut repeats_needed = None;
        let (verdict, remark) = match half {
            None => {
                repeats_needed = Some(FIRST_REPEATS);
                let remark = format!("one run shows no noise; try --repeat {FIRST_REPEATS}");
                (CheckStatus::Inconclusive, remark)
            }
            Some(half) if loss > half.max(allowed) => (CheckStatus::Fail, "worse".to_owned()),
            Some(half) if -loss > half.max(allowed) => (CheckStatus::Pass, "better".to_owned()),
            // Either a loss beyond the threshold is ruled out, or one would have shown.
            Some(half) if loss + half <= allowed || half <= allowed => {
                (CheckStatus::Pass, String::new())
            }
            Some(_) => {
                repeats_needed = estimate.repeats_for(allowed, design.confidence());
                let repeats =
                    repeats_needed.map_or(format!("over {MOST_REPEATS}"), |n| n.to_string());
                (CheckStatus::Inconclusive, format!("too noisy; needs {repeats} repeats"))
            }
        };
        let typical = |side: &[f64]| json!(Estimate::of(side.iter().copied()).mean.exp());
        Check {
            baseline: typical(baseline),
            candidate: typical(candidate),
            change: Some(estimate.mean.exp_m1()),
            interval: half.map(|half| [-half, half].map(|by| (estimate.mean + by).exp_m1())),
            repeats_needed,
            ..Check::new(Kind::Timing, name, verdict, &remark)
        }
    }
}
