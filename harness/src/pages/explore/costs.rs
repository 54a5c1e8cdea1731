//! What each dwell costs, and which setting the goals ask for. Both are sweeps.

use std::time::{Duration, Instant};

use dwellbench_proto::{Pipeline, Span};
use dwellbench_record::{Bounded, Cell, Estimates, Figure, Standing, StatusEstimate, Sweep};
use dwellbench_report::status_colour;
use dwellbench_report::sweep::estimates::{ranged, rough, rough_percent};
use serde::Serialize;
use serde_json::{Value, json};

use super::setting::{OfSetting, Setting};
use super::{Explorer, Fleet};
use crate::analysis::sweep::{Axes, FileRequest, Request, Spans};
use crate::error::Result;
use crate::output::{self, format};
use crate::runtime;
use crate::scenario::{Scenario, warn_of_absent_statuses};
use crate::workers::WorkerPool;

/// The figures of all statuses together stand under this name.
const ALL: &str = "";
const SIMULATED: &str = "The fleet is simulated, so what really happened is known.";
const FITTED: &str = "The scenario was fitted to a file that does not say which short runs were \
                      real, so false and missed changes are ranges.";

/// One stop of the slider.
#[derive(Serialize)]
struct Stop {
    dwell: Span,
    standing: Option<Standing>,
    changes: u64,
    /// Nineteen of twenty real changes are announced within this time.
    delay: Option<String>,
    lines: Vec<Line>,
}

/// One status under one dwell. Daily figures are of the whole fleet.
#[derive(Serialize)]
struct Line {
    status: String,
    reported: u64,
    is_assumed: bool,
    pages: Option<Shown>,
    false_daily: Option<Shown>,
    missed_daily: Option<Shown>,
    miss_rate: Option<Shown>,
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    figure: Bounded,
    text: String,
}

impl Explorer {
    pub(super) fn costs(&self, request: &OfSetting) -> Result<Value> {
        let Setting { pipeline: chosen, goals } = self.setting(&request.flags)?;
        let (pipeline, axes) = self.along_stops(&chosen);
        let work = || {
            let (swept, warnings) = output::catching_warnings(|| {
                warn_of_absent_statuses(&pipeline, || match &self.fleet {
                    Fleet::Simulated(scenario) => scenario.statuses(),
                    Fleet::Recorded(file) => file.recording.statuses(&pipeline),
                });
                self.sweep(&pipeline, Some(&axes), Some(&goals))
            });
            let (sweep, estimates) = swept?;
            Ok(self.describe(&sweep, estimates.as_ref(), &warnings))
        };
        let costs =
            self.memos.costs.get((&pipeline, &axes, &goals, self.answers_digest()), work)?;
        let mut costs = Value::clone(&costs);
        costs["chosen"] = json!(chosen.min_dwell);
        Ok(costs)
    }

    /// Returns the recommendation of `sweep` under the page's goals, lookback and further rules.
    pub(super) fn advice(&self, request: &OfSetting) -> Result<Value> {
        let Setting { pipeline, goals } = self.setting(&request.flags)?;
        let pipeline = Pipeline { min_dwell: self.base.min_dwell, ..pipeline };
        let work = || {
            let (swept, _) =
                output::catching_warnings(|| self.sweep(&pipeline, None, Some(&goals)));
            let (sweep, estimates) = swept?;
            Ok(json!({
                "recommendation": sweep.recommendation,
                "advises_lookback": estimates.as_ref().is_none_or(|it| it.advises_lookback),
                "labels_needed": estimates.and_then(|it| it.labels_needed),
            }))
        };
        let advice = self.memos.advice.get((&pipeline, &goals, self.answers_digest()), work)?;
        Ok(Value::clone(&advice))
    }

    pub(super) fn admit_goals(&self, Setting { pipeline, goals }: &Setting) -> Result<()> {
        let Fleet::Simulated(scenario) = &self.fleet else { return Ok(()) };
        self.request(scenario, pipeline, None, Some(goals)).map(drop)
    }

    /// Without `axes`, it tries what `sweep` tries by itself. Without `goals` there are none, not
    /// even the scenario's.
    pub(super) fn sweep(
        &self,
        pipeline: &Pipeline,
        axes: Option<&Axes>,
        goals: Option<&[String]>,
    ) -> Result<(Sweep, Option<Estimates>)> {
        match &self.fleet {
            Fleet::Simulated(scenario) => {
                let request = self.request(scenario, pipeline, axes, goals)?;
                let sweeping =
                    async { request.sweep(&WorkerPool::connect(&[], Duration::MAX).await?).await };
                Ok((runtime::on_this_thread(Box::pin(sweeping))?, None))
            }
            Fleet::Recorded(file) => {
                let given = |side: fn(&Axes) -> &[Span]| -> Vec<Spans> {
                    axes.into_iter().flat_map(side).map(|span| (*span).into()).collect()
                };
                let request = FileRequest {
                    pipeline,
                    lookbacks: &given(|axes| &axes.lookbacks),
                    dwells: &given(|axes| &axes.dwells),
                    goals: goals.unwrap_or_default(),
                    plan_devices: self.plan_devices,
                    evidence: &file.evidence_so_far(),
                    conventions: &file.conventions,
                };
                let (sweep, estimates) = request.sweep(&file.recording, Instant::now())?;
                Ok((sweep, Some(estimates)))
            }
        }
    }

    fn request(
        &self,
        scenario: &Scenario,
        pipeline: &Pipeline,
        axes: Option<&Axes>,
        goals: Option<&[String]>,
    ) -> Result<Request> {
        let mut scenario = scenario.clone();
        let settings = &mut scenario.settings;
        settings.pipeline.clone_from(pipeline);
        settings.goals.per_group &= axes.is_none();
        if goals.is_none_or(|given| !given.is_empty()) {
            settings.goals.meet = goals.unwrap_or_default().to_vec();
        }
        let usual = || Axes::new(&[], &[], pipeline, settings.fleet.duration);
        let axes = axes.cloned().unwrap_or_else(usual);
        Request::new(scenario, axes, 1, None, self.plan_devices)
    }

    fn describe(&self, sweep: &Sweep, estimates: Option<&Estimates>, warnings: &[String]) -> Value {
        let devices = self.plan_devices.unwrap_or(self.device_count());
        let stop = |at: usize| {
            let cells: Vec<_> = sweep.grids.iter().map(|grid| &grid.cells[at]).collect();
            let mut lines = scored(&cells);
            if let Some(estimates) = estimates {
                let own = estimates.by_dwell.iter().filter(|it| it.min_dwell == cells[0].min_dwell);
                lines.retain(|line| line.status == ALL);
                lines.extend(own.cloned());
            }
            let delay = cells[0].fidelity.all.get(Figure::DelayP95).filter(|_| cells.len() == 1);
            Stop {
                dwell: cells[0].min_dwell,
                standing: cells.iter().filter_map(|cell| cell.standing).max(),
                changes: cells[0].changes,
                delay: delay.map(|seconds| format::fleet(Span::from_secs_f64(seconds))),
                lines: lines.into_iter().map(|line| Line::new(line, devices)).collect(),
            }
        };
        let stops: Vec<_> = (0..sweep.dwells.len()).map(stop).collect();

        // The status with the most false changes is the one that a dwell is there for.
        let mut ranked: Vec<_> = stops[0].lines.iter().collect();
        let falses = |line: &Line| line.false_daily.as_ref().map_or(0.0, |it| it.figure.high);
        ranked.sort_by(|a, b| falses(b).total_cmp(&falses(a)));
        let statuses = ranked.iter().map(|line| (&line.status, status_colour(&line.status)));

        let cell = &sweep.grids[0].cells[0];
        let copies = match estimates {
            Some(it) => it.by_lookback.first().map(|it| [it.leaked_duplicates, it.lost_readings]),
            None => Some([Figure::LeakedDuplicates, Figure::LostReadings].map(|figure| {
                #[expect(
                    clippy::cast_possible_truncation,
                    clippy::cast_sign_loss,
                    reason = "a count"
                )]
                (cell.fidelity.all.get(figure).unwrap_or(0.0) as u64)
            })),
        };
        let own_basis = if sweep.grids.len() == 1 { SIMULATED } else { FITTED };
        json!({
            "devices": devices,
            "statuses": statuses.collect::<Vec<_>>(),
            "stops": stops,
            "duplicates": cell.duplicates,
            "copies": copies,
            "is_lookback_untested": cell.untested,
            "basis": estimates.map_or(vec![own_basis.to_owned()], |it| it.basis.clone()),
            "warnings": warnings,
        })
    }
}

/// Returns the figures of cells that were scored against a truth. A fitted scenario has a cell for
/// each way to read it, and the figures span them.
fn scored(cells: &[&Cell]) -> Vec<StatusEstimate> {
    let lines_of = |cell: &&Cell| {
        let mut cell = Cell::clone(cell);
        if cell.fidelity.all.get(Figure::DeviceDays).is_some() {
            cell.fidelity.by_status.insert(ALL.to_owned(), cell.fidelity.all.clone());
        }
        StatusEstimate::of_cell(&cell)
    };
    let span = |a: Option<Bounded>, b: Option<Bounded>| {
        a.zip(b).map(|(a, b)| Bounded::new(a.low.min(b.low), None, a.high.max(b.high))).or(a).or(b)
    };
    let mut lines = lines_of(&cells[0]);
    for other in cells[1..].iter().flat_map(lines_of) {
        let Some(own) = lines.iter_mut().find(|own| own.status == other.status) else { continue };
        own.false_per_device_day = span(own.false_per_device_day, other.false_per_device_day);
        own.missed_per_device_day = span(own.missed_per_device_day, other.missed_per_device_day);
        own.miss_rate = span(own.miss_rate, other.miss_rate);
    }
    lines
}

impl Line {
    fn new(line: StatusEstimate, devices: u64) -> Self {
        let shown =
            |figure, write: fn(f64) -> String| Shown { figure, text: ranged(figure, write) };
        let daily = |it: Option<Bounded>| it.map(|it| shown(it.times(devices as f64), rough));
        Self {
            reported: line.reported,
            is_assumed: line.basis.contains("assumption"),
            pages: daily(line.reported_per_device_day.map(Bounded::exact)),
            false_daily: daily(line.false_per_device_day),
            missed_daily: daily(line.missed_per_device_day),
            miss_rate: line.miss_rate.map(|figure| shown(figure, rough_percent)),
            status: line.status,
        }
    }
}
