//! A sweep of the user's own rows.
//!
//! The rows are [`replayed`] under every setting, which gives what is certain and what each lookback
//! does to [`copies`]. At the lookback in focus, each dwell's [`estimate`] is then [`scored`] against a
//! truth, or taken over many [`accounts`] that fit the evidence. A [`verdict`] on each goal leads to
//! the [`advice`].

mod accounts;
mod advice;
mod basis;
mod copies;
mod counts;
mod estimate;
mod figures;
mod replayed;
mod rule_search;
mod scored;
mod shown;
mod split;
mod true_times;
mod verdict;

use std::time::Instant;

use dwellbench_proto::{Pipeline, Span};
use dwellbench_record::{Cell, Estimates, Examples, Grid, LookbackCost, Recommendation, Standing};
use dwellbench_record::{Sweep, SweptFile, Throughput};

use self::advice::Adviser;
use self::counts::Aim;
use self::estimate::Estimated;
use self::replayed::Replayed;
use self::scored::Scoring;
use self::split::Split;
use self::verdict::Verdict;
use super::axes::longest_tested;
use super::goal::{Flaw, Goal};
use super::goal_text::Names;
use super::{Axes, Spans, grid, side_effects};
use crate::analysis::evidence::{Conventions, Evidence, EvidenceArgs, Runs, SCORE_MARGIN};
use crate::analysis::timeline;
use crate::error::{Error, Result};
use crate::output;
use crate::recording::Recording;

/// Goals often leave a narrow window, so with goals these dwells are tried beside the usual ones.
const FINER_DWELL_SECONDS: [i64; 4] = [5, 20, 45, 90];

/// What the user asks of a file.
#[derive(Clone, Copy)]
pub struct FileRequest<'a> {
    /// Each cell has these rules, with a lookback and a dwell of its own.
    pub pipeline: &'a Pipeline,
    pub lookbacks: &'a [Spans],
    pub dwells: &'a [Spans],
    pub goals: &'a [String],
    /// Totals are for a fleet of this size, or else for the devices of the file.
    pub plan_devices: Option<u64>,
    pub evidence: &'a EvidenceArgs,
    pub conventions: &'a Conventions,
}

/// A sweep of a file, once its lookback is chosen.
struct Work<'a> {
    recording: &'a Recording,
    pipeline: &'a Pipeline,
    axes: Axes,
    goals: Vec<Goal>,
    replayed: Replayed,
    /// Lookbacks beyond half of this are untested.
    tested: Span,
    /// The file has evidence, so a pick is chosen on one part of it and confirmed on the other.
    is_divided: bool,
}

impl FileRequest<'_> {
    /// The files were first read when the sweep `started`.
    pub fn sweep(&self, recording: &Recording, started: Instant) -> Result<(Sweep, Estimates)> {
        let (period, has_arrivals) = (recording.period()?, recording.delivered.has_arrivals);
        let duration = period.end.since(period.start);
        let axes = self.axes(has_arrivals, duration)?;
        let split = Split::new(period.start, period.end - SCORE_MARGIN, recording.devices.len());
        let work = Work {
            recording,
            pipeline: self.pipeline,
            goals: self.read_goals(recording)?,
            replayed: Replayed::of(recording, self.pipeline, &axes, &split),
            // Rows that all arrive at once test no lookback.
            tested: if has_arrivals { duration } else { Span::ZERO },
            is_divided: self.evidence.paths().next().is_some(),
            axes,
        };
        let (axes, focus) = (&work.axes, work.choose_lookback());
        let lookback = axes.lookbacks[focus];
        let pipeline = &Pipeline { lookback, ..self.pipeline.clone() };
        let evidence = Evidence::gather(recording, pipeline, self.evidence, self.conventions)?;
        let runs = &evidence.runs;
        let aims = work.goals.iter().map(|goal| aim(goal, runs)).collect::<Result<Vec<_>>>()?;
        let figured = Estimated::new(
            &Scoring { recording, pipeline, runs, axes, aims: &aims, focus },
            &evidence,
        );

        let verdicts: Vec<_> =
            (0..axes.dwells.len()).map(|at| work.judge(&figured, &aims, focus, at)).collect();
        let mut estimates = work.estimates(&evidence, &figured);
        let (recommendation, pick) =
            work.advise(&evidence, &estimates, &verdicts, lookback).unzip();
        let pick = pick.unwrap_or(axes.nearest(lookback, pipeline.min_dwell) % axes.dwells.len());
        let step = basis::next_step(&evidence, &axes.dwells, &verdicts, pick);
        estimates.labels_needed = step.as_ref().and_then(|(_, labels)| *labels);
        estimates.next_step = step.map(|(text, _)| text);
        let grid = work.grid(&figured, &verdicts, focus, duration);
        let in_focus = Pipeline { min_dwell: axes.dwells[pick], ..pipeline.clone() };
        let sweep = Sweep {
            name: recording.name.clone(),
            seeds: Vec::new(),
            file: Some(SweptFile { has_arrivals }),
            varied: None,
            timelines: timeline::of_recording(recording, &in_focus),
            recommendation,
            focus_lookback: lookback,
            focus_dwell: axes.dwells[pick],
            lookbacks: axes.lookbacks.clone(),
            dwells: axes.dwells.clone(),
            throughput: Throughput::new(grid.rows, started.elapsed()),
            grids: vec![grid],
        };
        Ok((sweep, estimates))
    }

    fn axes(&self, has_arrivals: bool, duration: Span) -> Result<Axes> {
        let pipeline = self.pipeline;
        let mut axes = Axes::new(self.lookbacks, self.dwells, pipeline, duration);
        if !has_arrivals && self.lookbacks.is_empty() {
            axes.lookbacks = vec![pipeline.lookback];
        }
        if !self.goals.is_empty() && self.dwells.is_empty() {
            let finer = FINER_DWELL_SECONDS.map(Span::from_secs);
            axes = Axes::of(axes.lookbacks, axes.dwells.into_iter().chain(finer));
        }
        if let Some(dwell) = axes.dwells.last().filter(|dwell| **dwell > SCORE_MARGIN) {
            output::warn(format_args!(
                "the dwell {dwell} exceeds the last {SCORE_MARGIN} of the file, which are not \
                 judged, so changes near the end count as missed before they could settle"
            ));
        }
        super::limit_cells(axes.cells()).map(|()| axes)
    }

    /// Refuses a goal on a figure that this file cannot give.
    fn read_goals(&self, recording: &Recording) -> Result<Vec<Goal>> {
        if self.goals.is_empty() {
            return Ok(Vec::new());
        }
        let devices = self.plan_devices.unwrap_or(recording.devices.len() as u64);
        let goals =
            super::read_goals(self.goals, &Names::of_file(recording, self.pipeline, devices))?;
        let delivered = &recording.delivered;
        for goal in &goals {
            let lacking = match goal.flaw {
                Flaw::Leaked | Flaw::Lost if !delivered.notes.has_ids => {
                    "event ids; name their column with --column event_id=NAME"
                }
                Flaw::Leaked | Flaw::Lost | Flaw::Late(_) | Flaw::Retracted | Flaw::Phantom
                    if !delivered.has_arrivals =>
                {
                    "the arrival of each row; name its column with --column arrival=NAME"
                }
                Flaw::Phantom | Flaw::Mistimed(_) if self.evidence.truth.is_none() => "--truth",
                _ => continue,
            };
            return Err(Error::Input(format!("the goal \"{goal}\" needs {lacking}")));
        }
        Ok(goals)
    }
}

fn aim<'a>(goal: &'a Goal, runs: &Runs) -> Result<Aim<'a>> {
    let status = goal.status.as_ref().map(|status| {
        let refusal = || Error::Input(format!("the goal \"{goal}\": no kept row has that status"));
        runs.status(status).ok_or_else(refusal)
    });
    Ok((goal, status.transpose()?))
}

impl Work<'_> {
    fn of_copies<'g>(&self, goal: &'g Goal, lookback: usize) -> Option<Verdict<'g>> {
        let Replayed { copies, seconds, .. } = &self.replayed;
        goal.is_of_copies()
            .then(|| Verdict::of_copies(goal, copies[lookback], *seconds, self.is_divided))
    }

    /// Returns the index of the shortest lookback that meets the goals on copies, or of the most
    /// promising. Without such goals, it is that of the nearest to the default.
    fn choose_lookback(&self) -> usize {
        if !self.goals.iter().any(Goal::is_of_copies) {
            return self.axes.nearest(self.pipeline.lookback, Span::ZERO) / self.axes.dwells.len();
        }
        let judge = |at| self.goals.iter().filter_map(|goal| self.of_copies(goal, at)).collect();
        verdict::best(&(0..self.axes.lookbacks.len()).map(judge).collect::<Vec<_>>())
    }

    fn judge<'g>(
        &self,
        figured: &Estimated,
        aims: &[Aim<'g>],
        lookback: usize,
        dwell: usize,
    ) -> Vec<Verdict<'g>> {
        let by_goal = &figured.by_dwell[dwell].figures.by_goal;
        let verdict = |(aim, of_goal): (&Aim<'g>, &_)| {
            let is_assumed = figured.is_assumed(*aim, dwell);
            let of_changes = || Verdict::new(*aim, *of_goal, is_assumed, self.is_divided);
            self.of_copies(aim.0, lookback).unwrap_or_else(of_changes)
        };
        aims.iter().zip(by_goal).map(verdict).collect()
    }

    fn estimates(&self, evidence: &Evidence, figured: &Estimated) -> Estimates {
        let cost = |(lookback, [first, second]): (&Span, &[copies::Copies; 2])| LookbackCost {
            lookback: *lookback,
            leaked_duplicates: first.leaked + second.leaked,
            lost_readings: first.lost + second.lost,
        };
        let mut estimates = Estimates::default();
        basis::word(evidence).clone_into(&mut estimates.evidence);
        estimates.basis = basis::sentences(evidence);
        estimates.advises_lookback = self.goals.iter().any(Goal::is_of_copies);
        estimates.held_back = self.is_divided.then(|| Split::of(&evidence.runs).names()[1].into());
        estimates.device_days = figured.device_days;
        estimates.by_dwell = figured.lines(evidence);
        estimates.by_lookback =
            self.axes.lookbacks.iter().zip(&self.replayed.copies).map(cost).collect();
        estimates.real_shares = figured.real_shares(evidence);
        estimates
    }

    /// Also returns the index of the dwell. There is no advice without goals.
    fn advise(
        &self,
        evidence: &Evidence,
        estimates: &Estimates,
        verdicts: &[Vec<Verdict<'_>>],
        lookback: Span,
    ) -> Option<(Recommendation, usize)> {
        self.goals.first()?;
        let (dwells, advises_lookback) = (&self.axes.dwells, estimates.advises_lookback);
        let is_untested = advises_lookback && lookback > longest_tested(self.tested);
        let adviser =
            Adviser { evidence, dwells, verdicts, lookback, advises_lookback, is_untested };
        let (mut answer, at) = adviser.recommend();
        if answer.standing == Standing::Met {
            let mut sentences = vec![answer.reason];
            sentences.extend(side_effects::of_lookback(
                &self.goals,
                &estimates.by_lookback,
                lookback,
            ));
            sentences.extend(side_effects::of_dwell(&self.goals, &estimates.by_dwell, dwells[at]));
            answer.reason = sentences.join(" ");
        }
        Some((answer, at))
    }

    /// Only the cells at the lookback in focus are judged against the goals.
    fn grid(
        &self,
        figured: &Estimated,
        verdicts: &[Vec<Verdict<'_>>],
        focus: usize,
        duration: Span,
    ) -> Grid {
        let (recording, dwells) = (self.recording, self.axes.dwells.len());
        let cell = |at: usize| Cell {
            standing: (at / dwells == focus && !self.goals.is_empty())
                .then(|| verdict::standing(&verdicts[at % dwells])),
            fidelity: figured
                .scored
                .as_ref()
                .map(|all| grid::fidelity(&all.cells[at]))
                .unwrap_or_default(),
            ..grid::counted(&self.replayed.tally.cells[at], self.axes.settings(at), self.tested, 1)
        };
        Grid {
            value: None,
            devices: recording.devices.len() as u64,
            duration,
            now: recording.delivered.now,
            rows: recording.row_count(),
            resends: None,
            front: Vec::new(),
            examples: Examples::default(),
            cells: (0..self.axes.cells()).map(cell).collect(),
            scenario: serde_json::Value::Null,
        }
    }
}
