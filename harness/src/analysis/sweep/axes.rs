//! The lookbacks and dwells to try.

use std::collections::BTreeSet;
use std::iter;
use std::str::FromStr;

use dwellbench_proto::{ByPrefix, DeviceDwell, Pipeline, Rules, Span};
use serde::{Deserialize, Serialize};

/// Of all grids together. Every cell holds figures for each group and status on each thread.
pub const MAX_CELLS: usize = 1000;

const USUAL_LOOKBACK_MINUTES: [i64; 7] = [1, 10, 60, 180, 360, 720, 1440];
const USUAL_DWELL_SECONDS: [i64; 8] = [0, 10, 30, 60, 120, 180, 300, 600];

/// One entry of a list: a duration, or a range such as `0s..5m/30s` or `1m..8h/x2`.
#[derive(Clone, Debug)]
pub struct Spans(Vec<Span>);

/// The two sides of a grid, each rising. Its cells go by lookback, then by dwell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Axes {
    pub lookbacks: Vec<Span>,
    pub dwells: Vec<Span>,
    /// A search among rules gives each dwell these further rules, and its dwells need not rise.
    /// In any other sweep there are none, and the pipeline's own hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rules>,
}

impl From<Span> for Spans {
    fn from(span: Span) -> Self {
        Self(vec![span])
    }
}

impl FromStr for Spans {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((from, rest)) = text.split_once("..") else { return Ok(Self(vec![span(text)?])) };
        let (to, step) = rest.split_once('/').ok_or(
            "a range needs a step; write it like 0s..5m/30s, or like 1m..8h/x2 to double each time",
        )?;
        let (from, to) = (span(from)?, span(to)?);
        if from > to {
            return Err(format!("the range falls; write {to}..{from}/{step}"));
        }
        let next = stepper(step, from)?;
        let below = iter::successors(Some(from), |span| Some(next(*span))).take_while(|s| *s < to);
        let spans: Vec<_> = below.chain([to]).take(MAX_CELLS + 1).collect();
        if spans.len() > MAX_CELLS {
            return Err(format!("the range has over {MAX_CELLS} values; take a longer step"));
        }
        Ok(Self(spans))
    }
}

fn span(text: &str) -> Result<Span, String> {
    text.parse::<Span>().map_err(|error| error.to_string())
}

/// What leads from one value of a range to the next.
fn stepper(step: &str, from: Span) -> Result<impl Fn(Span) -> Span, String> {
    let (factor, added) = match step.trim().strip_prefix('x') {
        Some(factor) => (factor.parse().unwrap_or(0), Span::ZERO),
        None => (1, span(step)?),
    };
    let next = move |span: Span| {
        Span::from_micros(span.micros().saturating_mul(factor).saturating_add(added.micros()))
    };
    if next(from) <= from {
        return Err(format!(
            "the step {step} does not lead up from {from}; write a duration above 0, or a whole \
             factor such as x2 with a start above 0"
        ));
    }
    Ok(next)
}

/// A copy can come a whole lookback late only for the readings of the first half of a run.
pub fn longest_tested(duration: Span) -> Span {
    Span::from_micros(duration.micros() / 2)
}

impl Axes {
    /// A side that is not given gets the pipeline's own value, and the usual ones that fit the run.
    pub fn new(lookbacks: &[Spans], dwells: &[Spans], pipeline: &Pipeline, duration: Span) -> Self {
        let longest = longest_tested(duration);
        // A file lasts an odd number of microseconds, and nobody would set such a lookback.
        let half =
            Some(Span::from_secs(longest.micros() / 1_000_000)).filter(|it| *it > Span::ZERO);
        let half = half.unwrap_or(longest);
        let usual_lookbacks = USUAL_LOOKBACK_MINUTES.map(Span::from_mins).into_iter();
        let usual_lookbacks =
            usual_lookbacks.filter(|span| *span < half).chain([half, pipeline.lookback]);
        let usual_dwells =
            USUAL_DWELL_SECONDS.map(Span::from_secs).into_iter().chain([pipeline.min_dwell]);
        Self::of(given_or(lookbacks, usual_lookbacks), given_or(dwells, usual_dwells))
    }

    /// In any order, and with repeats.
    pub fn of(
        lookbacks: impl IntoIterator<Item = Span>,
        dwells: impl IntoIterator<Item = Span>,
    ) -> Self {
        let (lookbacks, dwells) = (BTreeSet::from_iter(lookbacks), BTreeSet::from_iter(dwells));
        Self {
            lookbacks: Vec::from_iter(lookbacks),
            dwells: Vec::from_iter(dwells),
            rules: Vec::new(),
        }
    }

    /// Returns the dwells of every device in each column. As in a run, a group keeps its own.
    pub fn columns(&self, pipeline: &Pipeline) -> Vec<ByPrefix<DeviceDwell>> {
        let column = |(at, &min_dwell): (usize, &Span)| {
            let rules = self.rules.get(at).unwrap_or(&pipeline.rules).clone();
            Pipeline { min_dwell, rules, ..pipeline.clone() }.dwells()
        };
        self.dwells.iter().enumerate().map(column).collect()
    }

    pub fn cells(&self) -> usize {
        self.lookbacks.len() * self.dwells.len()
    }

    /// The cell of the lookback and the dwell with these indexes.
    pub fn cell(&self, lookback: usize, dwell: usize) -> usize {
        lookback * self.dwells.len() + dwell
    }

    /// The lookback and the dwell of a cell.
    pub fn settings(&self, cell: usize) -> (Span, Span) {
        (self.lookbacks[cell / self.dwells.len()], self.dwells[cell % self.dwells.len()])
    }

    /// The cell that comes nearest to these settings.
    pub fn nearest(&self, lookback: Span, dwell: Span) -> usize {
        let nearest = |side: &[Span], wanted: Span| {
            (0..side.len()).min_by_key(|at| side[*at].micros().abs_diff(wanted.micros()))
        };
        let [lookback, dwell] = [nearest(&self.lookbacks, lookback), nearest(&self.dwells, dwell)]
            .map(|index| index.expect("no side is empty"));
        self.cell(lookback, dwell)
    }
}

pub fn given_or(given: &[Spans], usual: impl Iterator<Item = Span>) -> Vec<Span> {
    match given {
        [] => usual.collect(),
        _ => given.iter().flat_map(|spans| &spans.0).copied().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelt(text: &str) -> Result<String, String> {
        let spans = text.parse::<Spans>()?.0;
        Ok(spans.iter().map(Span::to_string).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_range_has_both_its_ends() {
        assert_eq!(spelt("0..1m/20s").unwrap(), "0s 20s 40s 1m");
        assert_eq!(spelt("0s..1m/45s").unwrap(), "0s 45s 1m");
        assert_eq!(spelt("1.5h..8h/x2").unwrap(), "1h30m 3h 6h 8h");
        assert_eq!(spelt("00:01:00..00:02:00/00:01:00").unwrap(), "1m 2m");
    }

    #[test]
    fn the_longest_usual_lookback_is_in_whole_seconds() {
        let axes = Axes::new(&[], &[], &Pipeline::default(), Span::from_micros(3_599_642_004));
        assert!(axes.lookbacks.contains(&Span::from_secs(1799)), "{:?}", axes.lookbacks);
    }

    #[test]
    fn a_range_that_would_never_end_is_refused() {
        for text in ["0s..1m/0s", "0s..1m/x2", "1s..1m/x1", "1s..1m/x1.5", "0s..unlimited/1us"] {
            assert!(spelt(text).is_err(), "{text}");
        }
    }
}
