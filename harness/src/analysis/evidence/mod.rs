//! What is known about which runs of a file were real.
//!
//! A file does not say so itself. Each run is either *known* from a [`truth`], a log of
//! [`incidents`] or [`labels`]; or *sampled*, so that a [`curve`] through the known runs of its
//! kind gives its chance; or *assumed*, so that only what is [`plausible`] limits it.

mod args;
mod clock;
mod curve;
mod incidents;
mod label_file;
pub mod labels;
mod mixture;
mod plausible;
mod random;
mod runs;
mod shares;
mod sheet;
mod table;
mod truth;

use std::collections::{BTreeMap, HashMap};

use dwellbench_proto::{Pipeline, Span};
use rayon::prelude::*;

pub use self::args::EvidenceArgs;
use self::curve::{Answers, Curve};
pub use self::incidents::Log;
pub use self::label_file::{Answer, LabelFile};
use self::labels::Place;
use self::plausible::{Lines, Plausible};
pub use self::random::Random;
use self::runs::CONTEXTS;
pub use self::runs::{BAND_EDGES_S, BANDS, Context, DeviceRuns, Run, Runs, SCORE_MARGIN, band_of};
pub use self::shares::{Share, Shares};
pub use self::sheet::Conventions;
pub use self::truth::{KnownTruth, TrueLife};
use crate::error::{Error, Result};
use crate::recording::Recording;

const LOG_TOLERANCE: Span = Span::from_mins(5);
/// A log covers whole devices, and devices differ. So for the runs that it does not cover, all the
/// runs of one device and kind are worth only so many labels.
const LABELS_PER_LOGGED_DEVICE: f64 = 2.0;

/// A share of exactly 0 or 1 is common, and no log-odds can express it. So this share of the draws
/// is sharp.
const SHARP_DRAWS: f64 = 0.15;
/// A sentence names so many statuses at most.
const MOST_NAMED: usize = 5;

#[derive(Debug)]
pub struct Evidence {
    pub runs: Runs,
    /// So many runs have a label, for each status.
    pub labels: Vec<u64>,
    pub log: Option<Log>,
    pub truth: Option<KnownTruth>,
    /// There is one for each status.
    plausible: Vec<Plausible>,
    curves: Vec<Curve>,
    /// For each class of run: the index of its curve, and the least length for which that holds.
    sampled: Vec<Option<(usize, Span)>>,
}

/// How likely it is that one run is real.
#[derive(Clone, Copy, Debug)]
pub enum Belief {
    Known(bool),
    /// Each [draw](Evidence::draw) has the chance at this place.
    Sampled {
        curve: usize,
        band: usize,
    },
    /// The chance is anything from the first to the second.
    Assumed([f64; 2]),
}

impl Evidence {
    /// Finds the runs under this pipeline, and reads the files that `args` name.
    pub fn gather(
        recording: &Recording,
        pipeline: &Pipeline,
        args: &EvidenceArgs,
        conventions: &Conventions,
    ) -> Result<Self> {
        args.contradiction().map_or(Ok(()), |why| Err(Error::Input(why)))?;
        let mut runs = Runs::of(recording, pipeline)?;
        let (mut log, mut truth, mut answers) = (None, None, HashMap::new());
        if let Some(path) = &args.truth {
            let clocks = (args.tolerance, recording.delivered.has_arrivals);
            truth = Some(KnownTruth::apply(path, conventions, clocks, &mut runs)?);
        }
        if let Some(path) = &args.incidents {
            let limits = (args.tolerance.unwrap_or(LOG_TOLERANCE), args.complete_above);
            log = Some(Log::apply(path, conventions, limits, &mut runs)?);
        }
        for path in &args.labels {
            labels::read(path, conventions, &runs, &mut answers)?;
        }
        let mut labels = vec![0; runs.statuses.len()];
        // The curves are for runs that a log has not confirmed, and those are less often real.
        answers.retain(|&(device, run), is_real| {
            let run = &mut runs.devices[device].runs[run];
            let was_confirmed = run.is_real.replace(*is_real).is_some();
            labels[run.status] += 1;
            !was_confirmed || log.as_ref().is_some_and(|log| log.covers(device, run))
        });

        let mut by_status = vec![Vec::new(); runs.statuses.len()];
        runs.all().for_each(|run| by_status[run.status].push(run));
        let lines = Lines { flap_below: args.flap_below, real_above: args.real_above };
        let usual = runs.usual_status();
        // With a truth nothing is assumed, so no modes are sought.
        let of_status = |(status, own): (usize, &Vec<_>)| {
            Plausible::of(if truth.is_some() { &[] } else { own }, lines, usual == Some(status))
        };
        let plausible = by_status.par_iter().enumerate().map(of_status).collect();
        let (curves, sampled) = (Vec::new(), vec![None; runs.statuses.len() * CONTEXTS]);
        let mut evidence = Self { runs, labels, log, truth, plausible, curves, sampled };
        evidence.fit_curves(&answers, args.complete_above.unwrap_or_default());
        Ok(evidence)
    }

    pub fn belief(&self, run: &Run) -> Belief {
        match (run.is_real, self.sampled[run.class()]) {
            (Some(is_real), _) => Belief::Known(is_real),
            (_, Some((curve, least))) if run.length() >= least => {
                Belief::Sampled { curve, band: run.band() }
            }
            _ => Belief::Assumed(self.plausible[run.status].chance(run)),
        }
    }

    /// Draws the chance that a sampled run is real, for each curve and band.
    pub fn draw(&self, random: &mut Random) -> Vec<[f64; BANDS]> {
        let is_sharp = random.uniform() < SHARP_DRAWS;
        self.curves.iter().map(|curve| curve.draw(random, is_sharp)).collect()
    }

    /// Returns whether some run of each status rests on an assumption.
    pub fn assumed_statuses(&self) -> Vec<bool> {
        let mut assumed = vec![false; self.runs.statuses.len()];
        for run in self.runs.all().filter(|_| self.truth.is_none()) {
            assumed[run.status] |= matches!(self.belief(run), Belief::Assumed(_));
        }
        assumed
    }

    /// Says what is assumed of the `wanted` statuses, as the rest of a sentence that starts with
    /// "Assuming that". Returns `None` if none of their runs rests on an assumption.
    pub fn assumption(&self, wanted: impl Fn(&str) -> bool) -> Option<String> {
        let (names, assumed) = (&self.runs.statuses, self.assumed_statuses());
        let statuses =
            (0..names.len()).filter(|status| assumed[*status] && wanted(&names[*status]));
        let mut by_claim = Vec::<(String, Vec<&str>)>::new();
        for status in statuses {
            let claim = self.plausible[status].claim();
            match by_claim.iter_mut().find(|(known, _)| *known == claim) {
                Some((_, alike)) => alike.push(&names[status]),
                None => by_claim.push((claim, vec![&names[status]])),
            }
        }
        let clause = |(claim, alike): &(String, Vec<&str>)| {
            let which = if alike.len() > MOST_NAMED { "the".into() } else { alike.join(" and ") };
            format!("{which} runs {claim}")
        };
        let mut clauses: Vec<_> = by_claim.iter().take(MOST_NAMED).map(clause).collect();
        if by_claim.len() > MOST_NAMED {
            clauses.push("the lengths of the other statuses can be read likewise".to_owned());
        }
        (!clauses.is_empty()).then(|| clauses.join(", and that "))
    }

    fn fit_curves(&mut self, labels: &HashMap<Place, bool>, complete_above: Span) {
        let mut answers = BTreeMap::<usize, [Answers; BANDS]>::new();
        let mut add = |run: &Run, weight: f64| {
            let band = &mut answers.entry(run.class()).or_default()[run.band()];
            *(if run.is_real == Some(true) { &mut band.real } else { &mut band.flaps }) += weight;
        };
        for (index, device) in self.runs.devices.iter().enumerate() {
            let mut logged = BTreeMap::<usize, Vec<&Run>>::new();
            for (at, run) in device.runs.iter().enumerate().filter(|(_, run)| run.is_real.is_some())
            {
                if labels.contains_key(&(index, at)) {
                    add(run, 1.0);
                } else if self.log.as_ref().is_some_and(|log| log.covers(index, run)) {
                    logged.entry(run.class()).or_default().push(run);
                }
            }
            for runs in logged.values() {
                let weight = (LABELS_PER_LOGGED_DEVICE / runs.len() as f64).min(1.0);
                for run in runs {
                    add(run, weight);
                }
            }
        }
        for class in 0..self.sampled.len() {
            let (status, of_pieces) =
                (class / CONTEXTS, class % CONTEXTS == Context::Piece as usize);
            if answers.range(status * CONTEXTS..(status + 1) * CONTEXTS).next().is_some() {
                let least = if self.labels[status] > 0 { Span::ZERO } else { complete_above };
                self.sampled[class] = Some((self.curves.len(), least));
                let own = answers.get(&class).copied().unwrap_or_default();
                self.curves.push(Curve::new(own, of_pieces));
            }
        }
    }
}
