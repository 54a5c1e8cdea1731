//! What is left of expired runs: the last settled change.
//!
//! Which change that is depends on the dwell, and any dwell can be asked. So it is kept as a step
//! function of the dwell. A run overwrites the steps for all dwells that it outlasts, which leaves
//! few: about the logarithm of the number of runs.
//!
//! No such summary serves all further rules. So the change is kept for those of the pipeline, and
//! a query with others sees only the runs that are held, as if its window began there.

use std::collections::VecDeque;

use dwellbench_proto::{FleetTime, Span};

use super::changes::{lasts, remember};
use super::saved::{self, LabelDecoder, LabelEncoder, from_steps, to_steps};
use super::{Change, Label, RunDwell};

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
    further: Option<Box<UnderRules>>,
}

/// What the expired runs come to under one set of further rules.
#[derive(Debug)]
struct UnderRules {
    fingerprint: u64,
    last_change: Option<Change>,
    /// Damping still counts the runs that began at these times. The latest comes first.
    starts: VecDeque<FleetTime>,
}

impl ExpiredRuns {
    /// Takes the next run in reading order, and the dwell that the pipeline gives the device.
    pub fn push(&mut self, start: FleetTime, end: FleetTime, status: Label, dwell: &RunDwell) {
        let length = end.since(start);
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
        let Some(fingerprint) = dwell.fingerprint() else { return self.further = None };
        self.further.take_if(|under| under.fingerprint != fingerprint);
        let under = self.further.get_or_insert_with(|| {
            Box::new(UnderRules { fingerprint, last_change: None, starts: VecDeque::new() })
        });
        if lasts(start, end, dwell.of_run(start, status, under.starts.iter().copied())) {
            under.last_change = Some(after_run(under.last_change));
        }
        remember(&mut under.starts, start, dwell.reach());
    }

    /// Returns the last result row under these dwells, and the starts that damping still counts.
    pub fn under(&self, dwell: &RunDwell) -> (Option<Change>, VecDeque<FleetTime>) {
        match self.further.as_ref().filter(|under| Some(under.fingerprint) == dwell.fingerprint()) {
            Some(under) => (under.last_change, under.starts.clone()),
            None => (dwell.plain().and_then(|dwell| self.last_change(dwell)), VecDeque::new()),
        }
    }

    /// The last result row among the expired runs.
    pub fn last_change(&self, dwell: Span) -> Option<Change> {
        let reaching = self.steps.partition_point(|step| step.longest_dwell >= dwell);
        self.steps[..reaching].last().filter(|_| dwell != Span::UNLIMITED).map(|step| step.change)
    }

    pub fn save(&self, words: &mut LabelEncoder<'_>, saved: &mut saved::Runs) {
        let save = |&Step { longest_dwell, change }| saved::LastChange {
            longest_dwell_us: longest_dwell.micros(),
            change: words.change(change),
        };
        saved.expired = self.steps.iter().map(save).collect();
        saved.expired_under_rules = self.further.as_ref().map(|under| saved::UnderRules {
            fingerprint: under.fingerprint,
            last_change: under.last_change.map(|change| words.change(change)),
            start_steps: to_steps(under.starts.iter().copied()),
        });
    }

    pub fn restore(saved: &saved::Runs, words: &LabelDecoder) -> Self {
        let restore = |saved: &saved::LastChange| Step {
            longest_dwell: Span::from_micros(saved.longest_dwell_us),
            change: words.change(&saved.change),
        };
        let further = saved.expired_under_rules.as_ref().map(|under| UnderRules {
            fingerprint: under.fingerprint,
            last_change: under.last_change.as_ref().map(|change| words.change(change)),
            starts: from_steps(&under.start_steps).collect(),
        });
        Self { steps: saved.expired.iter().map(restore).collect(), further: further.map(Box::new) }
    }

    pub fn heap_bytes(&self) -> usize {
        let further = self.further.as_ref().map_or(0, |under| {
            size_of::<UnderRules>() + under.starts.capacity() * size_of::<FleetTime>()
        });
        self.steps.capacity() * size_of::<Step>() + further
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
            expiring.expire(now, &Span::ZERO.into());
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
