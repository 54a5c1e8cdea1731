//! Which runs a fit takes for real, and the `[assumed]` table that records how far that may be off.

use std::collections::BTreeSet;

use dwellbench_proto::Span;
use dwellbench_record::HeldOut;

use super::text::{Toml, key, number, string};
use crate::analysis::evidence::{BAND_EDGES_S, BANDS, Belief, Context, Evidence};
use crate::analysis::evidence::{Random, Share, Shares};
use crate::analysis::profile::{Run, Setting};

/// The chance of a sampled run is the mean of so many draws.
const DRAWS: u8 = 40;

#[derive(Debug)]
pub struct Assumption<'a> {
    evidence: &'a Evidence,
    /// These are of the runs that stand alone. A piece of a longer episode is right whenever that
    /// episode is, so it would make the others look more real than they are.
    shares: Shares,
    /// By curve, then by band.
    sampled: Vec<[f64; BANDS]>,
    /// The user said that shorter runs are flaps. It is zero if they did not.
    pub flap_below: Span,
}

/// The chance that a run is real.
#[derive(Clone, Copy, Debug)]
pub enum Chance {
    /// The evidence speaks of this run, or of others like it.
    Estimated(f64),
    /// Anything from the first to the second is plausible.
    Between([f64; 2]),
}

impl<'a> Assumption<'a> {
    pub fn new(evidence: &'a Evidence, flap_below: Option<Span>) -> Self {
        let (mut random, mut sampled) = (Random::new(0), Vec::new());
        for _ in 0..DRAWS {
            let curves = evidence.draw(&mut random);
            sampled.resize(curves.len(), [0.0; BANDS]);
            for (mean, drawn) in sampled.iter_mut().flatten().zip(curves.iter().flatten()) {
                *mean += drawn / f64::from(DRAWS);
            }
        }
        Self {
            evidence,
            shares: evidence.shares_of(|run| run.context != Context::Piece),
            sampled,
            flap_below: flap_below.unwrap_or_default(),
        }
    }

    /// A run that is not in the file, such as a simulated one, is like those of its length.
    pub fn chance(&self, device: &str, status: &str, run: &Run) -> Chance {
        let devices = &self.evidence.runs.devices;
        let device = devices.binary_search_by(|own| own.id.as_str().cmp(device));
        let runs = device.map_or(&[][..], |at| &devices[at].runs);
        let span = (run.start, run.start + run.length);
        let found = runs.get(runs.partition_point(|own| (own.start, own.end) < span));
        let found = found.filter(|own| {
            own.start == run.start && self.evidence.runs.statuses[own.status] == status
        });
        match found.map(|own| self.evidence.belief(own)) {
            Some(Belief::Known(is_real)) => Chance::Estimated(is_real.into()),
            Some(Belief::Sampled { curve, band }) => Chance::Estimated(self.sampled[curve][band]),
            Some(Belief::Assumed(range)) => Chance::Between(range),
            None => match self.shares.real(status, run.length) {
                Some(share) if share.known > 0 => Chance::Estimated(share.estimate),
                share => Chance::Between(share.map_or([1.0; 2], |share| [share.low, share.high])),
            },
        }
    }

    /// Says what is assumed where there is no evidence, as the rest of "Assuming that".
    pub fn words(&self) -> Option<String> {
        self.evidence.assumption(|_| true)
    }

    pub fn write(
        &self,
        toml: &mut Toml,
        statuses: &BTreeSet<&str>,
        file: &Setting,
        test: &HeldOut,
    ) {
        let remark = "For each status and length, the least and the greatest share of real runs that \
                      the file and its evidence allow. A sweep recommends only what holds at both ends.";
        toml.table("[assumed]", remark);
        if let Some(error) = fit_error(test) {
            toml.set("fit_error", number(error, 2));
        }
        if !(file.has_ids && file.has_arrivals) {
            toml.set("copies_unknown", "true # The file lacks ids or arrivals.");
        }
        for (status, bands) in self.evidence.runs.statuses.iter().zip(&self.shares.bands) {
            if !statuses.contains(status.as_str()) || bands.iter().all(|band| band.runs == 0) {
                continue;
            }
            let that = self.evidence.assumption(|own| own == status);
            let that = that.unwrap_or_else(|| {
                format!("{status} runs are as often real as the evidence shows")
            });
            toml.table(&format!("[assumed.status.{}]", key(status)), "");
            toml.set("that", string(&that));
            let mut ranges: Vec<_> =
                (0..BANDS).map(|band| (BAND_EDGES_S[band], range(bands, band))).collect();
            ranges.dedup_by_key(|(_, range)| range.map(f64::to_bits));
            let band = |(from_s, [low, high]): (i64, [f64; 2])| {
                format!("{{ from = \"{}\", low = {low}, high = {high} }}", Span::from_secs(from_s))
            };
            toml.list("real", ranges.into_iter().map(band));
        }
    }
}

/// A band without runs may be like either of its neighbours.
fn range(bands: &[Share; BANDS], band: usize) -> [f64; 2] {
    let (shorter, longer) = (bands[..=band].iter(), bands[band..].iter());
    let ends = |share: &Share| (share.runs > 0).then_some([share.low, share.high]);
    let below = shorter.rev().find_map(ends).unwrap_or([0.0; 2]);
    let above = longer.copied().find_map(|share| ends(&share)).unwrap_or([1.0; 2]);
    [below[0].min(above[0]), below[1].max(above[1])].map(|share| (share * 1e3).round() / 1e3)
}

/// By which share the simulation's figures may be off, either way. It is the worst that the test
/// found, or could have overlooked for want of changes. An untested fit has none.
fn fit_error(test: &HeldOut) -> Option<f64> {
    let judged = test.changes.iter().filter(|own| own.off().is_some());
    let errors = judged.map(|own| {
        let (file, simulation) = ((own.file as f64).max(1.0), own.simulation.max(1.0));
        let found = (file / simulation).max(simulation / file) - 1.0;
        found.max(2.0 / file.sqrt()).clamp(HeldOut::TOLERANCE, 1e6)
    });
    errors.reduce(f64::max)
}
