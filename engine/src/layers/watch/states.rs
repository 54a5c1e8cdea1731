//! The alerts that follow from statuses: a settled change to a named one, and flapping.

use dwellbench_proto::pb::AlertKind;
use dwellbench_proto::{Equipment, FleetTime};

use super::{Alert, NEVER, Rules};
use crate::layers::{Feed, FeedMessage, Label, Reading, RunDwell, Runs, window_edge};

#[derive(Debug)]
pub(super) struct States {
    /// The newest timestamp of a row with a status.
    pub newest: FleetTime,
    pub flapping: bool,
    /// A row of the open instant may have changed whether the device is flapping.
    pub count_again: bool,
    pub runs: Runs,
    pub feed: Feed,
}

impl States {
    pub fn new(dwell: RunDwell) -> Self {
        Self {
            newest: FleetTime::MIN,
            flapping: false,
            count_again: false,
            runs: Runs::default(),
            feed: Feed::with_dwell(dwell),
        }
    }

    /// Takes a kept row once all earlier instants are evaluated. Returns when that is next needed.
    #[inline]
    pub fn add(&mut self, reading: &Reading, arrival: FleetTime) -> FleetTime {
        if reading.status == Label::NONE {
            return NEVER;
        }
        // A row that only extends the last run adds no transition.
        self.count_again |= self.flapping || reading.timestamp < self.newest;
        self.newest = self.newest.max(reading.timestamp);
        self.runs.add(reading.timestamp, reading.status, arrival, |edit| {
            self.count_again = true;
            self.feed.apply(edit, arrival);
        });
        if self.count_again { arrival } else { NEVER }
    }

    pub fn evaluate(
        &mut self,
        now: FleetTime,
        rules: &Rules,
        fire: &mut impl FnMut(Alert),
    ) -> FleetTime {
        let mut named = Vec::new();
        self.feed.advance(now, &mut |message| {
            let change = message.change;
            if change.previous_status != Label::NONE
                && rules.alert_statuses.contains(&change.status)
            {
                named.push(message);
            }
        });
        fire_gained_changes(named, fire);
        if std::mem::take(&mut self.count_again) {
            self.judge_flapping(now, &rules.settings, fire);
        }
        self.feed.due().unwrap_or(NEVER)
    }

    fn judge_flapping(
        &mut self,
        at: FleetTime,
        settings: &Equipment,
        fire: &mut impl FnMut(Alert),
    ) {
        let since = window_edge(at, settings.flapping_window);
        let allowed = usize::try_from(settings.flapping_above).unwrap_or(usize::MAX);
        let flapping = self.runs.starts_after(since).skip(1).nth(allowed).is_some();
        if flapping && !self.flapping {
            let value = Some(self.runs.transitions(at, settings.flapping_window) as f64);
            fire(Alert { at, kind: AlertKind::Flapping, subject: Label::NONE, since, value });
        }
        self.flapping = flapping;
    }

    pub fn expire(&mut self, horizon: FleetTime) {
        if let Some(rest) = self.runs.expire(horizon, self.feed.dwell()) {
            self.feed.expire(rest);
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.runs.bytes() + self.feed.bytes() - size_of::<Runs>() - size_of::<Feed>()
    }
}

/// Takes one instant's messages. A late row that moves a change makes the feed take it back and
/// settle it again, which is no news: each retraction cancels the earliest change to its status.
fn fire_gained_changes(mut messages: Vec<FeedMessage>, fire: &mut impl FnMut(Alert)) {
    // Stable, so that retractions stay first and changes in order of time.
    messages.sort_by_key(|message| message.change.status);
    for alike in messages.chunk_by(|a, b| a.change.status == b.change.status) {
        let retracted = alike.partition_point(|message| message.retracted);
        for &FeedMessage { at, change, .. } in alike.iter().skip(2 * retracted) {
            let (subject, since) = (change.status, change.changed_at);
            fire(Alert { at, kind: AlertKind::Status, subject, since, value: None });
        }
    }
}
