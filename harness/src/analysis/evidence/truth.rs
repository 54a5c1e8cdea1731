//! Reads every true episode, and places the readings among them.

use std::collections::BTreeMap;
use std::path::Path;

use dwellbench_proto::{FleetTime, Span};
use rayon::prelude::*;

use super::clock::{Clock, TrueEpisode};
use super::runs::Runs;
use super::sheet::{Conventions, DeviceIndex, Sheet};
use crate::error::Result;
use crate::output::{self, format};

/// Fewer true changes cannot show whether the truth belongs to the export.
const LEAST_CHANGES: usize = 10;
/// Runs of this length show that something still happened after the truth's last line.
const LONG: Span = Span::from_mins(5);

#[derive(Debug)]
pub struct KnownTruth {
    /// These are in the order of the recording's devices. A device that the truth lacks has none.
    pub lives: Vec<Option<TrueLife>>,
    /// The export has no row of these devices.
    pub silent: Vec<(String, TrueLife)>,
}

#[derive(Debug, Default)]
pub struct TrueLife {
    /// There is at least one, and neighbours differ.
    pub episodes: Vec<TrueEpisode>,
    clock: Clock,
}

impl TrueLife {
    /// Returns when a reading with this status was really taken.
    pub fn true_time(&self, timestamp: FleetTime, status: Option<usize>) -> FleetTime {
        self.placed(self.clock.true_time(timestamp), status, Span::ZERO)
    }

    /// Moves a reading that lies just outside an episode of its status into it, since clocks are not
    /// exact. Its `time` may be off by `slack`, or by as much as the device's corrected clock.
    pub fn placed(&self, time: FleetTime, status: Option<usize>, slack: Span) -> FleetTime {
        let slack = slack.max(self.clock.slack);
        let begun = self.episodes.partition_point(|(start, _)| *start <= time);
        let is_own = |at: usize| self.episodes.get(at).is_some_and(|(_, own)| Some(*own) == status);
        if is_own(begun) && self.episodes[begun].0.since(time) <= slack {
            return self.episodes[begun].0;
        }
        let ended = begun.checked_sub(2).filter(|at| is_own(*at)).map(|at| self.episodes[at + 1].0);
        ended.filter(|end| time.since(*end) < slack).map_or(time, |end| end - Span::from_micros(1))
    }

    /// Returns whether one offset puts most changes within milliseconds of their runs.
    pub fn has_exact_clock(&self) -> bool {
        self.clock.is_exact()
    }

    pub fn status_at(&self, time: FleetTime) -> Option<usize> {
        let begun = self.episodes.partition_point(|(start, _)| *start <= time);
        self.episodes[..begun].last().map(|(_, status)| *status)
    }
}

impl KnownTruth {
    /// Reads the truth, and marks each run as real or as a flap. Statuses that no row has are added
    /// to those of `runs`.
    pub fn apply(
        path: &Path,
        conventions: &Conventions,
        (tolerance, has_arrivals): (Option<Span>, bool),
        runs: &mut Runs,
    ) -> Result<Self> {
        let sheet = Sheet::read(path, conventions, &["device_id", "started_at", "status"], &[])?;
        let known = runs.statuses.len();
        let mut truth = Self::read(&sheet, runs)?;
        if let Some(example) = runs.statuses.get(known) {
            output::warn(format_args!(
                "{}: no row of the export has some of its statuses, such as {example:?}. Those \
                 episodes count as missed, and what was reported during them as false; check \
                 the spelling, unless a rule takes the status from a value.",
                path.display()
            ));
        }
        truth.lives.par_iter_mut().zip(&mut runs.devices).for_each(|(life, device)| {
            let Some(life) = life else { return };
            life.clock = Clock::align(device, &life.episodes, has_arrivals);
            life.clock.slack = tolerance.unwrap_or(life.clock.slack);
            for run in &mut device.runs {
                let really = life.status_at(life.true_time(run.start, Some(run.status)));
                run.is_real = really.map(|status| status == run.status);
            }
        });
        let lives = || truth.lives.iter().flatten();
        let is_judged = |(start, _): &&TrueEpisode| runs.judged.contains(start);
        // Some offset always fits one change of a device, so that one proves nothing.
        let changes = lives().map(|life| life.episodes[1..].iter().filter(is_judged).count());
        let changes: usize = changes.map(|count| count.saturating_sub(1)).sum();
        let votes: usize = lives().map(|life| life.clock.votes.saturating_sub(1)).sum();
        if lives().all(|life| life.episodes[0].0 > runs.judged.end) {
            return Err(sheet.refusal("it has no device of the export within the export's time"));
        } else if changes >= LEAST_CHANGES && votes * 10 < changes * 3 {
            return Err(sheet.refusal(format!(
                "only {} of its changes show in the export; check --timezone, and that both files \
                 name the statuses alike",
                format::percent(votes as f64 / changes as f64)
            )));
        }
        truth.warn_about_devices(path);
        if contradicts_most(runs, truth.last_start()) {
            return Err(sheet.refusal(
                "it contradicts the export most of the time. A truth needs every episode of a \
                 device, the good ones too; give a log of faults alone as --incidents",
            ));
        }
        truth.stop_at_its_end(&sheet, runs)?;
        Ok(truth)
    }

    /// Says how many clocks were corrected, if any was off by a second or more.
    pub fn corrections(&self) -> Option<String> {
        let offsets = self.lives.iter().flatten().map(|life| life.clock.greatest_offset());
        let off: Vec<_> = offsets.filter(|offset| *offset >= Span::from_secs(1)).collect();
        let greatest = format::fleet(*off.iter().max()?);
        let devices = format::counted(off.len() as u64, "device");
        Some(format!("The clocks of {devices} are off by up to {greatest}, which is allowed for."))
    }

    fn read(sheet: &Sheet, runs: &mut Runs) -> Result<Self> {
        let mut numbers: BTreeMap<_, _> = runs.statuses.iter().cloned().zip(0..).collect();
        let (devices, mut added) = (DeviceIndex::new(runs), Vec::new());
        let (mut known, mut silent) = (vec![Vec::new(); runs.devices.len()], BTreeMap::new());
        sheet.each(|line| {
            let (id, start) = (line.filled("device_id")?, line.time("started_at")?);
            let next = numbers.len();
            let status = numbers.entry(line.filled("status")?.to_uppercase());
            let status = *status.or_insert_with_key(|name| {
                added.push(name.clone());
                next
            });
            match devices.find(id) {
                Some(device) => &mut known[device],
                None => silent.entry(id.to_owned()).or_default(),
            }
            .push((start, status));
            Ok(())
        })?;
        runs.statuses.extend(added);
        let life = |mut episodes: Vec<TrueEpisode>| {
            episodes.sort_by_key(|(start, _)| *start);
            episodes.dedup_by_key(|(_, status)| *status);
            // What happened before the export began cannot be held against it.
            let begun = episodes.partition_point(|(start, _)| *start <= runs.judged.start);
            episodes.drain(..begun.saturating_sub(1));
            (!episodes.is_empty()).then(|| TrueLife { episodes, clock: Clock::default() })
        };
        let silent = silent.into_iter().filter_map(|(id, episodes)| Some((id, life(episodes)?)));
        Ok(Self { silent: silent.collect(), lives: known.into_iter().map(life).collect() })
    }

    fn warn_about_devices(&self, path: &Path) {
        let lacking = self.lives.iter().filter(|life| life.is_none()).count() as u64;
        if lacking > 0 {
            let (name, devices) = (path.display(), format::counted(lacking, "device"));
            output::warn(format_args!(
                "{name} lacks {devices} of the export; they are not scored."
            ));
        }
        if let Some((example, _)) = self.silent.first() {
            output::warn(format_args!(
                "The export has no row of {} in {}, such as {example:?}, so all their changes \
                 count as missed. If they were not exported, take them out of that file.",
                format::counted(self.silent.len() as u64, "device"),
                path.display(),
            ));
        }
    }

    fn last_start(&self) -> FleetTime {
        let starts = self.lives.iter().flatten().filter_map(|life| life.episodes.last());
        starts.map(|(start, _)| *start).max().unwrap_or_default()
    }

    /// A truth has no end of its own. If it covers only the first days, all later runs would seem
    /// to be flaps.
    fn stop_at_its_end(&self, sheet: &Sheet, runs: &mut Runs) -> Result<()> {
        let last = self.last_start();
        let long = runs.all().filter(|run| run.length() >= LONG && run.is_real.is_some());
        let (later, earlier): (Vec<_>, Vec<_>) = long.partition(|run| run.start > last);
        let flaps =
            |runs: &[&super::Run]| runs.iter().filter(|run| run.is_real == Some(false)).count();
        let (later_flaps, earlier_flaps) = (flaps(&later), flaps(&earlier));
        if later_flaps < LEAST_CHANGES || later_flaps <= earlier_flaps {
            return Ok(());
        }
        if last <= runs.judged.start {
            return Err(sheet.refusal("it ends before the export begins"));
        }
        output::warn(format_args!(
            "The truth seems to end at {last}, before the export does. Nothing later is scored."
        ));
        runs.judged.end = runs.judged.end.min(last);
        let unjudged = runs.devices.iter_mut().flat_map(|device| &mut device.runs);
        unjudged.filter(|run| run.start > last).for_each(|run| run.is_real = None);
        Ok(())
    }
}

/// Whether the runs that begin up to `until` are flaps for more of their time than they are real.
fn contradicts_most(runs: &Runs, until: FleetTime) -> bool {
    let seconds = |is_real| -> f64 {
        let alike = runs.all().filter(|run| run.start <= until && run.is_real == Some(is_real));
        alike.map(|run| run.length().as_secs_f64()).sum()
    };
    seconds(false) > seconds(true)
}
