//! Searches the dwells by status and the damping that suit some runs best.
//!
//! A rule is a point on a grid. The search starts from a coarse part of that grid, and moves the
//! best points to their best neighbours until none improves.

use std::collections::{BTreeMap, BTreeSet};

use dwellbench_proto::{Damping, Pipeline, Span};
use rayon::prelude::*;

use super::aims::Aims;
use super::outline::Outlines;

/// A rule is sought that stays within each of these shares of every limit. The confirmation then
/// shows how much room the doubt in the figures needs.
pub const LEVELS: [f64; 12] = [0.3, 0.4, 0.5, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0];
/// Rules with different parts are compared at this level.
const USUAL_LEVEL: f64 = 0.8;
const ABOVE: [u16; 12] = [0, 1, 2, 3, 4, 6, 8, 12, 16, 20, 30, 50];
const WINDOW_MINUTES: [i64; 10] = [1, 2, 5, 10, 20, 30, 60, 120, 240, 480];
/// So many of the most frequent statuses can get a dwell of their own.
const STATUSES: usize = 5;
/// The coarse grid has every so-manyth value.
const STRIDE: usize = 3;
const MOST_ROUNDS: usize = 12;
/// Each further number in a rule must lower the minimized figure by this share.
const PRICE_OF_A_NUMBER: f64 = 0.02;
/// Halving the false and missed changes of all statuses is worth about 3% of the minimized figure.
const WEIGHT_OF_THE_REST: f64 = 0.05;

/// The parts that a rule may have beside a dwell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parts {
    pub by_status: bool,
    pub damping: bool,
}

/// Every number is an index into a list of the values that are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    /// These are by status, the most frequent first. The first also holds for all other statuses.
    dwells: [usize; STATUSES],
    /// These are the count, the window and the dwell.
    damping: Option<[usize; 3]>,
}

/// How a rule does on the outlines.
#[derive(Clone, Copy, Debug)]
struct Score {
    /// The figure that is worst against its limit is at this share of it.
    load: f64,
    cost: f64,
}

/// Lower is better. The bits of positive numbers sort like the numbers.
pub type Rank = (u64, u64);

impl Score {
    fn rank(self, level: f64) -> Rank {
        ((self.load - level).max(0.0).to_bits(), self.cost.to_bits())
    }
}

pub struct Search<'a> {
    /// The rules that are tried replace this pipeline's dwell, dwells by status and damping.
    pipeline: Pipeline,
    outlines: Outlines,
    statuses: Vec<String>,
    dwells: &'a [Span],
    aims: &'a Aims,
    tried: BTreeMap<Point, Score>,
    searched: BTreeSet<Parts>,
}

impl<'a> Search<'a> {
    /// `dwells` rise, and there is at least one.
    pub fn new(pipeline: Pipeline, outlines: Outlines, dwells: &'a [Span], aims: &'a Aims) -> Self {
        let busiest = outlines.busiest_statuses().into_iter().take(STATUSES);
        let statuses = busiest.map(str::to_owned).collect();
        let (tried, searched) = Default::default();
        Self { pipeline, outlines, statuses, dwells, aims, tried, searched }
    }

    pub fn tried(&self) -> usize {
        self.tried.len()
    }

    /// Finds the best rules that have at most these parts, and returns how good they are.
    pub fn optimize(&mut self, parts: Parts) -> Rank {
        if self.searched.insert(parts) {
            self.try_all(self.coarse(parts));
            for _ in 0..MOST_ROUNDS {
                let best = LEVELS.map(|level| self.best(parts, level).0);
                let before = self.tried.len();
                self.try_all(
                    best.iter().flat_map(|point| self.neighbours(*point, parts)).collect(),
                );
                if self.tried.len() == before {
                    break;
                }
            }
        }
        self.best(parts, USUAL_LEVEL).1.rank(USUAL_LEVEL)
    }

    /// Returns the best rule of each level that can be kept, the most cautious first. If none
    /// keeps the limits at all, it returns the one that comes closest.
    pub fn shortlist(&self, parts: Parts) -> Vec<Pipeline> {
        let each = LEVELS.into_iter().map(|level| (level, self.best(parts, level)));
        let kept = each.filter(|(level, (_, score))| score.load <= *level || *level >= 1.0);
        let mut points: Vec<_> = kept.map(|(_, (point, _))| point).collect();
        points.dedup();
        points.into_iter().map(|point| self.pipeline(point)).collect()
    }

    fn best(&self, parts: Parts, level: f64) -> (Point, Score) {
        let fits = |point: &Point| {
            (parts.damping || point.damping.is_none())
                && (parts.by_status || self.own_dwells(*point).next().is_none())
        };
        let fitting = self.tried.iter().filter(|(point, _)| fits(point));
        let best = fitting.min_by_key(|(_, score)| score.rank(level));
        best.map(|(point, score)| (*point, *score)).expect("every plain dwell was tried")
    }

    fn coarse(&self, parts: Parts) -> BTreeSet<Point> {
        let point = |dwell, damping| self.tidy(Point { dwells: [dwell; STATUSES], damping });
        let mut points: BTreeSet<_> = (0..self.dwells.len()).map(|at| point(at, None)).collect();
        let some = |from, values: usize| (from..values).step_by(STRIDE);
        for dwell in some(0, self.dwells.len()).filter(|_| parts.damping) {
            for longer in some(dwell + 1, self.dwells.len()) {
                for above in some(1, ABOVE.len()) {
                    let windows = some(0, WINDOW_MINUTES.len());
                    points.extend(windows.map(|at| point(dwell, Some([above, at, longer]))));
                }
            }
        }
        points
    }

    /// Moves one number by up to three steps, or two by one step. Along a limit only pairs of
    /// moves lead on, since one must make up for the other.
    fn neighbours(&self, point: Point, parts: Parts) -> Vec<Point> {
        let own = if parts.by_status { self.statuses.len() } else { 0 };
        let of_damping = (STATUSES..STATUSES + 3).filter(|_| point.damping.is_some());
        let axes: Vec<_> = (0..own).chain(of_damping).map(Some).chain([None]).collect();
        let mut found = Vec::new();
        for (turn, &axis) in axes.iter().enumerate() {
            found.extend([-3, -2, 2, 3].map(|steps| self.moved(point, axis, steps)));
            for once in [-1, 1].map(|steps| self.moved(point, axis, steps)) {
                found.push(once);
                for &other in &axes[..turn] {
                    found.extend([-1, 1].map(|steps| self.moved(once, other, steps)));
                }
            }
        }
        found.into_iter().map(|point| self.tidy(point)).collect()
    }

    /// Without an axis, the dwells of all statuses move together.
    fn moved(&self, mut point: Point, axis: Option<usize>, steps: isize) -> Point {
        let shift =
            |at: &mut usize, values: usize| *at = at.saturating_add_signed(steps).min(values - 1);
        match (axis, &mut point.damping) {
            (Some(axis @ STATUSES..), Some(damping)) => {
                let values = [ABOVE.len(), WINDOW_MINUTES.len(), self.dwells.len()];
                shift(&mut damping[axis - STATUSES], values[axis - STATUSES]);
            }
            (Some(status), _) => shift(&mut point.dwells[status], self.dwells.len()),
            (None, _) => point.dwells.iter_mut().for_each(|at| shift(at, self.dwells.len())),
        }
        point
    }

    /// Makes points equal that stand for the same rule.
    fn tidy(&self, mut point: Point) -> Point {
        let usual = point.dwells[0];
        point.dwells[self.statuses.len()..].fill(usual);
        point.damping.take_if(|[.., dwell]| point.dwells.iter().all(|own| own >= dwell));
        point
    }

    fn own_dwells(&self, point: Point) -> impl Iterator<Item = (&String, usize)> {
        self.statuses.iter().zip(point.dwells).filter(move |(_, own)| *own != point.dwells[0])
    }

    fn pipeline(&self, point: Point) -> Pipeline {
        let mut pipeline = self.pipeline.clone();
        pipeline.min_dwell = self.dwells[point.dwells[0]];
        let own = self.own_dwells(point).map(|(status, at)| (status.clone(), self.dwells[at]));
        pipeline.rules.status_dwell = own.collect();
        pipeline.rules.damping = point.damping.map(|[above, window, dwell]| {
            Damping::new(ABOVE[above], Span::from_mins(WINDOW_MINUTES[window]), self.dwells[dwell])
        });
        pipeline
    }

    fn try_all(&mut self, points: BTreeSet<Point>) {
        let new = points.into_par_iter().filter(|point| !self.tried.contains_key(point));
        let scored: Vec<_> = new.map(|point| (point, self.score(point))).collect();
        self.tried.extend(scored);
    }

    fn score(&self, point: Point) -> Score {
        const TINY: f64 = 1e-9;
        let figures = self.outlines.score(&self.pipeline(point), &self.aims.all);
        let (of_goals, watched) = figures.split_at(self.aims.stated);
        let loads = of_goals.iter().zip(self.aims.goals());
        let load = loads.map(|(seen, goal)| seen / goal.allowed().max(TINY)).fold(0.0, f64::max);
        let numbers = self.own_dwells(point).count() + usize::from(point.damping.is_some());
        let cost = (watched[0] + TINY)
            * (1.0 + PRICE_OF_A_NUMBER * numbers as f64)
            * (watched[1] + watched[2] + TINY).powf(WEIGHT_OF_THE_REST);
        Score { load, cost }
    }
}
