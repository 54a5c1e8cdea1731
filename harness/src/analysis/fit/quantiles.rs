//! Lengths of any distribution, as the few quantiles that describe it.

use std::collections::BTreeMap;

use dwellbench_proto::Span;

use super::text::number;

const MOST_POINTS: usize = 32;
/// By how much a share may be off, beyond chance. In the upper half that shrinks with the share
/// that is left, since a dwell lets only the longest through.
const TOLERANCE: f64 = 0.02;

/// Lengths, rounded to three digits.
#[derive(Clone, Debug, Default)]
pub struct Histogram(BTreeMap<Span, Seen>);

#[derive(Clone, Copy, Debug, Default)]
struct Seen {
    whole: f64,
    /// These lasted at least so long.
    cut: f64,
}

/// A share, and the length that it does not exceed.
pub type Point = (f64, Span);

impl Histogram {
    pub fn add(&mut self, length: Span, is_whole: bool) {
        let length = Span::from_secs_f64(number(length.as_secs_f64(), 3)).max(Span::from_millis(1));
        let seen = self.0.entry(length).or_default();
        *if is_whole { &mut seen.whole } else { &mut seen.cut } += 1.0;
    }

    pub fn count(&self) -> f64 {
        self.0.values().map(|seen| seen.whole + seen.cut).sum()
    }

    /// Returns the share of lengths below `limit` and the quantiles of those, if there are any.
    /// Lengths that were cut off count as far as they go (Kaplan-Meier).
    pub fn below(&self, limit: Span) -> Option<(f64, Vec<Point>)> {
        let (mut left, mut surviving, mut points) = (self.count(), 1.0, Vec::new());
        let mut whole = 0.0;
        for (length, seen) in self.0.range(..limit) {
            if seen.whole > 0.0 {
                // Both ends of each step are kept, so that a length that recurs exactly stays exact.
                points.push((1.0 - surviving, *length));
                surviving *= 1.0 - seen.whole / left;
                points.push((1.0 - surviving, *length));
            }
            left -= seen.whole + seen.cut;
            whole += seen.whole;
        }
        let share = points.last()?.0;
        for point in &mut points {
            point.0 /= share;
        }
        Some((share, simplified(&points, whole, share)))
    }

    pub fn quantiles(&self) -> Vec<Point> {
        self.below(Span::UNLIMITED).map(|(_, points)| points).unwrap_or_default()
    }
}

/// Starts with the two ends, and adds the point that is furthest off until all are close. The
/// points rest on `count` lengths, which are `share` of all.
fn simplified(points: &[Point], count: f64, share: f64) -> Vec<Point> {
    let log = |point: Point| point.1.as_secs_f64().ln();
    let error = |from: Point, to: Point, point: Point| {
        let part = (log(point) - log(from)) / (log(to) - log(from));
        let off = if from.1 == to.1 { 0.0 } else { from.0 + part * (to.0 - from.0) - point.0 };
        let left = (1.0 / share - point.0).max(0.0);
        let chance = (0.5 * (count * left.min(point.0)).sqrt() + 1.0) / count;
        off.abs() / (TOLERANCE * (2.0 * left).min(1.0)).max(chance)
    };
    let mut kept = vec![0, points.len() - 1];
    while kept.len() < MOST_POINTS {
        let errors = kept.array_windows().flat_map(|&[from, to]| {
            (from + 1..to).map(move |at| (error(points[from], points[to], points[at]), at))
        });
        let worst = errors.max_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, at)) = worst.filter(|(error, _)| *error > 1.0) else { break };
        kept.insert(kept.partition_point(|other| *other < at), at);
    }
    kept.into_iter().map(|at| points[at]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_that_recurs_exactly_keeps_its_share() {
        let mut lengths = Histogram::default();
        for step in 1..=500 {
            lengths.add(Span::from_secs(5), true);
            lengths.add(Span::from_secs(20 + step), true);
        }
        let five = Span::from_secs(5);
        assert_eq!(lengths.quantiles()[..2], [(0.0, five), (0.5, five)]);
    }

    #[test]
    fn lengths_that_were_cut_off_count_as_far_as_they_go() {
        let mut lengths = Histogram::default();
        for (seconds, is_whole) in [(1, false), (1, false), (5, true), (100, true)] {
            lengths.add(Span::from_secs(seconds), is_whole);
        }
        assert!((lengths.below(Span::from_secs(10)).unwrap().0 - 0.5).abs() < 1e-9);
    }
}
