//! Takes one fleet through the sound pipeline and through each usual mistake.
//!
//! A [`trial`] generates each device, and holds each variant's tables against the sound ones. The
//! two mistakes that alter no table have [`alerts`] and [`fleet_sort`] to themselves.

mod alerts;
mod fleet_sort;
mod trial;

use std::mem::take;

use dwellbench_checker::{Layer, Results};
use dwellbench_proto::Span;
use dwellbench_record::{Cost, MistakeResult, Mistakes};

use self::trial::{Outcome, Trial, TrialTotals};
use crate::analysis::variants::Mistake;
use crate::error::{Error, Result};
use crate::output::format;
use crate::scenario::Scenario;

/// Two of the mistakes hold some 50 bytes for each row of the fleet.
const MAX_ROWS: u32 = 100_000_000;
/// So many of the pipeline's bins make a wide one: an hour, by default.
const BINS_IN_A_WIDE_ONE: i64 = 60;

/// What to measure.
#[derive(Debug)]
pub struct Request {
    scenario: Scenario,
    batch: Span,
    evaluate_every: Span,
}

impl Request {
    pub fn new(scenario: Scenario, batch: Span, evaluate_every: Span) -> Result<Self> {
        let seconds = scenario.settings.fleet.duration.as_secs_f64();
        if scenario.fleet.rows_per_second() * seconds > f64::from(MAX_ROWS) {
            return Err(Error::Input(format!(
                "the fleet has more than {} rows, which is the limit, since one mistake sorts them \
                 all in memory; lower --devices or --duration",
                format::count(MAX_ROWS.into())
            )));
        }
        scenario.warn_about_margin(scenario.longest_dwell());
        Ok(Self { scenario, batch, evaluate_every })
    }

    pub fn measure(&self) -> Mistakes {
        let Scenario { name, settings, fleet, .. } = &self.scenario;
        let trial = Trial::new(self);
        let mut tally = trial.tally();
        let (rows_read, fleet_sort) = fleet_sort::measure(&self.scenario, take(&mut tally.table));
        tally.outcomes[Mistake::FleetSort as usize].cost = rows_read;

        let TrialTotals { rows, sound, outcomes, .. } = tally;
        let sound_rows = |layer| (layer, sound.conformance.layers[&layer].rows);
        Mistakes {
            name: name.clone(),
            now: fleet.end(),
            seed: settings.fleet.seed,
            devices: fleet.devices(),
            duration: settings.fleet.duration,
            rows,
            lookback: settings.pipeline.lookback,
            min_dwell: settings.pipeline.min_dwell,
            batch: self.batch,
            wide_bin: self.wide_bin(),
            evaluate_every: self.evaluate_every,
            alert_statuses: trial.rule.statuses,
            sound_rows: Results::LAYERS.map(sound_rows).into(),
            sound_fidelity: sound.fidelity.fleet.figures,
            mistakes: Mistake::ALL.into_iter().zip(outcomes).map(result).collect(),
            fleet_sort,
            scenario: settings.to_json(),
        }
    }

    fn wide_bin(&self) -> Span {
        let bin = self.scenario.settings.pipeline.bin;
        Span::from_micros(bin.micros().saturating_mul(BINS_IN_A_WIDE_ONE))
    }
}

fn result((mistake, outcome): (Mistake, Outcome)) -> MistakeResult {
    let Outcome { cost: [sound, mistaken], conformance, fidelity } = outcome;
    let tallies = Results::LAYERS.map(|layer: Layer| (layer, &conformance.layers[&layer]));
    MistakeResult {
        name: mistake.to_string(),
        cost: Cost { figure: figure(mistake).to_owned(), sound, mistaken },
        wrong_rows: tallies.map(|(layer, tally)| (layer, tally.differences)).into(),
        example: tallies.iter().find_map(|(_, tally)| tally.first_differences.first().cloned()),
        fidelity: (fidelity.fleet.devices > 0).then_some(fidelity.fleet.figures),
    }
}

const fn figure(mistake: Mistake) -> &'static str {
    match mistake {
        Mistake::DedupPerBatch => "leaked_duplicates",
        Mistake::ChangesPerBatch | Mistake::NoThirdPass => "repeated_statuses",
        Mistake::DedupOnIdAlone => "lost_readings",
        Mistake::RollupBeforeDedup => "duplicate_values",
        Mistake::BinByArrival => "misplaced_values",
        Mistake::MeanOfMeans => "wrong_means",
        Mistake::AlertEveryEvaluation => "alert_messages",
        Mistake::FleetSort => "rows_read",
    }
}
