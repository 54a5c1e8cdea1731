//! What is plausible for the runs of one status when there is no evidence.
//!
//! A mode of very short runs that lies far below the long ones is taken for flaps, and the modes of
//! long runs are taken for real. Every mode in between may be either: a jam of 50 s and a sensor
//! that sticks for 50 s look the same in a file.

use dwellbench_proto::Span;

use super::mixture::{self, Mode, SHORTEST_S, log_length};
use super::runs::Run;

/// Fewer runs show no modes.
const LEAST_RUNS: usize = 20;
/// A mode with a longer median is real.
const LONG: Span = Span::from_mins(5);
/// Without a mode of flaps to compare it with, no shorter run is taken for real.
const LEAST_REAL: Span = Span::from_mins(1);
/// A mode of flaps ends below this length, unless it lies very far below the real runs.
const BRIEF: Span = Span::from_secs(25);
/// The real runs are so many times as long as brief flaps, and as longer ones.
const APART: f64 = 10.0;
const FAR_APART: f64 = 40.0;
/// Modes whose medians are within this factor of each other are of one kind.
const ALIKE: f64 = 4.0;
/// The tails of a fitted mode are a guess, so they may hold so many times the fitted runs.
const TAIL_DOUBT: f64 = 2.0;
/// The shares are tabulated in so many steps for each factor of e, up to about 10 days.
const STEPS_PER_E_FOLD: f64 = 20.0;
const STEPS: u16 = 300;

/// The user's own assumption, which replaces that from the modes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lines {
    pub flap_below: Option<Span>,
    pub real_above: Option<Span>,
}

#[derive(Clone, Debug)]
pub struct Plausible {
    lines: Lines,
    /// Each step of length has the least and the greatest share of real runs. Both rise.
    shares: Vec<[f64; 2]>,
}

impl Plausible {
    pub fn of(runs: &[&Run], lines: Lines) -> Self {
        let whole = runs.iter().filter(|run| !is_brief_piece(run));
        let lengths: Vec<_> = whole.map(|run| run.length()).collect();
        let modes = if lengths.len() < LEAST_RUNS { Vec::new() } else { mixture::modes(&lengths) };
        Self { lines, shares: tabulate(&modes) }
    }

    /// Returns the least and the greatest chance that this run is real.
    pub fn chance(&self, run: &Run) -> [f64; 2] {
        let (length, Lines { flap_below, real_above }) = (run.length(), self.lines);
        if flap_below.is_some_and(|line| length < line) {
            return [0.0; 2];
        }
        if real_above.is_some_and(|line| length >= line) {
            return [1.0; 2];
        }
        let [low, high] = match run.is_piece {
            true if is_brief_piece(run) => [0.0, 1.0],
            true => [1.0; 2],
            false => self.shares[step_of(length)],
        };
        [
            if real_above.is_some() { 0.0 } else { low },
            if flap_below.is_some() { 1.0 } else { high },
        ]
    }

    /// Says what is assumed, as the rest of a sentence that starts with "FAULT runs".
    pub fn claim(&self) -> String {
        let mostly = |given: Option<Span>| if given.is_some() { "" } else { "mostly " };
        let (below, lines) = (self.flap_below(), self.lines);
        let flaps = (below > Span::ZERO)
            .then(|| format!("under {below} are {}flaps", mostly(lines.flap_below)));
        let real = self
            .real_above()
            .map(|above| format!("of {above} or more are {}real", mostly(lines.real_above)));
        match (flaps, real) {
            (Some(flaps), Some(real)) => format!("{flaps} and those {real}"),
            (Some(claim), None) | (None, Some(claim)) => claim,
            (None, None) => "are no less often real when they are longer".to_owned(),
        }
    }

    /// Most shorter runs are taken for flaps. It is zero if none is.
    fn flap_below(&self) -> Span {
        let found = || self.first(|[_, high]| high >= 0.5).unwrap_or_default();
        self.lines.flap_below.unwrap_or_else(|| found().min(self.real_line()))
    }

    /// Most longer runs are taken for real, if any are.
    fn real_above(&self) -> Option<Span> {
        let found = || Some(self.first(|[low, _]| low > 0.5)?.max(self.flap_below()));
        self.lines.real_above.or_else(found)
    }

    fn real_line(&self) -> Span {
        self.lines.real_above.unwrap_or(Span::UNLIMITED)
    }

    /// Returns the first length whose shares pass the test, rounded as a person would say it.
    fn first(&self, test: fn([f64; 2]) -> bool) -> Option<Span> {
        let step = (0..STEPS).find(|step| test(self.shares[usize::from(*step)]))?;
        let seconds = if step == 0 { 0.0 } else { log_length_at(step).exp() };
        let unit = match seconds {
            ..2.0 => 0.1,
            ..60.0 => 1.0,
            ..300.0 => 10.0,
            _ => 60.0,
        };
        Some(Span::from_secs_f64((seconds / unit).round() * unit))
    }
}

/// Such a run may be the gap between two flaps, or itself a flap within a short episode.
fn is_brief_piece(run: &Run) -> bool {
    run.is_piece && (run.length() < BRIEF || run.is_one_poll)
}

fn log_length_at(step: u16) -> f64 {
    SHORTEST_S.ln() + f64::from(step) / STEPS_PER_E_FOLD
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is small")]
fn step_of(length: Span) -> usize {
    let step = (log_length(length) - SHORTEST_S.ln()) * STEPS_PER_E_FOLD;
    (step as usize).min(usize::from(STEPS) - 1)
}

fn tabulate(modes: &[Mode]) -> Vec<[f64; 2]> {
    let first_real = first_real(modes);
    let flaps = &modes[..count_flaps(&modes[..first_real], &modes[first_real..])];
    let (not_real, real) = modes.split_at(first_real);
    let part = |some: &[Mode], at: f64| {
        let density = |modes: &[Mode]| modes.iter().map(|mode| mode.density(at)).sum::<f64>();
        density(some) / density(modes)
    };
    let least_real = if modes.is_empty() {
        log_length(LONG)
    } else {
        let floor = if flaps.is_empty() { log_length(LEAST_REAL) } else { f64::MIN };
        not_real.iter().map(|mode| mode.centre).fold(floor, f64::max)
    };
    let (mut low, mut high) = (0.0_f64, 0.0_f64);
    let shares = (0..STEPS).map(log_length_at).map(|at| {
        if at >= least_real && (modes.is_empty() || !real.is_empty()) {
            let doubtful = if modes.is_empty() { 0.0 } else { part(not_real, at) };
            low = low.max(1.0 - TAIL_DOUBT * doubtful);
        }
        // Far below the flaps, only the tail of some wide mode would speak.
        let flap_share = flaps.last().map_or(0.0, |longest| part(flaps, at.max(longest.centre)));
        high = high.max(TAIL_DOUBT * (1.0 - flap_share)).clamp(low, 1.0);
        [low, high]
    });
    shares.collect()
}

/// Returns the index of the shortest mode that is taken for real, or the number of modes.
fn first_real(modes: &[Mode]) -> usize {
    let long = modes.partition_point(|mode| mode.median_s() < LONG.as_secs_f64());
    let stands_apart = |last: &usize| {
        modes[*last].median_s() >= (APART * modes[0].top_s()).max(BRIEF.as_secs_f64())
    };
    let last = modes.len().checked_sub(1).filter(stands_apart);
    let Some(first) = (long < modes.len()).then_some(long).or(last) else { return modes.len() };
    let joins = first.checked_sub(1).map(|before| modes[before].median_s()).is_some_and(|median| {
        median >= LEAST_REAL.as_secs_f64() && median * ALIKE >= modes[first].median_s()
    });
    first - usize::from(joins)
}

/// Returns how many of the `short` modes are taken for flaps.
fn count_flaps(short: &[Mode], real: &[Mode]) -> usize {
    let weight: f64 = real.iter().map(|mode| mode.weight).sum();
    let real_s = real.iter().map(|mode| mode.centre * mode.weight / weight).sum::<f64>().exp();
    let is_flaps = |(index, mode): &(usize, &Mode)| {
        let factor = if mode.top_s() <= BRIEF.as_secs_f64() { APART } else { FAR_APART };
        // A second mode that stands clear of the first has another cause, which may be real.
        let adjoins = index.checked_sub(1).map(|before| short[before]).is_none_or(|before| {
            mode.centre - before.centre <= ALIKE.ln() || before.median_s() < 2.0 * SHORTEST_S
        });
        !real.is_empty() && real_s >= factor * mode.top_s() && adjoins
    };
    short.iter().enumerate().take_while(is_flaps).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(modes: &[(f64, f64)]) -> (f64, Option<f64>) {
        let mode =
            |&(weight, median): &(f64, f64)| Mode { weight, centre: median.ln(), width: 0.6 };
        let modes: Vec<_> = modes.iter().map(mode).collect();
        let plausible = Plausible { lines: Lines::default(), shares: tabulate(&modes) };
        (plausible.flap_below().as_secs_f64(), plausible.real_above().map(Span::as_secs_f64))
    }

    #[test]
    fn a_clear_gap_leaves_no_length_in_doubt() {
        let (flap_below, real_above) = lines(&[(0.5, 4.0), (0.5, 900.0)]);
        assert!(flap_below > 45.0 && real_above.unwrap() < 80.0, "{flap_below} {real_above:?}");
    }

    #[test]
    fn a_mode_in_between_may_be_either() {
        let (flap_below, real_above) = lines(&[(0.6, 4.0), (0.2, 50.0), (0.2, 1500.0)]);
        assert!(flap_below < 20.0 && real_above.unwrap() > 200.0, "{flap_below} {real_above:?}");
    }

    #[test]
    fn short_stops_are_not_taken_for_flaps_and_blips_alone_not_for_real() {
        assert!(lines(&[(0.5, 70.0), (0.5, 900.0)]).0 == 0.0);
        assert_eq!(lines(&[(1.0, 4.0)]), (0.0, None));
    }
}
