//! The figures that a plant decides by: changes reported, misses by length and time in a status.

use std::collections::BTreeMap;

use dwellbench_checker::{Breakdown, Outcome, Score, ScoredEpisode};
use dwellbench_proto::{FleetTime, Span};
use dwellbench_record::{Scores, ScoresByStatus};
use serde::{Deserialize, Serialize};

use super::bounds::Ratio;

/// The miss rate is given among the episodes that last at least so long.
const LENGTHS: [Span; 3] = [Span::from_mins(1), Span::from_mins(5), Span::from_mins(30)];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ByStatus(BTreeMap<String, OfStatus>);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct OfStatus {
    reported: u64,
    shown_us: u64,
    missed: [Ratio; LENGTHS.len()],
}

/// Returns each episode that was found or missed, whether it was missed, and its length up to `now`.
pub fn outcomes<'s, 'a>(
    score: &'s Score<'a>,
    now: FleetTime,
) -> impl Iterator<Item = (&'s ScoredEpisode<'a>, bool, Span)> {
    let ends = score.episodes.iter().skip(1).map(|next| next.episode.start).chain([now]);
    score.episodes.iter().zip(ends).filter_map(move |(scored, end)| {
        let outcome = scored.outcome.filter(|outcome| *outcome != Outcome::Absorbed)?;
        Some((scored, outcome != Outcome::True, end.min(now).since(scored.episode.start)))
    })
}

impl ByStatus {
    /// Adds one device. Its changes count up to `judged_until`.
    pub fn add(&mut self, score: &Score<'_>, judged_until: FleetTime, now: FleetTime) {
        for row in &score.rows {
            let own = self.named(row.change.status);
            let is_change = !row.change.previous_status.is_empty();
            own.reported += u64::from(is_change && row.read_at <= judged_until);
            own.shown_us = own.shown_us.saturating_add(row.shown_for.micros().unsigned_abs());
        }
        for (scored, is_missed, length) in outcomes(score, now) {
            let ratios = self.named(scored.episode.status).missed.iter_mut().zip(LENGTHS);
            for (ratio, _) in ratios.filter(|(_, least)| length >= *least) {
                *ratio = *ratio + Ratio { events: is_missed.into(), base: 1 };
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(status, other)| self.named(status).merge(other));
    }

    /// Adds these figures to the `scores` of the same devices, whose `breakdown` has the true times.
    pub fn extend(&self, scores: &mut ScoresByStatus, breakdown: &Breakdown) {
        let mut all = OfStatus::default();
        for (status, scores) in &mut scores.by_status {
            let own = self.0.get(status).copied().unwrap_or_default();
            let error_us = own.shown_us as f64 - breakdown.by_status[status].judged_us as f64;
            scores.insert(Scores::TIME_ERROR, error_us / breakdown.figures.judged_us as f64);
            own.write(scores);
            all.merge(&own);
        }
        all.write(&mut scores.all);
    }

    fn named(&mut self, status: &str) -> &mut OfStatus {
        if !self.0.contains_key(status) {
            self.0.insert(status.to_owned(), OfStatus::default());
        }
        self.0.get_mut(status).expect("it was just inserted")
    }
}

impl OfStatus {
    fn merge(&mut self, other: &Self) {
        self.reported += other.reported;
        self.shown_us = self.shown_us.saturating_add(other.shown_us);
        self.missed.iter_mut().zip(other.missed).for_each(|(own, other)| *own = *own + other);
    }

    fn write(&self, scores: &mut Scores) {
        scores.insert(Scores::REPORTED, self.reported);
        for (Ratio { events, base }, least) in self.missed.into_iter().zip(LENGTHS) {
            scores.insert(&format!("miss_rate_over_{least}"), events as f64 / base as f64);
        }
    }
}
