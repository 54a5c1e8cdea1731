//! The real states of each group, and the flaps of the fleet.
//!
//! No file says whether a short run was a flap. Given a line, every excursion shorter than it is
//! one. Otherwise a first split at a minute gives the rates and lengths of both kinds; each
//! excursion then goes to one of them by its odds, and so on for some rounds (stochastic EM). So
//! long flaps and short real episodes may overlap, which is what makes a dwell hard to choose.

use dwellbench_proto::{Span, id_hash};

use super::groups::Group;
use super::lengths::{LogNormal, Sample};
use super::split::{Judge, Shape, Split, Stretch};
use crate::analysis::profile::Device;

const FIRST_LINE_S: f64 = 60.0;
const ROUNDS: u64 = 24;
/// A lone reading of a polled device, or a run of one that reports on change, is a single
/// misreport up to this length.
const LONE_READING_S: f64 = 120.0;
const FLIP_S: f64 = 10.0;
/// A group that reports on change and spends more of its time than this in runs under two minutes
/// has no steady state to flap from: such is a traffic detector's real life.
const RESTLESS_SHARE: f64 = 0.25;
/// A stretch between two other states is a flap if its state usually lasts so many times as long.
const PASSAGE_FACTOR: f64 = 12.0;

#[derive(Debug, Default)]
pub struct Lives {
    /// By group, then by state.
    pub states: Vec<Vec<State>>,
    /// Of each device that has more than one state to report.
    pub flappers: Vec<Flapper>,
    /// The lengths of flaps, by [`Shape`]. Only reports on change show those of single ones.
    pub flap_lasts: [Option<LogNormal>; 3],
    /// The sharp line that would give as many flaps.
    pub line_s: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    /// None if no episode was seen from start to end.
    pub lasts: Option<LogNormal>,
    /// How often each state followed.
    pub next: Vec<f64>,
    pub seconds: f64,
    sample: Sample,
}

#[derive(Debug, Default)]
pub struct Flapper {
    /// By [`Shape`].
    pub flaps: [f64; 3],
    /// In which a flap could have begun.
    pub calm_s: f64,
}

/// Judges the stretches of one device.
struct Odds<'a> {
    /// Of the round before, with the group's states and the flaps per second.
    earlier: Option<(&'a Lives, &'a [State], [f64; 3])>,
    line_s: f64,
    /// None if the device reports on change.
    poll_s: Option<f64>,
    salt: u64,
}

impl Lives {
    pub fn new(groups: &[Group<'_>], line: Option<Span>) -> Self {
        let runs = |group: &Group<'_>| group.devices.iter().map(|own| runs(group, own)).collect();
        let runs: Vec<Vec<_>> = groups.iter().map(runs).collect();
        let line_of = |(group, runs): (&Group<'_>, &Vec<_>)| match line {
            Some(line) => line.as_secs_f64(),
            None if group.cadence.on_change && is_restless(runs) => 0.0,
            None => f64::INFINITY,
        };
        let dividers: Vec<_> = groups.iter().zip(&runs).map(line_of).collect();
        let mut lives = Self::split(groups, &runs, &dividers, None, 0);
        for round in 1..=ROUNDS {
            if lives.flaps() > 0.0 && (line.is_none() || round == 1) {
                lives = Self::split(groups, &runs, &dividers, Some(&lives), round);
            }
        }
        lives
    }

    pub fn flaps(&self) -> f64 {
        self.flappers.iter().flat_map(|device| device.flaps).sum()
    }

    /// Flaps per second of the mean device, by [`Shape`].
    pub fn rates(&self) -> [f64; 3] {
        let devices = self.flappers.len().max(1) as f64;
        let rate =
            |shape: usize| self.flappers.iter().map(move |own| own.flaps[shape] / own.calm_s);
        [0, 1, 2].map(|shape| rate(shape).sum::<f64>() / devices)
    }

    fn split(
        groups: &[Group<'_>],
        runs: &[Vec<Vec<Stretch>>],
        dividers: &[f64],
        earlier: Option<&Self>,
        round: u64,
    ) -> Self {
        let (mut lives, mut flap_lengths) = (Self::default(), <[Sample; 3]>::default());
        let (mut lengths, mut short_flaps) = (Vec::new(), 0_usize);
        let rates = earlier.map(Self::rates).unwrap_or_default();
        for (at, group) in groups.iter().enumerate() {
            let count = group.statuses.len();
            let mut states = vec![State { next: vec![0.0; count], ..State::default() }; count];
            let poll_s =
                group.cadence.interval.filter(|_| !group.cadence.on_change).map(Span::as_secs_f64);
            for (device, runs) in group.devices.iter().zip(&runs[at]) {
                let odds = Odds {
                    earlier: earlier.map(|lives| (lives, &lives.states[at][..], rates)),
                    line_s: dividers[at],
                    poll_s,
                    salt: id_hash(device.id.as_bytes()).wrapping_add(round << 40),
                };
                let split = Split::new(runs, &odds);
                add_episodes(&mut states, &split.episodes);
                let flapper = add_flaps(&mut flap_lengths, &split, poll_s);
                lives.flappers.extend((count > 1 && !runs.is_empty()).then_some(flapper));
                let short = split.flaps.iter().filter(|(shape, _)| *shape != Shape::Sustained);
                short_flaps += short.clone().count();
                lengths.extend(short.map(|(_, seconds)| *seconds));
                lengths.extend(split.episodes.iter().map(|episode| episode.seconds));
            }
            for state in &mut states {
                state.lasts = state.sample.fit();
            }
            lives.states.push(states);
        }
        lives.flap_lasts = flap_lengths.map(|sample| sample.fit());
        let nth = |nth| *lengths.select_nth_unstable_by(nth, f64::total_cmp).1;
        lives.line_s = short_flaps.checked_sub(1).map(nth);
        lives
    }
}

fn runs(group: &Group<'_>, device: &Device) -> Vec<Stretch> {
    let states = group.states_of(device);
    let runs = device.readings.runs.iter().enumerate().filter_map(|(place, run)| {
        let (seconds, readings) = (run.length.as_secs_f64(), run.readings);
        Some(Stretch { state: states[run.status]?, seconds, readings, place })
    });
    runs.collect()
}

fn is_restless(devices: &[Vec<Stretch>]) -> bool {
    let lengths = || devices.iter().flatten().map(|run| run.seconds);
    let short: f64 = lengths().filter(|seconds| *seconds < LONE_READING_S).sum();
    short > RESTLESS_SHARE * lengths().sum::<f64>()
}

/// The first episode began before the file did, so its length says nothing.
fn add_episodes(states: &mut [State], episodes: &[Stretch]) {
    for (at, episode) in episodes.iter().enumerate() {
        let (state, next) = (&mut states[episode.state], episodes.get(at + 1));
        state.seconds += episode.seconds;
        if let Some(next) = next {
            state.next[next.state] += 1.0;
        }
        match (at, next) {
            (0, _) => {}
            (_, Some(_)) => state.sample.add(episode.seconds),
            (_, None) => state.sample.add_at_least(episode.seconds),
        }
    }
}

fn add_flaps(lengths: &mut [Sample; 3], split: &Split, poll_s: Option<f64>) -> Flapper {
    let seconds: f64 = split.episodes.iter().map(|episode| episode.seconds).sum();
    let mut flapper = Flapper { calm_s: seconds, ..Flapper::default() };
    for &(shape, seconds) in &split.flaps {
        flapper.flaps[shape as usize] += 1.0;
        if shape != Shape::Single || poll_s.is_none() {
            flapper.calm_s -= seconds;
            lengths[shape as usize].add(unpolled(seconds, poll_s));
        }
    }
    for seconds in split.flips.iter().filter(|_| poll_s.is_none()) {
        lengths[Shape::Single as usize].add(*seconds);
    }
    flapper.calm_s = flapper.calm_s.max(seconds / 10.0).max(1.0);
    flapper
}

/// A flap begins at a reading, and shows until the next one after its end.
fn unpolled(seconds: f64, poll_s: Option<f64>) -> f64 {
    (seconds - poll_s.unwrap_or(0.0) / 2.0).max(seconds / 2.0)
}

impl Odds<'_> {
    /// By its length alone.
    fn shape(&self, stretch: &Stretch) -> Shape {
        let is_single = match self.poll_s {
            Some(_) => stretch.readings == 1 && stretch.seconds < LONE_READING_S,
            None => stretch.seconds < FLIP_S,
        };
        if is_single { Shape::Single } else { Shape::Burst }
    }

    /// From 0 to 1, and the same whenever a round looks at this stretch.
    fn luck(&self, stretch: &Stretch) -> f64 {
        id_hash(&self.salt.wrapping_add(stretch.place as u64).to_le_bytes()) as f64
            / u64::MAX as f64
    }
}

impl Judge for Odds<'_> {
    fn is_flip(&self, run: &Stretch) -> bool {
        // A lost row leaves two readings alike.
        let longest_s = self.poll_s.map_or(FLIP_S, |poll_s| LONE_READING_S.min(3.5 * poll_s));
        run.readings <= 2 && run.seconds < longest_s.min(self.line_s)
    }

    fn excursion(&self, host: usize, stretch: &Stretch) -> Option<Shape> {
        let (shape, seconds) = (self.shape(stretch), stretch.seconds);
        if self.line_s.is_finite() {
            return (seconds < self.line_s).then_some(shape);
        }
        if shape == Shape::Single && self.poll_s.is_some() {
            return Some(shape);
        }
        let Some((lives, states, rates)) = self.earlier else {
            return (seconds < FIRST_LINE_S).then_some(shape);
        };
        // How often each would happen in a second of the host state, at this length.
        let flap = |shape: Shape| {
            let lasts = lives.flap_lasts[shape as usize];
            let likelihood =
                lasts.map_or(0.0, |lasts| lasts.likelihood(unpolled(seconds, self.poll_s)));
            rates[shape as usize] / (states.len() - 1) as f64 * likelihood
        };
        let single = if self.poll_s.is_none() { flap(Shape::Single) } else { 0.0 };
        let (from, own) = (&states[host], &states[stretch.state]);
        let returning = own.next[host] / own.next.iter().sum::<f64>().max(1.0);
        let real = from.next[stretch.state] / from.seconds.max(1.0)
            * returning
            * own.lasts.map_or(0.0, |lasts| lasts.likelihood(seconds));
        let flaps = single + flap(Shape::Burst);
        let drawn = self.luck(stretch) * (flaps + real);
        (drawn < flaps).then_some(if drawn < single { Shape::Single } else { Shape::Burst })
    }

    fn passage(&self, stretch: &Stretch) -> Option<Shape> {
        let usual_s = self.earlier?.1[stretch.state].lasts?.median_s();
        let longest_s = (usual_s / PASSAGE_FACTOR).min(self.line_s).min(FIRST_LINE_S);
        (stretch.seconds < longest_s).then(|| self.shape(stretch))
    }
}
