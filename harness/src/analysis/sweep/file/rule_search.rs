//! A search among rules on a file: they are tried on one part of it, and confirmed on the other.

use std::collections::HashMap;
use std::time::Instant;

use dwellbench_proto::{FleetTime, Pipeline};
use dwellbench_record::{Finding, KeyCost, RuleSearch};
use rayon::prelude::*;

use super::accounts::Accounts;
use super::counts::{Aim, SECONDS_PER_DAY};
use super::estimate::Estimated;
use super::replayed::Replayed;
use super::scored::{Scoring, known_life};
use super::split::Split;
use super::verdict::{self, Verdict};
use super::{FileRequest, aim};
use crate::analysis::evidence::{Evidence, SCORE_MARGIN};
use crate::analysis::sweep::Axes;
use crate::analysis::sweep::axes::longest_tested;
use crate::analysis::sweep::goal_text::Names;
use crate::analysis::sweep::rules::advice::{self, Circumstances};
use crate::analysis::sweep::rules::aims::Aims;
use crate::analysis::sweep::rules::deadband::Survey;
use crate::analysis::sweep::rules::keys::{self, KeyTrial};
use crate::analysis::sweep::rules::ladder::{Confirmed, Ladder};
use crate::analysis::sweep::rules::outline::{ENOUGH_RUNS, Frame, Outline, Outlines};
use crate::analysis::sweep::rules::{self, Found, Wishes};
use crate::error::{Error, Result};
use crate::output;
use crate::recording::Recording;

/// Without a truth, the search sees every device under so many accounts of what was real.
const ACCOUNTS: u64 = 6;
/// Limits are looked for in at most about so many devices.
const SURVEYED_DEVICES: usize = 500;

/// A file with its evidence.
struct Bench<'a> {
    recording: &'a Recording,
    evidence: &'a Evidence,
    split: Split,
}

impl FileRequest<'_> {
    /// The files were first read when the search `started`.
    pub fn search_rules(
        &self,
        recording: &Recording,
        wishes: Wishes<'_>,
        started: Instant,
    ) -> Result<Found> {
        if self.evidence.paths().next().is_none() {
            return Err(Error::input(
                "--rules needs evidence of which runs were real, or it would tune a rule to a guess; \
                 give --labels (see `dwellbench label`), --incidents or --truth",
            ));
        }
        let devices = self.plan_devices.unwrap_or(recording.devices.len() as u64);
        let names = Names::of_file(recording, self.pipeline, devices);
        let aims = Aims::new(self.read_goals(recording)?, wishes.minimize, &names)?;
        let period = recording.period()?;
        let split = Split::new(period.start, period.end - SCORE_MARGIN, recording.devices.len());

        // Labels and logs speak of the runs as they are, so only a truth can judge other runs.
        let has_truth = self.evidence.truth.is_some();
        let mut plain = rules::plain(self.pipeline);
        if !has_truth {
            plain.rules.status_from.clone_from(&self.pipeline.rules.status_from);
            plain.rules_by_prefix.clone_from(&self.pipeline.rules_by_prefix);
        }
        let (dedup_keys, of_copies) =
            self.choose_key(recording, &split, (&aims, wishes), &mut plain)?;
        let evidence = Evidence::gather(recording, &plain, self.evidence, self.conventions)?;
        let bench = Bench { recording, evidence: &evidence, split };
        let mut thresholds = bench.survey(&plain).thresholds();
        if !has_truth && !thresholds.is_empty() {
            thresholds.clear();
            output::note(
                "Some devices chatter at a limit on a value. A deadband may help them, and only \
                 --truth lets the search try one.",
            );
        }
        let starts = (&plain, rules::deadbands(self.pipeline, &plain, &thresholds));
        let dwells = wishes.dwells(SCORE_MARGIN);
        let ladder = Ladder::new(starts, |pipeline| bench.outlines(pipeline), &dwells, &aims);

        let numbered = aims.all.iter().map(|goal| aim(goal, &evidence.runs));
        let numbered = numbered.collect::<Result<Vec<_>>>()?;
        let sweeps = ladder.sweeps();
        let confirm =
            |(pipeline, axes): &(_, _)| bench.confirm(pipeline, axes, &numbered, &of_copies);
        let columns = sweeps.iter().flat_map(confirm).collect();
        let held_back_s: f64 = (0..recording.devices.len()).map(|at| bench.seconds(at)[1]).sum();
        let (tried, (steps, pick)) =
            (ladder.tried, ladder.conclude(columns, &aims, held_back_s / SECONDS_PER_DAY));
        let [searched_on, confirmed_on] = split.names().map(str::to_owned);
        let minimized = aims.minimized();
        let search =
            RuleSearch { minimized, tried, searched_on, confirmed_on, steps, pick, dedup_keys };

        let pipeline = &search.steps[pick].pipeline;
        let (lookbacks, dwells) = (&[pipeline.lookback.into()], &[pipeline.min_dwell.into()]);
        let alone = FileRequest { pipeline, lookbacks, dwells, goals: &[], ..*self };
        let (mut sweep, mut estimates) = alone.sweep(recording, started)?;
        estimates.advises_lookback = !of_copies.is_empty();
        let judged = &aims.all[..=aims.stated];
        let concerns = |status: &str| {
            let mut on_changes = judged.iter().filter(|goal| !goal.is_of_copies());
            on_changes.any(|goal| goal.status.as_ref().is_none_or(|own| own == status))
        };
        let around = Circumstances {
            seeds: Vec::new(),
            assumption: evidence.assumption(concerns),
            thresholds: &thresholds,
            remedy: if has_truth {
                "A longer export would settle it, or else a looser goal."
            } else {
                "More labels would narrow the bounds."
            },
        };
        sweep.recommendation = Some(advice::recommendation(&search, around));
        Ok(Found { sweep, estimates: Some(estimates), search })
    }

    /// Also returns how the chosen key and lookback stand against each goal on copies.
    fn choose_key<'g>(
        &self,
        recording: &Recording,
        split: &Split,
        (aims, wishes): (&'g Aims, Wishes<'_>),
        pipeline: &mut Pipeline,
    ) -> Result<(Vec<KeyCost>, Vec<Verdict<'g>>)> {
        let (period, delivered) = (recording.period()?, &recording.delivered);
        let all = self.axes(delivered.has_arrivals, period.end.since(period.start))?;
        let axes = rules::key_axes(&all, aims.goals(), pipeline);
        pipeline.lookback = axes.lookbacks[0];
        let (mut trials, mut verdicts) = (Vec::new(), Vec::new());
        let shows_copies = delivered.has_arrivals && delivered.notes.has_ids;
        for key in wishes.keys().into_iter().filter(|_| shows_copies) {
            let mut keyed = pipeline.clone();
            keyed.rules.dedup_key = Some(key);
            let Replayed { tally, copies, seconds } = Replayed::of(recording, &keyed, &axes, split);
            for ((&lookback, parts), cell) in axes.lookbacks.iter().zip(copies).zip(&tally.cells) {
                let goals = aims.goals().iter().filter(|goal| goal.is_of_copies());
                let verdict = |goal| {
                    let mut verdict = Verdict::of_copies(goal, parts, seconds, true);
                    verdict.is_too_fine |=
                        lookback > longest_tested(period.end.since(period.start));
                    verdict
                };
                let own: Vec<_> = goals.map(verdict).collect();
                trials.push(KeyTrial {
                    key,
                    lookback,
                    leaked: parts[0].leaked + parts[1].leaked,
                    lost: parts[0].lost + parts[1].lost,
                    telemetry: cell.kept + cell.duplicates,
                    standing: verdict::standing(&own),
                });
                verdicts.push(own);
            }
        }
        let costs = keys::choose(&trials, pipeline);
        let chosen = (pipeline.rules.dedup_key.unwrap_or_default(), pipeline.lookback);
        let place = trials.iter().position(|trial| (trial.key, trial.lookback) == chosen);
        Ok((costs, place.map(|place| verdicts.swap_remove(place)).unwrap_or_default()))
    }
}

impl Bench<'_> {
    /// Returns the seconds of a device's time that lie in each part of the file.
    fn seconds(&self, device: usize) -> [f64; 2] {
        let first = self.evidence.runs.devices[device].runs.first();
        self.split.divide(device, first.map_or(FleetTime::MAX, |run| run.start), FleetTime::MAX)
    }

    /// Devices are of one kind if their ids are the same up to the first digit.
    fn survey(&self, pipeline: &Pipeline) -> Survey {
        let (recording, mut survey) = (self.recording, Survey::default());
        let stem = |id: &str| id.find(|c: char| c.is_ascii_digit()).unwrap_or(0);
        let prefixes: Vec<_> = recording.devices.iter().map(|it| &it.id[..stem(&it.id)]).collect();
        let are_alike = prefixes.iter().all(|prefix| *prefix == prefixes[0]);
        let stride = recording.devices.len().div_ceil(SURVEYED_DEVICES);
        for (device, prefix) in recording.devices.iter().zip(prefixes).step_by(stride) {
            let stored = recording.load(device);
            let rows: Vec<_> = stored.rows().collect();
            survey.add(
                if are_alike { "" } else { prefix },
                &rows,
                pipeline,
                recording.delivered.now,
            );
        }
        survey
    }

    /// Only what happened in the first part of the file counts in these.
    fn outlines(&self, pipeline: &Pipeline) -> Outlines {
        let (recording, runs) = (self.recording, &self.evidence.runs);
        let numbers: HashMap<_, _> = runs.statuses.iter().map(String::as_str).zip(0..).collect();
        let accounts = Accounts::new(self.evidence, &[], &[]);
        let outline = |&(account, index): &(u64, usize)| {
            let (device, now) = (&recording.devices[index], recording.delivered.now);
            let counts = &|time| time <= runs.judged.end && self.split.part(index, time) == 0;
            let frame =
                Frame { id: &device.id, group: "", now, counts, seconds: self.seconds(index)[0] };
            let Some(truth) = &self.evidence.truth else {
                let own =
                    runs.devices[index].runs.iter().map(|run| (run.start, run.status, run.start));
                let episodes = accounts.episodes(account, index);
                return Some(Outline::new(&frame, &own.collect::<Vec<_>>(), &episodes));
            };
            let (life, stored) = (truth.lives[index].as_ref()?, recording.load(device));
            let (rows, life) =
                known_life(recording, runs, stored.rows().collect(), (life, &numbers));
            Some(Outline::of_rows(&frame, (&rows, &life), pipeline, &runs.statuses))
        };
        let all_runs = runs.all().count().max(1);
        let searched = (0..recording.devices.len()).filter(|at| self.seconds(*at)[0] > 0.0);
        let searched = searched.step_by(all_runs.div_ceil(ENOUGH_RUNS));
        let count = if self.evidence.truth.is_some() { 1 } else { ACCOUNTS };
        let accounts = 0..count.min((ENOUGH_RUNS / all_runs).max(1) as u64);
        let wanted: Vec<_> =
            accounts.flat_map(|it| searched.clone().map(move |at| (it, at))).collect();
        Outlines {
            statuses: runs.statuses.clone(),
            devices: wanted.par_iter().filter_map(outline).collect(),
            whole_s: (0..recording.devices.len()).flat_map(|at| self.seconds(at)).sum(),
        }
    }

    /// Returns the findings of each column in the second part. A goal must hold in the whole file
    /// and in the first part too.
    fn confirm(
        &self,
        pipeline: &Pipeline,
        axes: &Axes,
        aims: &[Aim<'_>],
        of_copies: &[Verdict<'_>],
    ) -> Vec<Confirmed> {
        let (recording, runs) = (self.recording, &self.evidence.runs);
        let scoring = Scoring { recording, pipeline, runs, axes, aims, focus: 0 };
        let estimated = Estimated::new(&scoring, self.evidence);
        let finding = |column: usize, at: usize| {
            let (aim, figures) = (aims[at], estimated.by_dwell[column].figures.by_goal[at]);
            let verdict = of_copies.iter().copied().find(|verdict| verdict.goal == aim.0);
            let of_changes = || Verdict::new(aim, figures, estimated.is_assumed(aim, column), true);
            let verdict = verdict.unwrap_or_else(of_changes);
            let held_back = verdict.finding_in(1).unwrap_or_else(|| verdict.finding());
            Finding { standing: verdict.standing(), ..held_back }
        };
        let column = |column| (0..aims.len()).map(|at| finding(column, at)).collect();
        (0..axes.dwells.len()).map(column).collect()
    }
}
