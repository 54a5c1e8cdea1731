//! Adds one part at a time to a plain dwell, and keeps a part only if its gain is clear.

use dwellbench_proto::{Pipeline, Span};
use dwellbench_record::{Finding, RuleStep, Standing};
use dwellbench_report::rules::sentence;

use super::aims::{Aims, likely};
use super::outline::Outlines;
use super::search::{Parts, Search};
use crate::analysis::sweep::Axes;

/// A gain is clear if it is at least this share, and so many standard deviations of a count.
const LEAST_GAIN: f64 = 0.1;
const LEAST_DEVIATIONS: f64 = 1.645;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    ByStatus,
    Damping,
    Deadband,
}

/// The rules that the search proposes, before any has met the data that confirms it.
pub struct Ladder {
    rungs: Vec<Rung>,
    pub tried: u64,
}

struct Rung {
    adds: &'static str,
    has_deadband: bool,
    /// The most cautious comes first.
    rules: Vec<Pipeline>,
}

/// How one rule did on data that the search did not see. There is a finding for each aim.
pub type Confirmed = Vec<Finding>;

impl Ladder {
    /// `deadbands` are the `plain` pipeline with each status from a value that is worth a try.
    pub fn new(
        (plain, deadbands): (&Pipeline, Vec<Pipeline>),
        outlines: impl Fn(&Pipeline) -> Outlines,
        dwells: &[Span],
        aims: &Aims,
    ) -> Self {
        let start = |pipeline: Pipeline| {
            let own = outlines(&pipeline);
            let mut search = Search::new(pipeline, own, dwells, aims);
            (search.optimize(Parts::default()), search)
        };
        let other_bands = deadbands.len().saturating_sub(1) * dwells.len();
        let best_band = deadbands.into_iter().map(start).min_by_key(|(rank, _)| *rank);
        let both = [start(plain.clone())].into_iter().chain(best_band);
        let mut searches: Vec<_> = both.map(|(_, search)| search).collect();
        let mut unused = vec![Part::ByStatus, Part::Damping];
        unused.extend((searches.len() > 1).then_some(Part::Deadband));

        let rules = searches[0].shortlist(Parts::default());
        let mut rungs = vec![Rung { adds: "plain dwell", has_deadband: false, rules }];
        let mut used = Vec::new();
        while !unused.is_empty() {
            let with = |added: Part| {
                let has = |part| part == added || used.contains(&part);
                (
                    has(Part::Deadband),
                    Parts { by_status: has(Part::ByStatus), damping: has(Part::Damping) },
                )
            };
            let rank = |at: &usize| {
                let (has_deadband, parts) = with(unused[*at]);
                searches[usize::from(has_deadband)].optimize(parts)
            };
            let part = unused.remove((0..unused.len()).min_by_key(rank).unwrap_or(0));
            let (has_deadband, parts) = with(part);
            let rules = searches[usize::from(has_deadband)].shortlist(parts);
            let adds = match part {
                Part::ByStatus => "dwell by status",
                Part::Damping => "damping",
                Part::Deadband => "deadband",
            };
            rungs.push(Rung { adds, has_deadband, rules });
            used.push(part);
        }
        let tried = searches.iter().map(Search::tried).sum::<usize>() + other_bands;
        Self { rungs, tried: tried as u64 }
    }

    /// Returns the sweeps that confirm the rules. Each has a pipeline, and a column for each rule.
    pub fn sweeps(&self) -> Vec<(Pipeline, Axes)> {
        let sweep = |alike: &[Rung]| {
            let (first, rules) = (&alike[0].rules[0], alike.iter().flat_map(|rung| &rung.rules));
            let (dwells, rules) = rules.map(|rule| (rule.min_dwell, rule.rules.clone())).unzip();
            (first.clone(), Axes { lookbacks: vec![first.lookback], dwells, rules })
        };
        self.rungs.chunk_by(|a, b| a.has_deadband == b.has_deadband).map(sweep).collect()
    }

    /// Takes the columns of the [`sweeps`](Self::sweeps) in their order, which cover so many
    /// device-days. Returns the steps, and the index of the one to recommend.
    pub fn conclude(
        self,
        columns: Vec<Confirmed>,
        aims: &Aims,
        device_days: f64,
    ) -> (Vec<RuleStep>, usize) {
        let (mut columns, mut steps, mut pick) = (columns.into_iter(), Vec::<RuleStep>::new(), 0);
        for Rung { adds, rules, .. } in self.rungs {
            let step = |(rule, findings)| step(adds, rule, findings, aims);
            let mut own: Vec<_> = rules.into_iter().zip(columns.by_ref()).map(step).collect();
            // The rules are tested in a fixed order, up to the first that fails. So the chance of
            // a wrong "met" is that of a single test, however many there are.
            let met = own.iter().take_while(|step| step.standing == Standing::Met).count();
            let mut step = own.swap_remove(met.saturating_sub(1));
            if let Some(simpler) = steps.get(pick) {
                let [before, after] =
                    [simpler, &step].map(|it| Aims::events(&it.minimized, device_days));
                if (simpler.standing, step.standing) == (Standing::Met, Standing::Met) {
                    let gain = if before > 0.0 { 1.0 - after / before } else { 0.0 };
                    let is_beyond_chance =
                        before - after > LEAST_DEVIATIONS * (before + after).sqrt();
                    (step.gain, step.is_clear) =
                        (Some(gain), gain >= LEAST_GAIN && is_beyond_chance);
                }
                if step.is_clear || step.standing < simpler.standing {
                    pick = steps.len();
                }
            }
            steps.push(step);
        }
        (steps, pick)
    }
}

fn step(adds: &str, pipeline: Pipeline, mut findings: Confirmed, aims: &Aims) -> RuleStep {
    let watched = findings.split_off(aims.stated);
    RuleStep {
        adds: adds.to_owned(),
        sentence: sentence(&pipeline),
        pipeline,
        standing: findings.iter().map(|finding| finding.standing).max().unwrap_or(Standing::Met),
        findings,
        minimized: watched[0].clone(),
        false_changes: likely(&watched[1]),
        missed_changes: likely(&watched[2]),
        gain: None,
        is_clear: false,
    }
}
