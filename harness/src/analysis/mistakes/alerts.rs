//! An alert rule that is evaluated on a timer: "the device's settled status is one of these".

use dwellbench_checker::{Change, FeedMessage};
use dwellbench_engine::layers::Cleaner;
use dwellbench_proto::{FleetTime, Pipeline, Span};

use crate::analysis::sweep::Replayer;
use crate::analysis::variants::Recipe;

/// For a scenario that names no status to alert on.
const USUAL_STATUS: &str = "FAULT";

pub struct Rule {
    pub statuses: Vec<String>,
    every: Span,
}

impl Rule {
    pub fn new(pipeline: &Pipeline, every: Span) -> Self {
        let cleaner = Cleaner::new(pipeline);
        let named = pipeline.equipment.iter().flat_map(|equipment| &equipment.alert_statuses);
        let mut statuses: Vec<_> = named.map(|status| cleaner.status(status).0).collect();
        if statuses.is_empty() {
            statuses.push(USUAL_STATUS.to_owned());
        }
        Self { statuses, every }
    }

    /// What it sends about a loaded device: on entering the condition, and on every evaluation.
    pub fn messages(&self, cleaned: &Replayer, device: &str, recipe: &Recipe) -> [u64; 2] {
        let Recipe { pipeline, now, .. } = recipe;
        let mut messages = [0; 2];
        cleaned.replay(&[pipeline.lookback], |_, shaped| {
            messages = self.follow(&shaped.answer(&pipeline.dwell_of(device)).feed, *now);
        });
        messages
    }

    /// An evaluation sees the messages of its own instant.
    fn follow(&self, feed: &[FeedMessage<'_>], now: FleetTime) -> [u64; 2] {
        let evaluations_before = |time: FleetTime| (time.0 - 1).div_euclid(self.every.micros());
        let ends = feed.iter().skip(1).map(|next| next.at).chain([now + Span::from_micros(1)]);
        let mut standing = Vec::<Change<'_>>::new();
        let (mut held, mut on_entering, mut on_every) = (false, 0, 0);
        for (&FeedMessage { at, retracted, change }, end) in feed.iter().zip(ends) {
            if !retracted {
                let place = standing.partition_point(|row| row.changed_at <= change.changed_at);
                standing.insert(place, change);
            } else if let Some(place) = standing.iter().rposition(|row| *row == change) {
                standing.remove(place);
            }
            let evaluations = evaluations_before(end).abs_diff(evaluations_before(at));
            if evaluations > 0 {
                let is_named = |row: &Change<'_>| self.statuses.iter().any(|s| s == row.status);
                let holds = standing.last().is_some_and(is_named);
                on_entering += u64::from(holds && !held);
                on_every += evaluations * u64::from(holds);
                held = holds;
            }
        }
        [on_entering, on_every]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_told_once_or_at_each_evaluation_until_it_ends_or_is_taken_back() {
        let at = |seconds: i64| FleetTime(seconds * 1_000_000);
        let message = |sent, retracted, began, status| FeedMessage {
            at: at(sent),
            retracted,
            change: Change { changed_at: at(began), previous_status: "", status },
        };
        let feed = [
            // Evaluated at 120, 180 and 240.
            message(120, false, 0, "FAULT"),
            message(300, false, 180, "ON"),
            // Between two evaluations.
            message(430, false, 310, "FAULT"),
            message(440, true, 310, "FAULT"),
            // Evaluated at 660 and 720.
            message(610, false, 490, "FAULT"),
        ];
        let rule = Rule::new(&Pipeline::default(), Span::from_mins(1));
        assert_eq!(rule.follow(&feed, at(720)), [2, 5]);
    }
}
