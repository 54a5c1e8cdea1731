//! The model's answers, in the form in which a target gives them.

use dwellbench_proto::pb;

use super::{Answers, Question};
use crate::{Bin, Change, Current, DeviceModel, FeedMessage};

impl Answers {
    /// Adds what a right target with unlimited retention answers for one device, in every layer.
    pub fn add_modelled(&mut self, model: &DeviceModel<'_>, asked: Question<'_>) {
        let Question { device, now, dwell, window } = asked;
        let id = || device.to_owned();
        let counts = Some(model.counts()).filter(|counts| counts.rows() > 0);
        self.fates.get_or_insert_default().extend(counts.map(|counts| pb::DeviceFates {
            device_id: id(),
            counts: Some(counts.into()),
            kept_digest: model.kept_digest(),
        }));

        let current = |Current { timestamp, status, sensor, value }| pb::CurrentState {
            device_id: id(),
            timestamp_us: timestamp.0,
            status: status.to_owned(),
            sensor: sensor.to_owned(),
            value,
        };
        self.current.get_or_insert_default().extend(model.current().map(current));

        let bin = |Bin { sensor, start, count, mean, min, max }| {
            let (device_id, sensor) = (id(), sensor.to_owned());
            pb::Bin { device_id, sensor, bin_us: start.0, count, mean, min, max }
        };
        self.rollup.get_or_insert_default().extend(model.rollup().into_iter().map(bin));

        let change = |Change { changed_at, previous_status, status }| pb::Change {
            device_id: id(),
            changed_at_us: changed_at.0,
            previous_status: previous_status.to_owned(),
            status: status.to_owned(),
        };
        let changes = model.changes(now, dwell, window);
        self.changes.get_or_insert_default().extend(changes.into_iter().map(change));

        let transitions = model.transitions(now, window);
        let listed =
            (transitions > 0).then(|| pb::DeviceTransitions { device_id: id(), transitions });
        self.transitions.get_or_insert_default().extend(listed);

        let message = |FeedMessage { at, retracted, change: row }| pb::FeedMessage {
            retracted,
            at_us: at.0,
            change: Some(change(row)),
        };
        self.feed.get_or_insert_default().extend(model.feed(now, dwell).into_iter().map(message));
    }
}
