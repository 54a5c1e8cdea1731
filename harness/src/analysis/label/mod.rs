//! Draws the runs that are most worth a person's time.
//!
//! The runs are divided into strata by status, by length and by what surrounds them. Within a
//! stratum every run has the same chance, so its answers speak for the others.

mod context;

use std::collections::{BTreeMap, BinaryHeap};

use dwellbench_proto::id_hash;

pub use self::context::{HEADER, lines, write};
use crate::analysis::evidence::labels::Place;
use crate::analysis::evidence::{BAND_EDGES_S, Context, Evidence, Random, Run};

/// Every status gets this weight, to which its share of brief runs is added.
const LEAST_SUSPICION: f64 = 0.15;
/// Pieces, runs in bursts and runs of the usual status are mostly of one kind, real or not.
const SELDOM_IN_DOUBT: f64 = 0.5;

/// Draws up to `count` runs that have no answer yet, of these statuses or else of all. They come
/// in random order, so that the first half is a fair sample too.
pub fn draw(evidence: &Evidence, statuses: &[usize], count: usize) -> Vec<Place> {
    let runs = &evidence.runs;
    let mut strata = BTreeMap::<(usize, usize), Vec<Place>>::new();
    for (index, device) in runs.devices.iter().enumerate() {
        // A device's first run is no change.
        for (at, run) in device.runs.iter().enumerate().skip(1) {
            let is_wanted = statuses.is_empty() || statuses.contains(&run.status);
            if is_wanted && run.is_real.is_none() && run.start <= runs.judged.end {
                strata.entry((run.class(), run.band())).or_default().push((index, at));
            }
        }
    }
    let strata: Vec<_> = strata.into_values().collect();
    let run_at = |(device, run): Place| &runs.devices[device].runs[run];
    let worth = Worth::new(evidence);
    let weights: Vec<_> = strata.iter().map(|own| worth.of(run_at(own[0]), own.len())).collect();

    let mut random = Random::new(runs.all().fold(0, |seed, run| seed ^ run.start.0.unsigned_abs()));
    let mut drawn = Vec::new();
    for (stratum, taken) in strata.iter().zip(allot(&strata, &weights, count)) {
        // Even steps through runs that are ordered by device and time spread the sample over both.
        let (start, step) = (random.uniform(), stratum.len() as f64 / taken as f64);
        #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "an index")]
        drawn.extend((0..taken).map(|turn| stratum[((turn as f64 + start) * step) as usize]));
    }
    drawn.sort_by_cached_key(|(device, run)| id_hash(format!("{device} {run}").as_bytes()));
    drawn
}

/// Weighs the strata by how much an answer in each would narrow the estimates.
struct Worth<'a> {
    evidence: &'a Evidence,
    suspicion: Vec<f64>,
    /// For each status and band, this is how far the earlier answers leave it in doubt, up to 1.
    doubt: Vec<Vec<f64>>,
}

impl<'a> Worth<'a> {
    fn new(evidence: &'a Evidence) -> Self {
        let runs = &evidence.runs;
        let mut counts = vec![[0.0, 0.0]; runs.statuses.len()];
        for run in runs.all() {
            counts[run.status][0] += f64::from(run.context != Context::Piece && run.is_brief());
            counts[run.status][1] += 1.0;
        }
        let mut suspicion: Vec<_> =
            counts.iter().map(|[blips, all]| LEAST_SUSPICION + blips / all).collect();
        if let Some(usual) = runs.usual_status() {
            suspicion[usual] *= SELDOM_IN_DOUBT;
        }
        let doubt = evidence.shares().bands.into_iter().map(|bands| {
            let middles = bands.map(|share| f64::midpoint(share.low, share.high));
            middles.map(|share| 2.0 * (share * (1.0 - share)).sqrt().max(0.05)).to_vec()
        });
        Self { evidence, suspicion, doubt: doubt.collect() }
    }

    /// Returns the weight of a stratum that has so many runs like this one.
    fn of(&self, run: &Run, runs: usize) -> f64 {
        let prior = if self.evidence.labels[run.status] > 0 {
            self.doubt[run.status][run.band()]
        } else {
            // Dwells are chosen between 10s and 5m, and flaps meet real episodes there.
            match BAND_EDGES_S[run.band()] {
                ..5 => 0.35,
                5..10 | 300.. => 0.55,
                10..30 => 0.85,
                _ => 1.2,
            }
        };
        let kind = if run.context == Context::Alone { 1.0 } else { SELDOM_IN_DOUBT };
        (runs as f64).sqrt() * prior * kind * self.suspicion[run.status]
    }
}

/// Divides `count` in proportion to the weights (by the method of Sainte-Laguë), but gives no
/// stratum more than it has.
fn allot(strata: &[Vec<Place>], weights: &[f64], count: usize) -> Vec<usize> {
    // The bits of positive numbers sort like the numbers.
    let claim = |at: usize, taken: usize| ((weights[at] / (taken as f64 + 0.5)).to_bits(), at);
    let mut claims: BinaryHeap<_> = (0..strata.len()).map(|at| claim(at, 0)).collect();
    let mut taken = vec![0; strata.len()];
    for _ in 0..count {
        let Some((_, at)) = claims.pop() else { break };
        taken[at] += 1;
        claims.extend((taken[at] < strata[at].len()).then(|| claim(at, taken[at])));
    }
    taken
}
