//! What the devices of one group did during their shifts: their episodes and their flaps.

use std::collections::BTreeMap;
use std::ops::Range;

use dwellbench_proto::{FleetTime, Span};

use super::groups::Group;
use super::lengths::{LogNormal, Sample};
use super::quantiles::Histogram;
use super::shifts::Week;
use super::split::{Judged, LONG, LONGEST_GAP};
use crate::analysis::profile::Run;

/// A status is the one between shifts if it fills this share of that time.
const REST_SHARE: f64 = 0.7;
/// Devices are silent between shifts if they send less than this share of their periodic readings.
const SILENT_SHARE: f64 = 0.3;

#[derive(Debug)]
pub struct Life {
    pub states: Vec<State>,
    /// By the true state and the one that is shown.
    pub flaps: BTreeMap<(usize, usize), Flaps>,
    /// By device, then by state.
    pub devices: Vec<Vec<Exposure>>,
    pub week: Option<Week>,
    /// The state between shifts.
    pub rest: Option<usize>,
    pub is_silent: bool,
    /// How often each state began a shift.
    pub resumed: Vec<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    /// Of the episodes whose start was seen.
    pub lengths: Histogram,
    /// How often each state followed.
    pub next: Vec<f64>,
    long: Sample,
    /// How many more long episodes were seen to end than to begin.
    long_surplus: i64,
}

/// What happened in one state, and in how much time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Exposure {
    pub seconds: f64,
    /// Bursts of flaps, and the time in which one could have begun.
    pub bursts: f64,
    pub calm_s: f64,
    /// Long episodes that ended, and the time by which episodes outlasted [`LONG`].
    pub long_ends: f64,
    pub excess_s: f64,
}

#[derive(Debug, Default)]
pub struct Flaps {
    pub lengths: Histogram,
    /// Before each flap that is not the first of its burst.
    pub gaps: Histogram,
}

impl Life {
    /// Only the periods that are `seen` count. They are in order.
    pub fn new(group: &Group<'_>, devices: &[Vec<Judged>], seen: &[Range<FleetTime>]) -> Self {
        let count = group.statuses.len();
        let mut life = Self {
            states: vec![State { next: vec![0.0; count], ..State::default() }; count],
            flaps: BTreeMap::new(),
            devices: Vec::new(),
            week: Week::of(group, seen),
            rest: None,
            is_silent: false,
            resumed: vec![0.0; count],
        };
        let (mut rested_s, mut rest_readings) = (vec![0.0; count], 0.0);
        for runs in devices {
            let (mut working, mut rested_in) = (Vec::new(), None);
            for judged @ Judged { run, truth } in runs {
                let rests = life.week.as_ref().is_some_and(|week| week.is_rest(run));
                for part in within(run, seen) {
                    if rests {
                        let seconds = part.length.as_secs_f64();
                        rested_s[*truth] += seconds;
                        rest_readings +=
                            f64::from(run.readings) * seconds / run.length.as_secs_f64().max(1.0);
                    } else {
                        life.resumed[*truth] +=
                            f64::from(rested_in.is_some_and(|rest| rest != *truth));
                        working.push(Judged { run: part, ..*judged });
                    }
                }
                rested_in = rests.then_some(*truth);
            }
            let mut own = vec![Exposure::default(); count];
            for unbroken in working.chunk_by(|a, b| a.run.start + a.run.length == b.run.start) {
                life.add(unbroken, &mut own);
            }
            life.devices.push(own);
        }
        // A state's only long episode may be the one that was under way when the file began.
        for state in &mut life.states {
            (0..state.long_surplus).for_each(|_| state.lengths.add(LONG, true));
        }
        let all_s: f64 = rested_s.iter().sum();
        life.rest = rested_s.iter().position(|seconds| *seconds > REST_SHARE * all_s);
        let due = group.cadence.interval.map(|interval| all_s / interval.as_secs_f64());
        life.is_silent = due.is_some_and(|due| rest_readings < SILENT_SHARE * due);
        life
    }

    /// The first of these episodes began earlier, and the last goes on.
    fn add(&mut self, runs: &[Judged], own: &mut [Exposure]) {
        let episodes: Vec<_> = runs.chunk_by(|a, b| a.truth == b.truth).collect();
        for (at, episode) in episodes.iter().enumerate() {
            let (truth, next) = (episode[0].truth, episodes.get(at + 1));
            let length = Span::from_micros(episode.iter().map(|own| own.run.length.micros()).sum());
            let (state, own, seconds) =
                (&mut self.states[truth], &mut own[truth], length.as_secs_f64());
            own.seconds += seconds;
            if at > 0 {
                state.lengths.add(length, next.is_some());
            }
            if let Some(next) = next {
                state.next[next[0].truth] += 1.0;
            }
            if length >= LONG {
                own.excess_s += seconds - LONG.as_secs_f64();
                state.long_surplus += i64::from(next.is_some()) - i64::from(at > 0);
                own.long_ends += f64::from(next.is_some());
                if next.is_some() {
                    state.long.add(seconds);
                } else {
                    state.long.add_at_least(seconds);
                }
            }
            own.calm_s += seconds;
            let mut last = None;
            for Judged { run, .. } in episode.iter().filter(|own| own.run.status != truth) {
                let flaps = self.flaps.entry((truth, run.status)).or_default();
                flaps.lengths.add(run.length, true);
                own.calm_s -= run.length.as_secs_f64();
                let before = last.replace((run.status, run.start + run.length));
                let gap = before
                    .filter(|(status, _)| *status == run.status)
                    .map(|(_, end)| run.start.since(end));
                if let Some(gap) = gap.filter(|gap| *gap < LONGEST_GAP) {
                    flaps.gaps.add(gap, true);
                    own.calm_s -= gap.as_secs_f64();
                } else {
                    own.bursts += 1.0;
                }
            }
        }
    }

    /// The sum of a figure over the devices, in one state.
    pub fn total(&self, state: usize, figure: impl Fn(&Exposure) -> f64) -> f64 {
        self.devices.iter().map(|own| figure(&own[state])).sum()
    }

    pub fn flap_count(&self) -> f64 {
        self.flaps.values().map(|flaps| flaps.lengths.count()).sum()
    }

    /// The lengths of a state's long episodes. They end as often as those of the file did.
    pub fn long(&self, state: usize) -> LogNormal {
        let ends = self.total(state, |own| own.long_ends).max(1.0);
        let fitted = self.states[state].long.fit().unwrap_or(LogNormal::fixed(1.0));
        fitted.exceeding(LONG.as_secs_f64(), self.total(state, |own| own.excess_s) / ends)
    }

    /// The states that were ever true during a shift, the one with the most time first.
    pub fn by_time(&self) -> Vec<usize> {
        let seconds = |state| (self.total(state, |own| own.seconds), state);
        let mut states: Vec<_> = (0..self.states.len()).map(seconds).collect();
        states.sort_by(|a, b| b.0.total_cmp(&a.0));
        states.into_iter().filter(|(seconds, _)| *seconds > 0.0).map(|(_, state)| state).collect()
    }
}

/// The parts of a run that lie in these periods.
fn within(run: &Run, periods: &[Range<FleetTime>]) -> impl Iterator<Item = Run> {
    let (run, end) = (*run, run.start + run.length);
    let later = &periods[periods.partition_point(|period| period.end < run.start)..];
    later.iter().take_while(move |period| period.start <= end).map(move |period| {
        let start = run.start.max(period.start);
        Run { start, length: end.min(period.end).since(start), ..run }
    })
}
