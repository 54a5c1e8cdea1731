//! Estimates what each dwell costs in a file, from whatever evidence there is.

use dwellbench_proto::Span;
use dwellbench_record::{Bounded, RealShareByLength, StatusEstimate};
use rayon::prelude::*;

use super::accounts::Accounts;
use super::counts::{Aim, Counts, Parts, SECONDS_PER_DAY};
use super::figures::{Figures, values};
use super::scored::Scoring;
use super::shown::Shown;
use crate::analysis::evidence::{BAND_EDGES_S, Belief, Evidence};
use crate::analysis::sweep::goal::Flaw;
use crate::analysis::sweep::tally::GridTally;
use crate::output::Progress;

/// The figures of every dwell at the lookback in focus.
pub struct Estimated {
    pub by_dwell: Vec<OfDwell>,
    pub device_days: f64,
    /// Some run of each of these statuses rests on an assumption.
    assumed: Vec<bool>,
    /// With a truth, this is the fidelity of every cell.
    pub scored: Option<GridTally>,
}

pub struct OfDwell {
    pub dwell: Span,
    pub figures: Figures,
    reported: Vec<u64>,
    /// Some reported run of each of these statuses rests on an assumption.
    assumed: Vec<bool>,
}

impl Estimated {
    pub fn new(scoring: &Scoring<'_>, evidence: &Evidence) -> Self {
        let Scoring { recording, pipeline, runs, axes, aims, .. } = *scoring;
        let show = |dwells: &_| Shown::new(recording, evidence, (pipeline, dwells), aims);
        let shown: Vec<_> = axes.columns(pipeline).par_iter().map(show).collect();
        let all_values = |by_dwell: &[Parts]| -> Vec<_> {
            by_dwell.iter().map(|parts| values(parts, aims)).collect()
        };
        let (accounts, is_sampled, judged, scored) = if let Some(truth) = &evidence.truth {
            let mut scored = scoring.against(truth);
            // The retractions need no truth.
            let parts =
                scored.by_dwell.iter_mut().flatten().zip(shown.iter().flat_map(|s| &s.counts));
            for (own, certain) in parts.flat_map(|(a, b)| a.by_status.iter_mut().zip(&b.by_status))
            {
                own.retractions = certain.retractions;
            }
            let judged = Counts::whole(&scored.by_dwell[0]);
            (vec![all_values(&scored.by_dwell)], false, judged, Some(scored.tally))
        } else {
            let accounts = Accounts::new(evidence, aims, &shown);
            let progress = Progress::new("estimating", accounts.count());
            let each = (0..accounts.count()).into_par_iter().map(|number| {
                progress.advance(1);
                all_values(&accounts.score(number))
            });
            (each.collect(), accounts.is_sampled, Counts::whole(&shown[0].counts), None)
        };
        let of_dwell = |(at, shown): (usize, Shown)| {
            let own: Vec<_> = accounts.iter().map(|by_dwell: &Vec<_>| &by_dwell[at]).collect();
            let mut assumed = vec![false; runs.statuses.len()];
            for (device, results) in
                runs.devices.iter().zip(&shown.results).filter(|_| scored.is_none())
            {
                for run in results.iter().skip(1).map(|at| &device.runs[*at]) {
                    assumed[run.status] |= matches!(evidence.belief(run), Belief::Assumed(_));
                }
            }
            let figures = Figures::of(&own, runs.statuses.len(), is_sampled);
            OfDwell { dwell: axes.dwells[at], figures, reported: shown.reported, assumed }
        };
        let by_dwell = shown.into_iter().enumerate().map(of_dwell).collect();
        let device_days = judged.judged_s / SECONDS_PER_DAY;
        Self { by_dwell, device_days, assumed: evidence.assumed_statuses(), scored }
    }

    /// Returns whether a goal's figure at the dwell with this index rests on an assumption.
    pub fn is_assumed(&self, (goal, status): Aim<'_>, dwell: usize) -> bool {
        let assumed = match goal.flaw {
            Flaw::Leaked | Flaw::Lost | Flaw::Reported | Flaw::Retracted => return false,
            Flaw::False => &self.by_dwell[dwell].assumed,
            _ => &self.assumed,
        };
        status.map_or_else(|| assumed.contains(&true), |status| assumed[status])
    }

    pub fn lines(&self, evidence: &Evidence) -> Vec<StatusEstimate> {
        let line = |of: &OfDwell, status: usize| {
            let [reported, falses, missed, miss_rate, long, time] = of.figures.by_status[status];
            let ranged = |figure: Option<Bounded>, is_assumed: bool| {
                figure.map(|it| Bounded::new(it.low, it.estimate.filter(|_| !is_assumed), it.high))
            };
            let is_assumed = self.assumed[status];
            StatusEstimate {
                min_dwell: of.dwell,
                status: evidence.runs.statuses[status].clone(),
                reported: of.reported[status],
                reported_per_device_day: reported.and_then(|certain| certain.estimate),
                false_per_device_day: ranged(falses, of.assumed[status]),
                missed_per_device_day: ranged(missed, is_assumed),
                miss_rate: ranged(miss_rate, is_assumed),
                miss_rate_over_5m: ranged(long, is_assumed),
                time_in_status_error: ranged(time, is_assumed),
                basis: basis(evidence, status, is_assumed),
            }
        };
        let statuses = 0..self.assumed.len();
        self.by_dwell.iter().flat_map(|of| statuses.clone().map(move |at| line(of, at))).collect()
    }

    pub fn real_shares(&self, evidence: &Evidence) -> Vec<RealShareByLength> {
        let mut lines = Vec::new();
        for (status, bands) in evidence.shares().bands.iter().enumerate() {
            for (band, share) in bands.iter().enumerate().filter(|(_, share)| share.runs > 0) {
                let is_estimate = !self.assumed[status] || share.known == share.runs;
                lines.push(RealShareByLength {
                    status: evidence.runs.statuses[status].clone(),
                    from: Span::from_secs(BAND_EDGES_S[band]),
                    to: BAND_EDGES_S.get(band + 1).copied().map(Span::from_secs),
                    runs: share.runs,
                    known: share.known,
                    real: Bounded::new(
                        share.low,
                        is_estimate.then_some(share.estimate),
                        share.high,
                    ),
                });
            }
        }
        lines
    }
}

/// Returns what the figures of a status rest on, such as `incidents+assumption`.
fn basis(evidence: &Evidence, status: usize, is_assumed: bool) -> String {
    let sources = [
        ("truth", evidence.truth.is_some()),
        ("incidents", evidence.log.as_ref().is_some_and(|log| log.names(status))),
        ("labels", evidence.labels[status] > 0),
        ("assumption", is_assumed),
    ];
    sources
        .iter()
        .filter(|(_, counts)| *counts)
        .map(|(name, _)| *name)
        .collect::<Vec<_>>()
        .join("+")
}
