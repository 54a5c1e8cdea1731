//! Finds how far a device's clock is off, by laying its runs over its true episodes.
//!
//! An episode began between the last reading of one run and the first of the next. So each true
//! change votes for a range of offsets, and the offset with the most votes wins.

use dwellbench_proto::{FleetTime, Span};

use super::runs::{DeviceRuns, Run};

/// The search reaches so far to each side of a guess.
const REACH_US: i64 = Span::from_mins(15).micros();
/// Changes that were reported at once agree this closely, as files round their times.
const EXACT: Span = Span::from_millis(3);
/// Otherwise a reading may seem to come this much before its episode.
const ROUGH: Span = Span::from_secs(1);
/// A device that is not polled reports a change within this time.
const PROMPT: Span = Span::from_secs(30);
/// A clock may be set, so each stretch of so many changes is checked by itself.
const STRETCH: usize = 12;
/// A stretch gets an offset of its own only if that fits so many more changes.
const LEAST_GAIN: usize = 2;

/// An episode has a true start, and the index of its status.
pub type TrueEpisode = (FleetTime, usize);

#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// From each time on the device's clock, it is so many microseconds ahead.
    offsets: Vec<(FleetTime, i64)>,
    /// Before those offsets, the clock gains this share of the time since the first episode.
    drift: (f64, FleetTime),
    /// The corrected times may still be off by this much.
    pub slack: Span,
    /// So many true changes have a run that begins with them.
    pub votes: usize,
}

#[derive(Clone, Copy, Debug)]
struct Offset {
    ahead_us: i64,
    votes: usize,
    is_exact: bool,
}

impl Clock {
    pub fn align(device: &DeviceRuns, episodes: &[TrueEpisode], has_arrivals: bool) -> Self {
        let steady = Self::with_drift(device, episodes, has_arrivals, 0.0);
        if steady.is_exact() || device.clock_drift == 0.0 {
            return steady;
        }
        let drifting = Self::with_drift(device, episodes, has_arrivals, device.clock_drift);
        if drifting.votes > steady.votes { drifting } else { steady }
    }

    fn with_drift(
        device: &DeviceRuns,
        episodes: &[TrueEpisode],
        has_arrivals: bool,
        drift: f64,
    ) -> Self {
        let drift = (drift, episodes[0].0);
        let drifted =
            |(start, status): &TrueEpisode| (shifted(*start, gain(drift, *start)), *status);
        let changes = &episodes[1..].iter().map(drifted).collect::<Vec<_>>();
        let mut whole = best(device, changes, device.clock_ahead_us);
        // The link may be slow, and not the clock. Without arrivals, the zone may be wrong.
        let zones = (1..=14).flat_map(|hours| [hours, -hours]).filter(|_| !has_arrivals);
        for hours in [0].into_iter().chain(zones) {
            if whole.votes * 4 < changes.len() * 3 {
                let other = best(device, changes, hours * Span::from_hours(1).micros());
                if other.votes >= whole.votes + LEAST_GAIN && other.votes * 2 > changes.len() {
                    whole = other;
                }
            }
        }
        let slack = if whole.is_exact { EXACT } else { ROUGH };
        let offsets = vec![(FleetTime::MIN, whole.ahead_us)];
        let mut clock = Self { offsets, drift, slack, votes: whole.votes };
        for stretch in changes.chunks(STRETCH) {
            let usual = votes_for(&ranges(device, stretch, whole.ahead_us), whole.ahead_us);
            let own = best(device, stretch, whole.ahead_us);
            let is_better = own.votes >= usual + LEAST_GAIN && own.votes * 2 > stretch.len();
            let ahead_us = if is_better { own.ahead_us } else { whole.ahead_us };
            clock.offsets.push((shifted(stretch[0].0, ahead_us) - ROUGH, ahead_us));
        }
        clock.offsets.sort_unstable();
        clock
    }

    pub fn true_time(&self, timestamp: FleetTime) -> FleetTime {
        let begun = &self.offsets[..self.offsets.partition_point(|(from, _)| *from <= timestamp)];
        let time = shifted(timestamp, begun.last().map_or(0, |(_, ahead)| ahead.saturating_neg()));
        shifted(time, gain(self.drift, time).saturating_neg())
    }

    pub fn is_exact(&self) -> bool {
        self.slack <= EXACT
    }

    pub fn greatest_offset(&self) -> Span {
        let offsets = self.offsets.iter().map(|(_, ahead_us)| ahead_us.saturating_abs());
        Span::from_micros(offsets.max().unwrap_or(0))
    }
}

fn shifted(time: FleetTime, micros: i64) -> FleetTime {
    FleetTime(time.0.saturating_add(micros))
}

#[expect(clippy::cast_possible_truncation, reason = "a drift is a tiny share of a time")]
fn gain((drift, since): (f64, FleetTime), time: FleetTime) -> i64 {
    (drift * time.0.saturating_sub(since.0) as f64) as i64
}

/// Returns the offsets, above the first and up to the second, under which a run fits a change.
fn ranges(device: &DeviceRuns, changes: &[TrueEpisode], guess: i64) -> Vec<(i64, i64)> {
    let runs = &device.runs;
    let earliest = |run: &Run| {
        if device.is_polled {
            run.previous_reading
        } else {
            run.previous_reading.max(run.start - PROMPT)
        }
    };
    let (least, most) = (guess.saturating_sub(REACH_US), guess.saturating_add(REACH_US));
    let mut ranges = Vec::new();
    for &(start, status) in changes {
        let after = |time: FleetTime| time.0.saturating_sub(start.0);
        let later = runs[runs.partition_point(|run| after(run.start) < least)..].iter();
        let near = later.take_while(|run| after(run.previous_reading) < most);
        let fitting = near.filter(|run| run.status == status && run.previous_reading < run.start);
        ranges.extend(fitting.map(|run| (after(earliest(run)), after(run.start))));
    }
    ranges
}

fn votes_for(ranges: &[(i64, i64)], offset: i64) -> usize {
    ranges.iter().filter(|(from, to)| *from < offset && offset <= *to).count()
}

fn best(device: &DeviceRuns, changes: &[TrueEpisode], guess: i64) -> Offset {
    let ranges = ranges(device, changes, guess);
    let (mut froms, mut tos): (Vec<_>, Vec<_>) = ranges.iter().copied().unzip();
    froms.sort_unstable();
    tos.sort_unstable();
    let votes = |offset: i64| {
        froms.partition_point(|from| *from < offset) - tos.partition_point(|to| *to < offset)
    };
    let nearness = |offset: i64| std::cmp::Reverse(offset.abs_diff(guess));
    let ends = tos.iter().copied().filter(|to| to.abs_diff(guess) <= REACH_US.unsigned_abs());
    // A polled device reports every change late, so its offset lies inside the ranges.
    let inside = [guess, 0].into_iter().filter(|_| device.is_polled);
    let ranked = |offset: &i64| (votes(*offset), *offset == 0, nearness(*offset));
    let most = ends.clone().chain(inside).max_by_key(ranked).unwrap_or(guess);

    // A device that reports on change has the same lag at every change, and that is its offset.
    let alike = |to: i64| {
        let within = tos.partition_point(|other| *other <= to.saturating_add(EXACT.micros()));
        within - tos.partition_point(|other| *other < to)
    };
    let exact = ends.max_by_key(|to| (alike(*to), nearness(*to)));
    let exact = exact.filter(|to| alike(*to) >= 2 && alike(*to) * 2 > votes(most));
    let ahead_us = exact.unwrap_or(most);
    Offset { ahead_us, votes: votes(ahead_us), is_exact: exact.is_some() }
}
