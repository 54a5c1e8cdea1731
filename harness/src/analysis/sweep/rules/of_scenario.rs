//! A search on a scenario: rules are tried on its own seeds, and confirmed on as many others.

use std::collections::BTreeSet;

use dwellbench_checker::Life;
use dwellbench_proto::Pipeline;
use dwellbench_record::{KeyCost, RuleSearch, Standing};
use dwellbench_report::sweep::words;
use dwellbench_simulator::History;
use rayon::prelude::*;

use super::advice::{self, Circumstances};
use super::aims::Aims;
use super::deadband::Survey;
use super::keys::{self, KeyTrial};
use super::ladder::Ladder;
use super::outline::{ENOUGH_RUNS, Frame, Outline, Outlines};
use super::{Found, Wishes};
use crate::analysis::sweep::goal::Goal;
use crate::analysis::sweep::goal_text::Names;
use crate::analysis::sweep::judge::Judge;
use crate::analysis::sweep::study::{Study, Variant};
use crate::analysis::sweep::{Axes, Request};
use crate::error::{Error, Result};
use crate::scenario::Scenario;
use crate::workers::WorkerPool;

/// Limits are looked for in so many devices of each group.
const SURVEYED_DEVICES: usize = 20;
/// Devices are outlined so many at a time, until they have enough runs.
const DEVICES_AT_ONCE: usize = 256;
const MOST_OUTLINED_DEVICES: usize = 20_000;
const REMEDY: &str = "More --devices or --seeds would narrow the bounds.";

impl Request {
    pub async fn search_rules(
        &self,
        wishes: Wishes<'_>,
        plan_devices: Option<u64>,
        workers: &WorkerPool,
    ) -> Result<Found> {
        let scenario = self.scenario();
        if scenario.settings.assumed.is_some() || self.per_group {
            return Err(Error::input(if self.per_group {
                "--rules finds one rule for all groups; take per_group out of [goals]"
            } else {
                "--rules would tune a rule to what `fit` assumed; search the file itself, with \
                 --labels, --incidents or --truth"
            }));
        }
        let names = Names::of(scenario, plan_devices);
        let aims = Aims::new(self.goals.clone(), wishes.minimize, &names)?;
        let (given, margin) = (&scenario.settings.pipeline, scenario.settings.score.margin);
        let dwells = wishes.dwells(margin);
        scenario.warn_about_margin(dwells[dwells.len() - 1]);
        let (seeds, fresh) = (self.seeds_after(0), self.fresh_seeds());

        let mut plain = super::plain(given);
        let dedup_keys = self.choose_key(&mut plain, wishes, workers).await?;
        let thresholds = survey(scenario, &plain).thresholds();
        let seeded = |seed: &u64| {
            let mut settings = scenario.settings.clone();
            settings.fleet.seed = *seed;
            Scenario::new(&scenario.name, settings).map_err(Error::input)
        };
        let fleets = seeds.iter().map(seeded).collect::<Result<Vec<_>>>()?;
        let starts = (&plain, super::deadbands(given, &plain, &thresholds));
        let ladder = Ladder::new(starts, |pipeline| outlines(&fleets, pipeline), &dwells, &aims);

        let (mut columns, mut device_days) = (Vec::new(), 0.0);
        for (pipeline, axes) in ladder.sweeps() {
            let variants = [self.with(pipeline)];
            let studies = Study::of_each(&variants, &fresh, &axes, &aims.all, workers).await?;
            let judge = Judge { studies: &studies, axes: &axes, goals: &aims.all };
            columns.extend((0..axes.cells()).map(|cell| judge.assess(None, cell).findings));
            device_days = studies[0].tally.cells[0].fidelity.fleet.figures.device_days();
        }
        let (tried, (steps, pick)) = (ladder.tried, ladder.conclude(columns, &aims, device_days));
        let (searched_on, confirmed_on) = (words::seeds(&seeds), words::seeds(&fresh));
        let minimized = aims.minimized();
        let search =
            RuleSearch { minimized, tried, searched_on, confirmed_on, steps, pick, dedup_keys };

        let picked = search.steps[pick].pipeline.clone();
        let axes = Axes::of([picked.lookback], [picked.min_dwell]);
        let variants = vec![self.with(picked)];
        let alone = Self { variants, axes, goals: Vec::new(), varied: None, seeds: 1, ..*self };
        let mut sweep = alone.sweep(workers).await?;
        let around = Circumstances {
            seeds: fresh,
            assumption: None,
            thresholds: &thresholds,
            remedy: REMEDY,
        };
        sweep.recommendation = Some(advice::recommendation(&search, around));
        Ok(Found { sweep, estimates: None, search })
    }

    fn with(&self, pipeline: Pipeline) -> Variant {
        let mut scenario = self.scenario().clone();
        scenario.settings.pipeline = pipeline;
        Variant { value: None, scenario }
    }

    /// Copies are so many that the first seed tells the keys apart.
    async fn choose_key(
        &self,
        pipeline: &mut Pipeline,
        wishes: Wishes<'_>,
        workers: &WorkerPool,
    ) -> Result<Vec<KeyCost>> {
        let goals: Vec<_> = self.goals.iter().filter(|it| it.is_of_copies()).cloned().collect();
        let (axes, seeds) =
            (super::key_axes(&self.axes, &goals, pipeline), [self.scenario().settings.fleet.seed]);
        let mut trials = Vec::new();
        for key in wishes.keys() {
            let mut keyed = pipeline.clone();
            keyed.rules.dedup_key = Some(key);
            let variants = [self.with(keyed)];
            let studies = Study::of_each(&variants, &seeds, &axes, &goals, workers).await?;
            let judge = Judge { studies: &studies, axes: &axes, goals: &goals };
            trials.extend(studies[0].tally.cells.iter().enumerate().map(|(at, cell)| KeyTrial {
                key,
                lookback: axes.lookbacks[at],
                leaked: cell.fidelity.fleet.figures.leaked_duplicates,
                lost: cell.fidelity.fleet.figures.lost_readings,
                telemetry: cell.kept + cell.duplicates,
                standing: standing(&goals, &judge, at),
            }));
        }
        Ok(keys::choose(&trials, pipeline))
    }
}

fn standing(goals: &[Goal], judge: &Judge<'_>, cell: usize) -> Standing {
    if goals.is_empty() { Standing::Met } else { judge.assess(None, cell).standing() }
}

fn survey(scenario: &Scenario, pipeline: &Pipeline) -> Survey {
    let (fleet, mut survey, mut history) = (&scenario.fleet, Survey::default(), History::default());
    for (group, name) in fleet.group_names().enumerate() {
        let prefix = if fleet.group_names().len() == 1 {
            Ok(String::new())
        } else {
            scenario.prefix_of(name)
        };
        let Ok(prefix) = prefix else { continue };
        let own = (0..fleet.devices()).filter(|device| fleet.group_of(*device) == group);
        for device in own.take(SURVEYED_DEVICES) {
            fleet.history(device, &mut history);
            survey.add(&prefix, &history.rows().collect::<Vec<_>>(), pipeline, fleet.end());
        }
    }
    survey
}

/// The `fleets` differ only in their seeds.
fn outlines(fleets: &[Scenario], pipeline: &Pipeline) -> Outlines {
    let Scenario { fleet, settings, .. } = &fleets[0];
    let real = settings.group.iter().flat_map(|group| group.states.keys().cloned());
    let statuses: BTreeSet<_> = fleets[0].statuses().into_iter().chain(real).collect();
    let (statuses, groups) = (Vec::from_iter(statuses), fleet.group_names().collect::<Vec<_>>());
    let (now, judged_until) = (fleet.end(), fleet.end() - settings.score.margin);
    let seconds = judged_until.since(fleet.start()).as_secs_f64();
    let outline = |history: &mut History, &(Scenario { fleet, .. }, index): &(&Scenario, u32)| {
        fleet.history(index, history);
        let (id, group) = (history.device_id(), groups[fleet.group_of(index)]);
        let frame = Frame { id, group, now, counts: &|time| time <= judged_until, seconds };
        let rows: Vec<_> = history.rows().collect();
        Outline::of_rows(&frame, (&rows, &Life::from(&*history)), pipeline, &statuses)
    };
    let all = fleets.iter().flat_map(|own| (0..fleet.devices()).map(move |index| (own, index)));
    let (all, mut devices) = (all.take(MOST_OUTLINED_DEVICES).collect::<Vec<_>>(), Vec::new());
    for some in all.chunks(DEVICES_AT_ONCE) {
        if devices.iter().map(Outline::runs).sum::<usize>() < ENOUGH_RUNS {
            devices.par_extend(some.par_iter().map_init(History::default, outline));
        }
    }
    Outlines { statuses, devices, whole_s: seconds * f64::from(fleet.devices()) }
}
