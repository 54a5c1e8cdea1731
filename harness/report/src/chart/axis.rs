//! Axes: where their ticks fall, and where a value lies between them.

use std::iter::successors;
use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use super::Unit;
use super::canvas::{between, width_of};

/// The most steps between ticks.
const STEPS: u8 = 6;
/// In seconds: the lengths of time that read as round.
const ROUND_TIMES: [u32; 18] =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400];
/// In seconds: those that are about as far apart as decades are.
const LOG_TIMES: [f64; 10] = [1e-3, 0.01, 0.1, 1.0, 10.0, 60.0, 600.0, 3600.0, 21_600.0, 86_400.0];

/// One side of a [`Plot`](super::Plot). It spans whatever is drawn.
#[derive(Clone, Debug)]
pub struct Axis {
    pub(super) title: String,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Linear(Unit),
    Log(Unit),
    Steps(Vec<String>),
}

/// An axis that was fitted to its values.
#[derive(Clone, Debug)]
pub(super) struct Scale {
    range: Range<f64>,
    is_log: bool,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// From zero.
    pub fn linear(title: &str, unit: Unit) -> Self {
        Self { title: title.to_owned(), kind: Kind::Linear(unit) }
    }

    /// Logarithmic. Points at zero have no place on it, and are left out.
    pub fn log(title: &str, unit: Unit) -> Self {
        Self { title: title.to_owned(), kind: Kind::Log(unit) }
    }

    /// Evenly spaced names, at the values 0, 1, 2 and so on.
    pub fn steps<T: ToString>(title: &str, names: impl IntoIterator<Item = T>) -> Self {
        let names = names.into_iter().map(|name| name.to_string()).collect();
        Self { title: title.to_owned(), kind: Kind::Steps(names) }
    }

    pub(super) fn can_show(&self, value: f64) -> bool {
        value.is_finite() && if let Kind::Log(_) = self.kind { value > 0.0 } else { value >= 0.0 }
    }

    /// `values` can all be shown, and there is at least one. Names are thinned to fit in `pixels`.
    pub(super) fn fit(&self, values: &[f64], pixels: i32) -> Scale {
        let least = values.iter().copied().fold(f64::MAX, f64::min);
        let most = values.iter().copied().fold(0.0, f64::max);
        let (unit, ticks) = match &self.kind {
            Kind::Linear(unit) => (unit, linear_ticks(*unit, most)),
            Kind::Log(unit) => (unit, log_ticks(*unit, least, most)),
            Kind::Steps(names) => {
                let widest = names.iter().map(|name| width_of(name)).max().unwrap_or(0);
                let room = usize::try_from(pixels / widest.saturating_add(8)).unwrap_or(0).max(1);
                let ticks = (0..).map(f64::from).zip(names.iter().cloned());
                let ticks = ticks.step_by(names.len().div_ceil(room).max(1)).collect();
                return Scale { range: -0.3..names.len() as f64 - 0.7, is_log: false, ticks };
            }
        };
        Scale {
            range: ticks[0]..ticks[ticks.len() - 1].max(most),
            is_log: matches!(self.kind, Kind::Log(_)),
            ticks: ticks.into_iter().map(|tick| (tick, unit.tick(tick))).collect(),
        }
    }
}

/// The least round step of which at most `steps` span `length`.
pub(crate) fn round_step(unit: Unit, length: f64, steps: u8) -> f64 {
    let least = length / f64::from(steps);
    let decimal = |least: f64| {
        let decade = 10_f64.powf(least.log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|times| times * decade);
        steps.find(|step| *step >= least).unwrap_or(10.0 * decade)
    };
    if unit != Unit::Seconds || least < 1.0 {
        return decimal(least);
    }
    let round = ROUND_TIMES.into_iter().map(f64::from).find(|step| *step >= least);
    round.unwrap_or_else(|| decimal(least / 86_400.0) * 86_400.0)
}

fn linear_ticks(unit: Unit, most: f64) -> Vec<f64> {
    let most = if most > 0.0 { most } else { 1.0 };
    let step = round_step(unit, most, STEPS);
    let ticks = (0..=STEPS).map(|nth| f64::from(nth) * step);
    ticks.take_while(|tick| tick - step < most).collect()
}

fn log_ticks(unit: Unit, least: f64, most: f64) -> Vec<f64> {
    let decades = successors(Some(10_f64.powf(least.log10().floor())), |tick| Some(tick * 10.0));
    let decades = decades.take_while(|tick| tick.is_finite());
    let round: Vec<_> = if unit == Unit::Seconds && least >= LOG_TIMES[0] {
        LOG_TIMES.into_iter().chain((1..9).map(|power| 86_400.0 * 10_f64.powi(power))).collect()
    } else if most / least < 30.0 {
        decades.flat_map(|tick| [tick, 2.0 * tick, 5.0 * tick]).take(12).collect()
    } else {
        decades.collect()
    };
    let first = round.partition_point(|tick| *tick <= least).saturating_sub(1);
    let end = round.partition_point(|tick| *tick < most).max(first + 1).min(round.len() - 1);
    let every = (end - first).div_ceil(STEPS.into()).max(1);
    round[first..].iter().copied().step_by(every).take((end - first).div_ceil(every) + 1).collect()
}

impl Scale {
    pub fn name_of(&self, tick: f64) -> String {
        let named = self.ticks.iter().find(|(at, _)| at.total_cmp(&tick).is_eq());
        named.map(|(_, name)| name.clone()).unwrap_or_default()
    }

    pub fn widest_name(&self) -> i32 {
        self.ticks.iter().map(|(_, name)| width_of(name)).max().unwrap_or(0)
    }
}

impl Ranged for Scale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let [start, end, value] = [self.range.start, self.range.end, *value]
            .map(|value| if self.is_log { value.ln() } else { value });
        between(from, to, (value - start) / (end - start))
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().map(|(at, _)| *at);
        ticks.filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(axis: &Axis, values: &[f64]) -> String {
        let ticks = axis.fit(values, 400).ticks;
        ticks.into_iter().map(|(_, name)| name).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn ticks_are_round_and_enclose_the_values() {
        let rates = names(&Axis::linear("", Unit::Rate), &[5.5e6]);
        assert_eq!(rates, "0|1 M/s|2 M/s|3 M/s|4 M/s|5 M/s|6 M/s");
        assert_eq!(names(&Axis::linear("", Unit::Seconds), &[400.0]), "0|2m|4m|6m|8m");
        assert_eq!(names(&Axis::linear("", Unit::Share), &[0.031]), "0|1%|2%|3%|4%");
        assert_eq!(names(&Axis::log("", Unit::Micros), &[30.0, 4e3]), "10 µs|100 µs|1 ms|10 ms");
        assert_eq!(names(&Axis::log("", Unit::Number), &[3.0, 8.0]), "2|5|10");
        assert_eq!(names(&Axis::log("", Unit::Seconds), &[12.0, 900.0]), "10s|1m|10m|1h");
    }

    #[test]
    fn a_single_or_extreme_value_still_gives_a_range() {
        for value in [1e-300, 1e-9, 1.0, 1000.0, 9e18, 1e300] {
            for unit in [Unit::Number, Unit::Seconds] {
                for axis in [Axis::linear("", unit), Axis::log("", unit)] {
                    let Scale { range, ticks, .. } = axis.fit(&[value], 400);
                    assert!(range.start < range.end && range.end >= value, "{axis:?} {value}");
                    assert!(ticks.len() <= 7, "{axis:?} {value}");
                }
            }
        }
    }
}
