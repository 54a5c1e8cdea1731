//! Finds the row that began a result row, which names only its timestamp and statuses.

use std::ops::Range;

use dwellbench_proto::{FleetTime, Span};

use crate::Change;
use crate::model::State;

/// The kept rows that can begin a result row.
#[derive(Debug)]
pub(super) struct Candidates<'a> {
    statuses: &'a [String],
    /// In reading order, less each row that repeats the timestamp and status before it. Rows with
    /// one timestamp are in order of delivery, so such a row never begins a run.
    rows: Vec<State>,
}

/// Resolves the rows of one answer, or the messages of one feed in their order.
pub(super) struct Resolver<'c, 'a> {
    candidates: &'c Candidates<'a>,
    dwell: Span,
    /// Without a dwell, equal result rows can stand side by side. These are the ones among tied
    /// timestamps that stand now.
    standing: Vec<(usize, Change<'c>)>,
}

impl<'a> Candidates<'a> {
    pub fn new(statuses: &'a [String], mut rows: Vec<State>) -> Self {
        rows.dedup_by_key(|row| (row.timestamp, row.status));
        Self { statuses, rows }
    }

    pub fn resolver(&self, dwell: Span) -> Resolver<'_, 'a> {
        Resolver { candidates: self, dwell, standing: Vec::new() }
    }

    pub fn all(&self) -> &[State] {
        &self.rows
    }

    pub fn status(&self, place: usize) -> &'a str {
        &self.statuses[self.rows[place].status]
    }

    fn stamped(&self, timestamp: FleetTime) -> Range<usize> {
        let start = self.rows.partition_point(|row| row.timestamp < timestamp);
        start..self.rows.partition_point(|row| row.timestamp <= timestamp)
    }

    /// The status before a row in reading order, among the rows that had arrived by `at`.
    fn status_before(&self, place: usize, at: FleetTime) -> &'a str {
        let before = self.rows[..place].iter().rposition(|row| row.arrival <= at);
        before.map_or("", |before| self.status(before))
    }
}

impl<'c> Resolver<'c, '_> {
    /// The place among the candidates of the row that began `change`, as the answer stood at `at`.
    pub fn settle(&mut self, change: Change<'c>, at: FleetTime) -> Option<usize> {
        let candidates = self.candidates;
        let tied = candidates.stamped(change.changed_at);
        let arrived = candidates.rows[tied.clone()].partition_point(|row| row.arrival <= at);
        let mut fitting = (tied.start..tied.start + arrived)
            .filter(|place| candidates.status(*place) == change.status);
        // Of the runs that begin at one timestamp only the last has a length.
        if self.dwell > Span::ZERO || tied.len() == 1 {
            return fitting.next_back();
        }
        let exact = fitting.clone().find(|place| {
            candidates.status_before(*place, at) == change.previous_status
                && self.standing.iter().all(|(taken, _)| taken != place)
        });
        let place = exact.or_else(|| fitting.next())?;
        self.standing.push((place, change));
        Some(place)
    }

    pub fn retract(&mut self, change: Change<'_>) {
        let equal = self.standing.iter().enumerate().filter(|(_, (_, row))| *row == change);
        // Only what precedes the first of several tied rows can still change.
        if let Some((index, _)) = equal.min_by_key(|(_, (place, _))| *place) {
            self.standing.swap_remove(index);
        }
    }
}
