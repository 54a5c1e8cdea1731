//! Generates each device, and takes it through every variant.

use dwellbench_checker::{Bin, Conformance, DeviceModel, Fidelity, Layer, Life, Results, Truth};
use dwellbench_proto::{Pipeline, Row};
use dwellbench_simulator::History;
use rayon::prelude::*;

use super::Request;
use super::alerts::Rule;
use super::fleet_sort::TableRow;
use crate::analysis::sweep::{Replayer, Telemetry};
use crate::analysis::variants::{FleetIds, Mistake, Recipe, Variant, floor};
use crate::output::Progress;
use crate::scenario::Scenario;

pub struct Trial<'a> {
    scenario: &'a Scenario,
    sound: Recipe,
    /// The sound pipeline with wide bins, which alone can show a mean of means.
    wide: Recipe,
    /// For each of [`Mistake::ALL`].
    mistaken: [Recipe; 9],
    pub rule: Rule,
}

/// What was found for some devices.
#[derive(Default)]
pub struct TrialTotals {
    pub rows: u64,
    pub sound: Outcome,
    /// For each of [`Mistake::ALL`].
    pub outcomes: [Outcome; 9],
    /// The kept rows with a status.
    pub table: Vec<TableRow>,
}

#[derive(Default)]
pub struct Outcome {
    /// The mistake's own figure, in the sound pipeline and with the mistake.
    pub cost: [u64; 2],
    /// Beside the sound pipeline.
    pub conformance: Conformance,
    pub fidelity: Fidelity,
}

impl<'a> Trial<'a> {
    pub fn new(request: &'a Request) -> Self {
        let scenario = &request.scenario;
        let pipeline = &scenario.settings.pipeline;
        let sound =
            Recipe { batch: request.batch, ..Recipe::sound(pipeline, scenario.fleet.end()) };
        let wide_pipeline = Pipeline { bin: request.wide_bin(), ..pipeline.clone() };
        let wide = Recipe { pipeline: wide_pipeline, ..sound.clone() };
        let mistaken = Mistake::ALL.map(|mistake| match mistake {
            Mistake::MeanOfMeans => wide.with(mistake),
            _ => sound.with(mistake),
        });
        Self { scenario, sound, wide, mistaken, rule: Rule::new(pipeline, request.evaluate_every) }
    }

    /// Of the whole fleet, on all cores.
    pub fn tally(&self) -> TrialTotals {
        let fleet = &self.scenario.fleet;
        let progress = Progress::new("measuring", fleet.devices().into());
        let tools = || (History::default(), Replayer::new(&self.sound.pipeline, fleet.end()));
        let sight = |(history, cleaned): &mut (History, Replayer), index| {
            fleet.history(index, history);
            cleaned.load(history.rows());
            FleetIds::sightings(index, cleaned.telemetry())
        };
        let sightings = (0..fleet.devices()).into_par_iter().map_init(tools, sight).collect();
        let ids = FleetIds::new(sightings, self.sound.pipeline.lookback);

        let workers = (0..fleet.devices()).par_bridge().fold(
            || (tools(), TrialTotals::default()),
            |((mut history, mut cleaned), mut tally), index| {
                fleet.history(index, &mut history);
                cleaned.load(history.rows());
                self.add_device(index, &history, &cleaned, ids.of(index), &mut tally);
                progress.advance(1);
                ((history, cleaned), tally)
            },
        );
        workers.map(|(_, tally)| tally).reduce(TrialTotals::default, TrialTotals::merge)
    }

    fn add_device(
        &self,
        index: u32,
        history: &History,
        cleaned: &Replayer,
        fleet_keeps: &[bool],
        tally: &mut TrialTotals,
    ) {
        let Recipe { pipeline, now, .. } = &self.sound;
        let (id, rows) = (history.device_id(), history.rows().collect::<Vec<_>>());
        let dwell = pipeline.dwell().of(id);
        let model = DeviceModel::new(history.rows(), pipeline, *now);
        let judged_until = *now - self.scenario.settings.score.margin;
        let truth = Truth::new(&model, Life::from(history), judged_until);
        let variant = |recipe| Variant::new(recipe, id, &rows, cleaned, |place| fleet_keeps[place]);
        let judge = |outcome: &mut Outcome, variant: &Variant<'_>, expected, found| {
            outcome.conformance.contrast(id, expected, found);
            if let Some(changes) = &found.changes {
                let scorer = truth.scorer(|row| variant.keeps(row));
                outcome.fidelity.add(id, "", &scorer.score(dwell, changes, None));
            }
        };

        let sound = variant(&self.sound);
        let (narrow, wide) =
            (sound.results(&Results::LAYERS), variant(&self.wide).results(&[Layer::Rollup]));
        let variants = self.mistaken.each_ref().map(variant);
        let found =
            Mistake::ALL.map(|mistake| variants[mistake as usize].results(mistake.layers()));
        judge(&mut tally.sound, &sound, &narrow, &narrow);
        for (mistake, outcome) in Mistake::ALL.into_iter().zip(&mut tally.outcomes) {
            let (variant, found) = (&variants[mistake as usize], &found[mistake as usize]);
            let expected = if mistake == Mistake::MeanOfMeans { &wide } else { &narrow };
            judge(outcome, variant, expected, found);
            let add = |cost: [u64; 2]| [outcome.cost[0] + cost[0], outcome.cost[1] + cost[1]];
            let (without, with) = (&tally.sound.fidelity.fleet, &outcome.fidelity.fleet);
            outcome.cost = match mistake {
                Mistake::DedupPerBatch => [without, with].map(|all| all.figures.leaked_duplicates),
                Mistake::DedupOnIdAlone => [without, with].map(|all| all.figures.lost_readings),
                Mistake::ChangesPerBatch | Mistake::NoThirdPass => {
                    add([expected, found].map(repeated_statuses))
                }
                Mistake::RollupBeforeDedup => add([0, values(found) - values(expected)]),
                Mistake::BinByArrival => add([0, self.misplaced_values(&sound, &rows)]),
                Mistake::MeanOfMeans => add([0, wrong_means(expected, found)]),
                Mistake::AlertEveryEvaluation => add(self.rule.messages(cleaned, id, &self.sound)),
                Mistake::FleetSort => continue,
            };
        }
        tally.rows += rows.len() as u64;
        tally.table.extend(sound.kept().filter_map(|row| TableRow::new(index, row)));
    }

    fn misplaced_values(&self, sound: &Variant<'_>, rows: &[Row<'_>]) -> u64 {
        let bin = |time| floor(time, self.sound.pipeline.bin);
        let is_misplaced = |row: &&Telemetry| {
            rows[row.row].value.is_some() && bin(row.arrival) != bin(row.timestamp)
        };
        sound.kept().filter(is_misplaced).count() as u64
    }
}

fn repeated_statuses(results: &Results<'_>) -> u64 {
    results.changes.iter().flatten().filter(|row| row.status == row.previous_status).count() as u64
}

fn values(results: &Results<'_>) -> u64 {
    results.rollup.iter().flatten().map(|bin| bin.count).sum()
}

/// Both have the same bins.
fn wrong_means(sound: &Results<'_>, found: &Results<'_>) -> u64 {
    let pairs = sound.rollup.iter().flatten().zip(found.rollup.iter().flatten());
    let is_wrong = |(a, b): &(&Bin<'_>, &Bin<'_>)| (a.mean - b.mean).abs() > Mistake::VISIBLE_ERROR;
    pairs.filter(is_wrong).count() as u64
}

impl TrialTotals {
    fn merge(mut self, mut other: Self) -> Self {
        self.rows += other.rows;
        self.sound.merge(other.sound);
        self.outcomes.iter_mut().zip(other.outcomes).for_each(|(own, other)| own.merge(other));
        if self.table.len() < other.table.len() {
            std::mem::swap(&mut self.table, &mut other.table);
        }
        self.table.append(&mut other.table);
        self
    }
}

impl Outcome {
    fn merge(&mut self, other: Self) {
        self.cost = [0, 1].map(|side| self.cost[side] + other.cost[side]);
        self.conformance.merge(other.conformance);
        self.fidelity.merge(other.fidelity);
    }
}
