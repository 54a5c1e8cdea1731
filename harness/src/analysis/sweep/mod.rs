//! Tries many lookbacks and dwells on one fleet, and recommends a pair.
//!
//! A [`trial`] generates each device once, has [`replay`] take it through the engine's layers and
//! scores the answers into a [`tally`]. A [`study`] adds up the seeds. From there [`grid`] makes the
//! cells of the result, and [`judge`] and [`recommend`] hold them against the user's [`goal`]s.

mod assumed;
mod axes;
mod bounds;
pub mod by_device;
mod by_status;
mod file;
mod files;
mod goal;
mod goal_text;
mod grid;
mod job;
mod judge;
mod reason;
mod recommend;
mod replay;
mod rules;
mod side_effects;
mod study;
mod tally;
mod trial;
mod vary;

use std::slice;
use std::time::Instant;

use dwellbench_record::{Standing, Sweep, Throughput};

pub use axes::{Axes, Spans};
pub use file::FileRequest;
pub use files::{CSV_FILE, ESTIMATES_FILE, KQL_FILE, PICK_FILE};
pub use files::{pick_text, picked_pipeline, write_csv, write_estimates};
pub use job::TallyJob;
pub use replay::{Replayer, Telemetry};
pub use rules::{Found, Wishes};
pub use vary::Vary;

use self::study::{Study, Variant};
use self::{axes::MAX_CELLS, goal::Goal, goal_text::Names, judge::Judge};
use crate::analysis::timeline;
use crate::error::{Error, Result};
use crate::output::{self, format};
use crate::scenario::Scenario;
use crate::workers::WorkerPool;

pub const MAX_SEEDS: usize = 100;
/// Each is followed in every cell and group.
const MAX_GOALS: usize = 32;

/// A sweep that was found sound.
#[derive(Debug)]
pub struct Request {
    varied: Option<String>,
    /// At least one.
    variants: Vec<Variant>,
    axes: Axes,
    seeds: usize,
    goals: Vec<Goal>,
    per_group: bool,
}

impl Request {
    /// The goals are the scenario's. Their totals are of `plan_devices`, or else of its devices.
    pub fn new(
        mut scenario: Scenario,
        axes: Axes,
        seeds: usize,
        vary: Option<Vary>,
        plan_devices: Option<u64>,
    ) -> Result<Self> {
        limit_cells(axes.cells() * vary.as_ref().map_or(1, |vary| vary.values.len()))?;
        let (stated, names) = (&scenario.settings.goals, Names::of(&scenario, plan_devices));
        let (goals, per_group) = (read_goals(&stated.meet, &names)?, stated.per_group);
        if per_group && goals.is_empty() {
            return Err(Error::input(
                "a dwell per group is chosen by goals; state some with --goal",
            ));
        }
        for goal in goals.iter().filter(|goal| goal.is_total()) {
            let refuse = |why| Err(Error::Input(format!("the goal \"{goal}\" is a total, {why}")));
            if per_group && goal.group.is_none() {
                return refuse(
                    "which no group meets alone; name a group, or state it per device-day",
                );
            }
            if vary.as_ref().is_some_and(|vary| vary.key == "fleet.devices") {
                return refuse("and holds for one size of fleet; give that as --plan-devices");
            }
        }
        for group in scenario.fleet.group_names().filter(|_| per_group) {
            scenario.prefix_of(group).map_err(Error::Input)?;
        }
        let own_dwells = &mut scenario.settings.pipeline.min_dwell_by_prefix;
        if per_group {
            own_dwells.clear();
        } else if !own_dwells.is_empty() {
            output::note("Devices with a dwell in min_dwell_by_prefix keep it in every cell.");
        }
        let variants = match &vary {
            None => vec![Variant { value: None, scenario }],
            Some(vary) => {
                let variant = |value: &String| {
                    Ok(Variant {
                        value: Some(value.clone()),
                        scenario: vary.apply(&scenario, value)?,
                    })
                };
                vary.values.iter().map(variant).collect::<Result<_>>()?
            }
        };
        let variants: Vec<_> = variants.into_iter().flat_map(assumed::readings).collect();
        let by_reading = || (variants.len() > 1).then(|| assumed::KEY.to_owned());
        Ok(Self {
            varied: vary.map(|vary| vary.key).or_else(by_reading),
            variants,
            axes,
            seeds,
            goals,
            per_group,
        })
    }

    /// With the first value of the varied setting.
    pub fn scenario(&self) -> &Scenario {
        &self.variants[0].scenario
    }

    pub async fn sweep(&self, workers: &WorkerPool) -> Result<Sweep> {
        let (Self { axes, goals, .. }, scenario) = (self, self.scenario());
        let columns = axes.columns(&scenario.settings.pipeline);
        let dwells = columns.iter().flat_map(|column| column.iter().map(|(_, own)| own.longest()));
        scenario.warn_about_margin(dwells.max().unwrap_or_default());
        let (started, seeds) = (Instant::now(), self.seeds_after(0));
        let studies = Study::of_each(&self.variants, &seeds, axes, goals, workers).await?;
        let rows = studies.iter().map(|study| study.tally.rows).sum();
        let throughput = Throughput::new(rows, started.elapsed());

        let judge = Judge { studies: &studies, axes, goals };
        let mut recommendation = None;
        if !goals.is_empty() {
            let answer = recommendation.insert(recommend::recommend(self, judge, workers).await?);
            assumed::qualify(scenario, goals, answer);
        }
        let pipeline = &scenario.settings.pipeline;
        let focus = match recommendation.as_ref().and_then(|answer| answer.pick.as_ref()) {
            Some(pick) => axes.nearest(pick.lookback, pick.min_dwell),
            None => axes.nearest(pipeline.lookback, pipeline.min_dwell),
        };
        let (focus_lookback, focus_dwell) = axes.settings(focus);
        let grid = |study| grid::grid(Judge { studies: slice::from_ref(study), ..judge }, focus);
        let mut in_focus = scenario.clone();
        let pipeline = &mut in_focus.settings.pipeline;
        (pipeline.lookback, pipeline.min_dwell) = (focus_lookback, focus_dwell);
        let mut sweep = Sweep {
            name: scenario.name.clone(),
            seeds,
            file: None,
            varied: self.varied.clone(),
            recommendation,
            focus_lookback,
            focus_dwell,
            lookbacks: axes.lookbacks.clone(),
            dwells: axes.dwells.clone(),
            grids: studies.iter().map(grid).collect(),
            timelines: timeline::of_examples(&in_focus, &studies[0].examples[focus]),
            throughput,
        };
        let side_effects = side_effects::of_scenario(goals, &sweep, !self.per_group);
        if let Some(answer) =
            sweep.recommendation.as_mut().filter(|it| it.standing == Standing::Met)
        {
            answer.reason = [vec![answer.reason.clone()], side_effects].concat().join(" ");
        }
        Ok(sweep)
    }

    /// As many as the pick is chosen on, and none of those.
    fn fresh_seeds(&self) -> Vec<u64> {
        self.seeds_after(self.seeds)
    }

    fn seeds_after(&self, skipped: usize) -> Vec<u64> {
        let first = self.scenario().settings.fleet.seed;
        (0..).skip(skipped).take(self.seeds).map(|turn| first.wrapping_add(turn)).collect()
    }
}

fn limit_cells(cells: usize) -> Result<()> {
    if cells > MAX_CELLS {
        return Err(Error::Input(format!(
            "the sweep would have {} cells, and the limit is {}; try fewer values first, and then \
             finer ones around the best",
            format::count(cells as u64),
            format::count(MAX_CELLS as u64),
        )));
    }
    Ok(())
}

fn read_goals(texts: &[String], names: &Names) -> Result<Vec<Goal>> {
    if texts.len() > MAX_GOALS {
        return Err(Error::Input(format!("a sweep takes at most {MAX_GOALS} goals")));
    }
    let mut goals = Vec::new();
    for text in texts {
        let refuse = |problem| Error::Input(format!("the goal {text:?}: {problem}"));
        let goal = names.read(text).map_err(refuse)?;
        if !goals.contains(&goal) {
            goals.push(goal);
        }
    }
    Ok(goals)
}
