//! Reads the modes of some lengths as the least and the greatest share of real runs at each length.
//!
//! A mode of very short runs that lies far below the long ones is taken for flaps, and the modes of
//! long runs are taken for real. Every mode in between may be either: a jam of 50 s and a sensor
//! that sticks for 50 s look the same in a file.

use dwellbench_proto::Span;

use super::mixture::{Mode, SHORTEST_S, log_length};
use super::runs::BRIEF;

/// A mode with a longer median is real.
const LONG: Span = Span::from_mins(5);
/// Without a mode of flaps to compare it with, no shorter run is taken for real.
const LEAST_REAL: Span = Span::from_mins(1);
/// The real runs are so many times as long as brief flaps, and as longer ones.
const APART: f64 = 10.0;
const FAR_APART: f64 = 40.0;
/// Modes whose medians are within this factor of each other may be of one kind.
const ALIKE: f64 = 4.0;
/// A mode that is not brief must lie within this factor of the main mode of flaps to join it.
const CLOSE: f64 = 2.5;
/// A wider mode may be flaps and short episodes together. Only its brief runs are taken for flaps,
/// and only if its median is at most this.
const WIDE: f64 = 0.8;
const LONGEST_WIDE_S: f64 = 30.0;
/// The tails of a fitted mode are a guess, so they may hold so many times the fitted runs.
const TAIL_DOUBT: f64 = 2.0;
/// The shares are tabulated in so many steps for each factor of e, up to about 10 days.
const STEPS_PER_E_FOLD: f64 = 20.0;
const STEPS: u16 = 300;

/// Each step of length has the least and the greatest share of real runs. Both rise.
#[derive(Clone, Debug)]
pub struct ShareTable(Vec<[f64; 2]>);

impl ShareTable {
    /// The `modes` are in order. Without any, only long runs are taken for real.
    pub fn of(modes: &[Mode]) -> Self {
        let (not_real, real) = modes.split_at(first_real(modes));
        let weight: f64 = real.iter().map(|mode| mode.weight).sum();
        let real_s = real.iter().map(|mode| mode.centre * mode.weight / weight).sum::<f64>().exp();
        let (flaps, between) = not_real.split_at(count_flaps(not_real, real_s));
        let is_wide = |mode: &&Mode| {
            mode.width > WIDE && mode.median_s() <= LONGEST_WIDE_S.min(real_s / (2.0 * APART))
        };
        let brief: Vec<_> = flaps.iter().chain(between.iter().filter(is_wide)).copied().collect();
        let part = |some: &[Mode], at: f64| {
            let density = |modes: &[Mode]| modes.iter().map(|mode| mode.density(at)).sum::<f64>();
            if some.is_empty() { 0.0 } else { density(some) / density(modes) }
        };
        let floor = if brief.is_empty() { log_length(LEAST_REAL) } else { f64::MIN };
        let least_real = match (modes, real) {
            ([], _) => log_length(LONG),
            (_, []) => f64::MAX,
            _ => not_real.iter().map(|mode| mode.centre).fold(floor, f64::max),
        };
        let (mut low, mut high) = (0.0_f64, 0.0_f64);
        let shares = (0..STEPS).map(log_length_at).map(|at| {
            if at >= least_real {
                low = low.max(1.0 - TAIL_DOUBT * part(not_real, at));
            }
            let suspect = if at < log_length(BRIEF) { &brief } else { flaps };
            // Far below the flaps, only the tail of some other mode would speak.
            let flap_share =
                part(suspect, heaviest(suspect).map_or(at, |main| at.max(main.centre)));
            high = high.max(TAIL_DOUBT * (1.0 - flap_share)).clamp(low, 1.0);
            [low, high]
        });
        Self(shares.collect())
    }

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is small")]
    pub fn at(&self, length: Span) -> [f64; 2] {
        let step = (log_length(length) - SHORTEST_S.ln()) * STEPS_PER_E_FOLD;
        self.0[(step as usize).min(self.0.len() - 1)]
    }

    /// Most shorter runs are taken for flaps. It is zero if none is.
    pub fn flap_below(&self) -> Span {
        self.first(|[_, high]| high >= 0.5).unwrap_or_default()
    }

    /// Most longer runs are taken for real, if any are.
    pub fn real_above(&self) -> Option<Span> {
        self.first(|[low, _]| low > 0.5)
    }

    /// Returns the first length whose shares pass the test, rounded as a person would say it.
    fn first(&self, test: fn([f64; 2]) -> bool) -> Option<Span> {
        let step = (0..STEPS).find(|step| test(self.0[usize::from(*step)]))?;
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

fn log_length_at(step: u16) -> f64 {
    SHORTEST_S.ln() + f64::from(step) / STEPS_PER_E_FOLD
}

fn heaviest(modes: &[Mode]) -> Option<&Mode> {
    modes.iter().max_by(|a, b| a.weight.total_cmp(&b.weight))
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
        median >= 2.0 * LEAST_REAL.as_secs_f64() && median * ALIKE >= modes[first].median_s()
    });
    first - usize::from(joins)
}

/// Returns how many of the `short` modes are taken for flaps, if real runs typically last `real_s`.
fn count_flaps(short: &[Mode], real_s: f64) -> usize {
    let is_flaps = |(index, mode): &(usize, &Mode)| {
        let earlier = &short[..*index];
        // A mode that stands clear of the one before has another cause, which may be real.
        let adjoins = earlier.last().is_none_or(|before| {
            mode.median_s() <= ALIKE * before.median_s() || before.median_s() < 2.0 * SHORTEST_S
        });
        if mode.top_s() <= BRIEF.as_secs_f64() {
            return adjoins && real_s >= APART * mode.top_s();
        }
        let is_close =
            heaviest(earlier).is_none_or(|main| mode.median_s() <= CLOSE * main.median_s());
        adjoins && is_close && mode.width <= WIDE && real_s >= FAR_APART * mode.top_s()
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
        let table = ShareTable::of(&modes);
        (table.flap_below().as_secs_f64(), table.real_above().map(Span::as_secs_f64))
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
    fn a_wide_mode_may_hide_short_episodes() {
        let modes = [(0.85, 12.0_f64, 1.3), (0.15, 2400.0, 0.8)];
        let modes =
            modes.map(|(weight, median, width)| Mode { weight, centre: median.ln(), width });
        assert!(ShareTable::of(&modes).flap_below() <= Span::from_secs(21));
    }

    #[test]
    fn short_stops_are_not_taken_for_flaps_and_blips_alone_not_for_real() {
        assert!(lines(&[(0.5, 70.0), (0.5, 900.0)]).0 == 0.0);
        assert_eq!(lines(&[(1.0, 4.0)]), (0.0, None));
    }
}
