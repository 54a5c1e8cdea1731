//! Scores one device's result rows and feed against its real life.

use dwellbench_proto::{Fate, FleetTime, Span};
use serde::{Deserialize, Serialize};

use super::resolve::Candidates;
use super::truth::DedupFaults;
use super::{Episode, Truth};
use crate::model::{State, reading_order};
use crate::{Change, FeedMessage};

/// What became of a real change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// A result row with its status was read during it.
    True,
    /// The output showed its status already.
    Absorbed,
    /// No kept row reported it.
    Unseen,
    /// It was reported, and is not in the output.
    Missed,
}

/// An episode, and what the output made of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScoredEpisode<'a> {
    /// Its start and status.
    pub episode: Episode<'a>,
    /// How much of it lies before the score margin.
    pub judged: Span,
    /// For how much of that the output showed another status.
    pub wrong: Span,
    /// For how much of that the output showed no status yet.
    pub blank: Span,
    /// None for a device's first episode, and for one too recent to judge.
    pub outcome: Option<Outcome>,
    /// Of a true change: how far the `changed_at` of its matching row is from its start.
    pub timing_error: Option<Span>,
    /// Of a true change, given a feed: how long after its start it first settled.
    pub detection_delay: Option<Span>,
}

/// A result row, placed where it was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScoredRow<'a> {
    /// As the target answered it.
    pub change: Change<'a>,
    /// The row that began it, by its place in the order of delivery.
    pub row: usize,
    /// The true time of that row.
    pub read_at: FleetTime,
    /// Until the next result row was read, or the score margin began.
    pub shown_for: Span,
    /// Whether it is a false change.
    pub is_false: bool,
}

/// One device under one lookback and one dwell.
#[derive(Clone, Debug)]
pub struct Score<'a> {
    /// Every episode, in order.
    pub episodes: Vec<ScoredEpisode<'a>>,
    /// The result rows, in reading order.
    pub rows: Vec<ScoredRow<'a>>,
    /// Misreported rows that the feed settled and the final answer lacks, as first settled.
    pub phantoms: Vec<FeedMessage<'a>>,
    /// Result rows that no kept row can have begun. A conforming target has none.
    pub unresolved_changes: Vec<Change<'a>>,
    /// The same among the feed's settled rows.
    pub unresolved_messages: Vec<FeedMessage<'a>>,
    pub(super) feed: Option<&'a [FeedMessage<'a>]>,
    pub(super) scorer: &'a Scorer<'a>,
}

/// One device under one lookback, ready to score any dwell without going through its rows again.
#[derive(Debug)]
pub struct Scorer<'a> {
    truth: &'a Truth<'a>,
    candidates: Candidates<'a>,
    /// For each episode, whether a kept row read during it has its status.
    seen: Vec<bool>,
    dedup_faults: Vec<DedupFaults>,
    pub(super) transitions: u64,
}

impl Truth<'_> {
    /// For a pipeline that `kept` these telemetry rows, named by their place in the order of delivery.
    pub fn scorer(&self, kept: impl Fn(usize) -> bool) -> Scorer<'_> {
        Scorer::new(self, reading_order(self.model.rows(), &kept), self.dedup_faults(kept))
    }

    /// For a pipeline that kept the rows that the model keeps.
    pub fn scorer_as_modelled(&self) -> Scorer<'_> {
        let fates = self.model.fates();
        Scorer::new(
            self,
            self.model.states().to_vec(),
            self.dedup_faults(|row| fates[row] == Fate::Kept),
        )
    }
}

impl<'a> Scorer<'a> {
    fn new(truth: &'a Truth<'a>, states: Vec<State>, dedup_faults: Vec<DedupFaults>) -> Self {
        let statuses = truth.model.statuses();
        let mut seen = vec![false; truth.life.episodes.len()];
        for state in &states {
            if let Some(episode) = truth.episode_reported(state.row, &statuses[state.status]) {
                seen[episode] = true;
            }
        }
        let transitions =
            states.array_windows().filter(|[a, b]| a.status != b.status).count() as u64;
        Self {
            truth,
            candidates: Candidates::new(statuses, states),
            seen,
            dedup_faults,
            transitions,
        }
    }

    /// Scores what a pipeline answered for this device's `dwell`, with no window.
    pub fn score<'s>(
        &'s self,
        dwell: Span,
        changes: &[Change<'s>],
        feed: Option<&'s [FeedMessage<'s>]>,
    ) -> Score<'s> {
        let dwell = self.truth.model.shortest_dwell(dwell);
        let mut score = Score {
            episodes: self.blank_episodes(),
            rows: Vec::with_capacity(changes.len()),
            phantoms: Vec::new(),
            unresolved_changes: Vec::new(),
            unresolved_messages: Vec::new(),
            feed,
            scorer: self,
        };
        score.place_rows(dwell, changes);
        let mut as_read: Vec<_> = (0..score.rows.len()).collect();
        as_read.sort_by_key(|index| score.rows[*index].read_at);
        score.time_rows(&as_read);
        score.judge_episodes(&as_read);
        score.follow_feed(dwell);
        score
    }

    /// What deduplication got wrong, by status.
    pub(super) fn dedup_faults(&self) -> impl Iterator<Item = (&str, DedupFaults)> {
        let statuses = self.truth.model.statuses().iter().map(String::as_str);
        let faults = statuses.zip(self.dedup_faults.iter().copied());
        faults.filter(|(_, faults)| *faults != DedupFaults::default())
    }

    /// The episodes as if there were no result row.
    fn blank_episodes(&self) -> Vec<ScoredEpisode<'a>> {
        let episodes = &self.truth.life.episodes;
        let ends = episodes.iter().skip(1).map(|next| next.start).chain([FleetTime::MAX]);
        let blank = |(&episode, end): (&Episode<'a>, FleetTime)| {
            let judged = end.min(self.truth.judged_until).since(episode.start);
            ScoredEpisode {
                episode,
                judged,
                wrong: Span::ZERO,
                blank: judged,
                outcome: None,
                timing_error: None,
                detection_delay: None,
            }
        };
        episodes.iter().zip(ends).map(blank).collect()
    }
}

impl<'a> Score<'a> {
    /// The false change that was shown longest.
    pub fn worst_false_change(&self) -> Option<&ScoredRow<'a>> {
        self.rows.iter().filter(|row| row.is_false).max_by_key(|row| row.shown_for)
    }

    /// The longest episode that was missed or unseen.
    pub fn worst_miss(&self) -> Option<&ScoredEpisode<'a>> {
        let missed = |scored: &&ScoredEpisode<'_>| {
            matches!(scored.outcome, Some(Outcome::Missed | Outcome::Unseen))
        };
        self.episodes.iter().filter(missed).max_by_key(|scored| scored.judged)
    }

    fn place_rows(&mut self, dwell: Span, changes: &[Change<'a>]) {
        let Scorer { truth, candidates, .. } = self.scorer;
        let mut resolver = candidates.resolver(dwell);
        for &change in changes {
            let Some(place) = resolver.settle(change, FleetTime::MAX) else {
                self.unresolved_changes.push(change);
                continue;
            };
            let row = candidates.all()[place].row;
            let read_at = truth.life.rows[row].true_time;
            let is_false = !change.previous_status.is_empty()
                && read_at <= truth.judged_until
                && truth.episode_reported(row, change.status).is_none();
            self.rows.push(ScoredRow { change, row, read_at, shown_for: Span::ZERO, is_false });
        }
        self.rows.sort_by_key(|scored| (scored.change.changed_at, scored.row));
    }

    /// Lays the result rows over the episodes. `as_read` has their indexes by true time.
    fn time_rows(&mut self, as_read: &[usize]) {
        let judged_until = self.scorer.truth.judged_until;
        for (place, &index) in as_read.iter().enumerate() {
            let next =
                as_read.get(place + 1).map_or(FleetTime::MAX, |next| self.rows[*next].read_at);
            let (row, until) = (&mut self.rows[index], next.min(judged_until));
            row.shown_for = until.since(row.read_at);
            let begun = self.episodes.partition_point(|scored| scored.episode.start <= row.read_at);
            let overlapped = self.episodes.iter_mut().skip(begun.saturating_sub(1));
            for scored in overlapped.take_while(|scored| scored.episode.start < until) {
                let Episode { start, status } = scored.episode;
                let overlap = until.min(start + scored.judged).since(start.max(row.read_at));
                scored.blank = Span::from_micros(scored.blank.micros() - overlap.micros());
                if status != row.change.status {
                    scored.wrong = Span::from_micros(scored.wrong.micros() + overlap.micros());
                }
            }
        }
    }

    fn judge_episodes(&mut self, as_read: &[usize]) {
        let Scorer { truth, seen, .. } = self.scorer;
        let rows = &self.rows;
        let mut as_read = as_read.iter().copied().peekable();
        let mut last_read_before = None;
        for (index, scored) in self.episodes.iter_mut().enumerate().skip(1) {
            let Episode { start, status } = scored.episode;
            if start > truth.judged_until {
                break;
            }
            while let Some(row) = as_read.next_if(|row| rows[*row].read_at < start) {
                last_read_before = last_read_before.max(Some(row));
            }
            let end = truth.life.episodes.get(index + 1).map(|next| next.start);
            let during =
                as_read.clone().take_while(|row| end.is_none_or(|end| rows[*row].read_at < end));
            let matching = during.filter(|row| rows[*row].change.status == status).min();
            let changed_at = matching.map(|row| rows[row].change.changed_at);
            scored.timing_error = changed_at.map(|at| at.since(start).max(start.since(at)));
            scored.outcome = Some(if matching.is_some() {
                Outcome::True
            } else if last_read_before.is_some_and(|row| rows[row].change.status == status) {
                Outcome::Absorbed
            } else if seen[index] {
                Outcome::Missed
            } else {
                Outcome::Unseen
            });
        }
    }

    fn follow_feed(&mut self, dwell: Span) {
        let Scorer { truth, candidates, .. } = self.scorer;
        let mut resolver = candidates.resolver(dwell);
        let mut phantoms = Vec::new();
        for &message in self.feed.unwrap_or_default() {
            let FeedMessage { at, retracted, change } = message;
            if retracted {
                resolver.retract(change);
                continue;
            }
            let Some(place) = resolver.settle(change, at) else {
                self.unresolved_messages.push(message);
                continue;
            };
            let row = candidates.all()[place].row;
            let matched =
                truth.episode_reported(row, change.status).map(|index| &mut self.episodes[index]);
            if let Some(scored) = matched.filter(|scored| scored.outcome == Some(Outcome::True)) {
                scored.detection_delay.get_or_insert(at.since(scored.episode.start));
            }
            let key = |scored: &ScoredRow<'_>| (scored.change.changed_at, scored.row);
            if truth.life.rows[row].misreported
                && self.rows.binary_search_by_key(&(change.changed_at, row), key).is_err()
            {
                phantoms.push((row, message));
            }
        }
        phantoms.sort_by_key(|(row, _)| *row);
        phantoms.dedup_by_key(|(row, _)| *row);
        self.phantoms = phantoms.into_iter().map(|(_, message)| message).collect();
    }
}
