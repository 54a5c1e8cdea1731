//! Layer 3's change feed: how one device's answer differs from instant to instant.
//!
//! It is fed the edits to run boundaries, not the rows. An edit can alter whether two runs outlast
//! the dwell, and each of those can alter two result rows, so no edit reads a device's history.
//! With damping it can also alter the dwell of the few runs that count it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};

use dwellbench_proto::{FleetTime, Span};

use super::changes::{lasts, remember, settles_at};
use super::saved::{self, LabelDecoder, LabelEncoder};
use super::timeline::tree_bytes;
use super::{Boundary, Change, Edit, Label, RunDwell, Runs};

/// One message of the feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeedMessage {
    /// The instant at which the answer changed.
    pub at: FleetTime,
    /// The row is taken back; otherwise it has settled.
    pub retracted: bool,
    /// The row.
    pub change: Change,
}

type Statuses = BTreeMap<Boundary, Label>;

fn before(runs: &Statuses, start: Boundary) -> Option<(Boundary, Label)> {
    runs.range(..start).next_back().map(|(start, status)| (*start, *status))
}

fn after(runs: &Statuses, start: Boundary) -> Option<(Boundary, Label)> {
    runs.range((Excluded(start), Unbounded)).next().map(|(start, status)| (*start, *status))
}

/// One device's feed at one dwell.
#[derive(Debug)]
pub struct Feed {
    dwell: RunDwell,
    runs: Statuses,
    /// Damping still counts the expired runs that began at these times. The latest comes first.
    expired_starts: Box<[FleetTime]>,
    /// The runs that outlast the dwell. Each whose status differs from the one before is a row.
    lasting: Statuses,
    /// The status of the last lasting run that has expired.
    expired_status: Label,
    /// The instant whose rows may not all have come.
    open_instant: Option<FleetTime>,
    /// The rows that the answer has gained (1) or lost (-1) in that instant.
    differences: Vec<(Change, i32)>,
}

impl Feed {
    /// For a device that has no rows yet.
    pub fn new(dwell: Span) -> Self {
        Self::with_dwell(dwell.into())
    }

    /// Does the same with dwells by status and with damping.
    pub fn with_dwell(dwell: RunDwell) -> Self {
        Self {
            dwell,
            expired_starts: Box::default(),
            runs: Statuses::new(),
            lasting: Statuses::new(),
            expired_status: Label::NONE,
            open_instant: None,
            differences: Vec::new(),
        }
    }

    /// For a device that has rows: its whole answer settles at `now`.
    pub(crate) fn starting_from(runs: &Runs, dwell: RunDwell, now: FleetTime) -> Self {
        let (last_change, starts) = runs.expired.under(&dwell);
        let mut feed =
            Self { expired_starts: starts.into_iter().collect(), ..Self::with_dwell(dwell) };
        if let Some(change) = last_change {
            feed.expired_status = change.status;
            feed.differences.push((change, 1));
        }
        for (start, status) in runs.boundaries() {
            feed.apply(Edit::Add(start, status), now);
        }
        feed
    }

    /// Takes an edit by a row that arrived at `arrival`, which closes all earlier instants.
    pub fn edit(&mut self, edit: Edit, arrival: FleetTime, send: &mut impl FnMut(FeedMessage)) {
        self.advance(arrival - Span::from_micros(1), send);
        self.apply(edit, arrival);
    }

    /// Sends what is due, given that all rows that arrive up to `clock` have come.
    pub fn advance(&mut self, clock: FleetTime, send: &mut impl FnMut(FeedMessage)) {
        while let Some(now) = self.due().filter(|due| *due <= clock) {
            if let Some((start, status)) = self.runs.last_key_value() {
                self.review(*start, *status, now);
            }
            self.open_instant = None;
            self.send_differences(now, send);
        }
    }

    /// The next instant at which there may be a message without a further row.
    pub(crate) fn due(&self) -> Option<FleetTime> {
        self.open_instant.or_else(|| {
            let (&last, &status) = self.runs.last_key_value()?;
            if self.lasting.last_key_value().is_some_and(|(start, _)| *start == last) {
                return None;
            }
            settles_at(last.at, self.dwell_of(last, status))
        })
    }

    pub(crate) fn dwell(&self) -> &RunDwell {
        &self.dwell
    }

    /// Returns the starts of the runs before a boundary, the latest first.
    fn starts_before(&self, start: Boundary) -> impl Iterator<Item = FleetTime> {
        let held = self.runs.range(..start).rev().map(|(start, _)| start.at);
        held.chain(self.expired_starts.iter().copied())
    }

    #[inline]
    fn dwell_of(&self, start: Boundary, status: Label) -> Span {
        let by_rules = || self.dwell.of_run(start.at, status, self.starts_before(start));
        self.dwell.plain().unwrap_or_else(by_rules)
    }

    /// Forgets the runs before `rest`, without taking anything back.
    pub(crate) fn expire(&mut self, rest: Boundary) {
        self.expired_starts = self.starts_before(rest).take(self.dwell.reach()).collect();
        self.runs = self.runs.split_off(&rest);
        if let Some((_, status)) = before(&self.lasting, rest) {
            self.expired_status = status;
            self.lasting = self.lasting.split_off(&rest);
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        let differences = self.differences.capacity() * size_of::<(Change, i32)>();
        let trees = tree_bytes(&self.runs) + tree_bytes(&self.lasting);
        size_of::<Self>() + trees + differences + size_of_val(&*self.expired_starts)
    }

    /// Takes an edit at `now`, when all earlier instants are closed.
    pub(super) fn apply(&mut self, edit: Edit, now: FleetTime) {
        self.open_instant = Some(now);
        let (Edit::Add(start, _) | Edit::Remove(start)) = edit;
        if let Edit::Add(_, status) = edit {
            self.runs.insert(start, status);
            self.review(start, status, now);
        } else if let Some(status) = self.runs.remove(&start) {
            self.set_lasting(start, status, false);
        }
        if let Some((earlier, status)) = before(&self.runs, start) {
            self.review(earlier, status, now);
        }
        if self.dwell.reach() > 0 {
            self.review_damped(start, now);
        }
    }

    /// Reviews the later runs whose damping counts, or counted, a run that begins at `edited`.
    fn review_damped(&mut self, edited: Boundary, now: FleetTime) {
        let reach = self.dwell.reach();
        let later = self.runs.range((Excluded(edited), Unbounded)).take(reach);
        let later: Vec<_> = later.map(|(start, status)| (*start, *status)).collect();
        let Some(&(first, _)) = later.first() else { return };
        let mut earlier: VecDeque<_> = self.starts_before(first).take(reach).collect();
        for (start, status) in later {
            let dwell = self.dwell.of_run(start.at, status, earlier.iter().copied());
            self.review_with(start, status, dwell, now);
            remember(&mut earlier, start.at, reach);
        }
    }

    fn review(&mut self, start: Boundary, status: Label, now: FleetTime) {
        self.review_with(start, status, self.dwell_of(start, status), now);
    }

    fn review_with(&mut self, start: Boundary, status: Label, dwell: Span, now: FleetTime) {
        let end = after(&self.runs, start).map_or(now, |(next, _)| next.at);
        self.set_lasting(start, status, lasts(start.at, end, dwell));
    }

    fn set_lasting(&mut self, start: Boundary, status: Label, lasting: bool) {
        let old =
            if lasting { self.lasting.insert(start, status) } else { self.lasting.remove(&start) };
        if old.is_some() == lasting {
            return;
        }
        let gain = if lasting { 1 } else { -1 };
        let previous =
            before(&self.lasting, start).map_or(self.expired_status, |(_, status)| status);
        self.note(start, previous, status, gain);
        if let Some((next, next_status)) = after(&self.lasting, start) {
            self.note(next, status, next_status, gain);
            self.note(next, previous, next_status, -gain);
        }
    }

    fn note(&mut self, start: Boundary, previous_status: Label, status: Label, gain: i32) {
        if previous_status != status {
            self.differences.push((Change { changed_at: start.at, previous_status, status }, gain));
        }
    }

    /// A row that came and went within the instant is not sent.
    fn send_differences(&mut self, at: FleetTime, send: &mut impl FnMut(FeedMessage)) {
        // Stable, so that rows of one timestamp settle in the order of their delivery.
        self.differences.sort_by_key(|(change, _)| change.changed_at);
        for retracted in [true, false] {
            for tied in self.differences.chunk_by(|a, b| a.0.changed_at == b.0.changed_at) {
                let wanted = if retracted { -1 } else { 1 };
                surviving(tied, wanted, |change| send(FeedMessage { at, retracted, change }));
            }
        }
        self.differences.clear();
        self.differences.shrink_to(4);
    }
}

/// The differences of the `wanted` sign that none of the other sign cancels.
fn surviving(differences: &[(Change, i32)], wanted: i32, mut send: impl FnMut(Change)) {
    let mut cancelling = BTreeMap::<Change, u32>::new();
    if differences.len() > 1 {
        for (change, _) in differences.iter().filter(|(_, gain)| *gain != wanted) {
            *cancelling.entry(*change).or_default() += 1;
        }
    }
    for (change, _) in differences.iter().filter(|(_, gain)| *gain == wanted) {
        match cancelling.get_mut(change) {
            Some(left) if *left > 0 => *left -= 1,
            _ => send(*change),
        }
    }
}

/// For checkpoints. The runs are saved apart.
impl Feed {
    pub(super) fn save(&self, words: &mut LabelEncoder<'_>) -> saved::Feed {
        let difference = |&(change, gain)| saved::Difference { change: words.change(change), gain };
        saved::Feed {
            differences: self.differences.iter().map(difference).collect(),
            lasting: self.runs.keys().map(|start| self.lasting.contains_key(start)).collect(),
            expired_status: words.code(self.expired_status),
            open_instant_us: self.open_instant.map(|instant| instant.0),
        }
    }

    pub(super) fn restore(
        saved: &saved::Feed,
        runs: &Runs,
        dwell: RunDwell,
        words: &LabelDecoder,
    ) -> Self {
        let lasting = runs.boundaries().zip(&saved.lasting).filter(|(_, lasts)| **lasts);
        let differences = saved.differences.iter();
        Self {
            expired_starts: runs.expired.under(&dwell).1.into_iter().collect(),
            dwell,
            runs: runs.boundaries().collect(),
            lasting: lasting.map(|(run, _)| run).collect(),
            expired_status: words.label(saved.expired_status),
            open_instant: saved.open_instant_us.map(FleetTime),
            differences: differences.map(|it| (words.change(&it.change), it.gain)).collect(),
        }
    }
}
