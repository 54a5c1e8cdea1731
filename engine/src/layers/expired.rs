//! What is left of expired runs: the last settled change.
//!
//! Which change that is depends on the dwell, and any dwell can be asked. So it is kept as a step
//! function of the dwell. A run overwrites the steps for all dwells that it outlasts, which leaves
//! few: about the logarithm of the number of runs.

use dwellbench_proto::{FleetTime, Span};

use super::saved::{self, LabelDecoder, LabelEncoder};
use super::{Change, Label};

/// The answer for dwells up to this one, down to those of the next step.
#[derive(Clone, Copy, Debug)]
struct Step {
    longest_dwell: Span,
    change: Change,
}

#[derive(Debug, Default)]
pub(crate) struct ExpiredRuns {
    /// Longest dwell first.
    steps: Vec<Step>,
}

impl ExpiredRuns {
    /// Takes the next run in reading order.
    pub fn push(&mut self, start: FleetTime, length: Span, status: Label) {
        let after_run = |before: Option<Change>| match before {
            Some(change) if change.status == status => change,
            _ => {
                let previous_status = before.map_or(Label::NONE, |change| change.status);
                Change { changed_at: start, previous_status, status }
            }
        };
        let own = Step { longest_dwell: length, change: after_run(self.last_change(length)) };
        let outlasted =
            self.steps.split_off(self.steps.partition_point(|step| step.longest_dwell > length));
        let shorter =
            outlasted.into_iter().map(|step| Step { change: after_run(Some(step.change)), ..step });
        for step in [own].into_iter().chain(shorter) {
            if self.steps.last().is_none_or(|longer| longer.change != step.change) {
                self.steps.push(step);
            }
        }
    }

    /// The last result row among the expired runs.
    pub fn last_change(&self, dwell: Span) -> Option<Change> {
        let reaching = self.steps.partition_point(|step| step.longest_dwell >= dwell);
        self.steps[..reaching].last().filter(|_| dwell != Span::UNLIMITED).map(|step| step.change)
    }

    pub fn save(&self, words: &mut LabelEncoder<'_>) -> Vec<saved::LastChange> {
        let save = |&Step { longest_dwell, change }| saved::LastChange {
            longest_dwell_us: longest_dwell.micros(),
            change: words.change(change),
        };
        self.steps.iter().map(save).collect()
    }

    pub fn restore(steps: &[saved::LastChange], words: &LabelDecoder) -> Self {
        let restore = |saved: &saved::LastChange| Step {
            longest_dwell: Span::from_micros(saved.longest_dwell_us),
            change: words.change(&saved.change),
        };
        Self { steps: steps.iter().map(restore).collect() }
    }

    pub fn heap_bytes(&self) -> usize {
        self.steps.capacity() * size_of::<Step>()
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::layers::{Labels, Runs};

    #[test]
    fn the_last_change_outlives_expiry_at_every_dwell() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut labels = Labels::default();
        let statuses = ["A", "B", "C"].map(|text| labels.label(text));
        let (mut whole, mut expiring) = (Runs::default(), Runs::default());
        let mut now = FleetTime(0);
        for _ in 0..400 {
            let status = statuses[random.random_range(0..3)];
            whole.add(now, status, now, drop);
            expiring.add(now, status, now, drop);
            now.0 += random.random_range(1..40);
            expiring.expire(now);
            for dwell in (0..120).map(Span::from_micros) {
                let [mut expected, mut found] = [None; 2];
                whole.changes(now, dwell, Span::UNLIMITED, |change| expected = Some(change));
                expiring.changes(now, dwell, Span::UNLIMITED, |change| found = Some(change));
                assert_eq!(found, expected);
            }
        }
        assert_eq!(expiring.boundaries().count(), 1);
        assert!(expiring.expired.steps.len() < 20);
    }
}
