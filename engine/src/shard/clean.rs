//! Layer 1's pass: finds each row's device, settles its arrival and decides its fate.

use dwellbench_proto::{Fate, FleetTime, LabelColumn, Span, id_hash};

use super::failures::failure_at;
use super::ingest::{CleanRow, FAR_AHEAD, Part};
use super::producers::ProducerId;
use super::watches::Heartbeat;
use super::{ClassifiedRow, Devices, Shard, Slot};
use crate::layers::{Label, Labels, Reading, RowRule, prefetch, round_value};

/// The labels of a batch's dictionary. Each is looked up when a telemetry row first uses it, so
/// that the free text of alarms is never stored.
struct LabelLookup<T> {
    texts: T,
    labels: Vec<Option<Label>>,
}

impl<T: AsRef<[String]>> LabelLookup<T> {
    fn new(texts: T) -> Self {
        Self { labels: vec![None; texts.as_ref().len()], texts }
    }

    #[inline]
    fn label(&mut self, code: usize, labels: &mut Labels) -> Label {
        *self.labels[code].get_or_insert_with(|| labels.label(&self.texts.as_ref()[code]))
    }
}

fn judge_each<T, All: FromIterator<T>>(column: &LabelColumn, judge: impl Fn(&str) -> T) -> All {
    column.dictionary().iter().map(|raw| judge(raw)).collect()
}

#[inline(never)]
pub(super) fn find_devices(devices: &mut Devices, part: &Part<'_>) -> Vec<Slot> {
    let (rows, ids) = (part.rows, &part.batch.device_ids);
    let id = ids.reader(part.batch.len());
    let mut slots = vec![0; rows.len()];
    for (place, (routed, slot)) in rows.iter().zip(&mut slots).enumerate() {
        if let Some(far) = rows.get(place + FAR_AHEAD) {
            devices.directory.prefetch(far.hash);
        }
        let row = routed.row as usize;
        prefetch::text_after(id(row));
        let known = devices.directory.find(routed.hash, id(row));
        *slot = known.unwrap_or_else(|| devices.add(routed.hash, ids.text(row), part.producer));
    }
    slots
}

impl Shard {
    /// Fills `self.rows` with the telemetry, and `self.aside` with the rest.
    #[inline(never)]
    pub(super) fn clean(&mut self, part: &Part<'_>) {
        if let Some(rules) = self.row_rules.take() {
            let ids = &part.batch.device_ids;
            self.clean_pass(part, |row| Some(rules.get(ids.text(row))));
            self.row_rules = Some(rules);
        } else {
            self.clean_pass(part, |_| None);
            // The steps of rounding wait on each other. In a loop of their own, many rows overlap.
            self.rows.iter_mut().for_each(|row| row.reading.value = round_value(row.reading.value));
        }
    }

    /// It is compiled twice, so that a pipeline without further rules does not look for them.
    /// Values are rounded only by such a rule.
    #[inline(never)]
    fn clean_pass<'r>(&mut self, part: &Part<'_>, rule_of: impl Fn(usize) -> Option<&'r RowRule>) {
        let (batch, read) = (part.batch, part.batch.reader());
        let kind_fates: Vec<_> = judge_each(&batch.kinds, |raw| self.cleaner.kind(raw));
        let (statuses, status_fates): (Vec<_>, Vec<_>) =
            judge_each(&batch.statuses, |raw| self.cleaner.status(raw));
        let mut statuses = LabelLookup::new(statuses);
        let mut sensors = LabelLookup::new(batch.sensors.dictionary());
        let earliest = self.clocks.of(part.producer) + Span::from_micros(1);
        let may_fail = !self.pipeline.failures.is_empty();

        self.aside.clear();
        let slots = find_devices(&mut self.devices, part);
        for (next, (routed, &slot)) in part.rows.iter().zip(&slots).enumerate() {
            if let Some(far) = slots.get(next + FAR_AHEAD) {
                prefetch::line(self.devices.intake.as_ptr().wrapping_add(*far as usize));
            }
            let (place, row) = (routed.row, read(routed.row as usize));
            prefetch::text_after(row.event_id);
            let mut arrival = row.arrival;
            if arrival < earliest {
                arrival = earliest;
                self.meters.raised_rows += 1;
            }
            // Rows without a device id share a slot, but no clock.
            let latest = self.arrive(slot, arrival, part.producer);
            if !row.device_id.is_empty() {
                arrival = latest;
            }
            let rule = rule_of(place as usize);
            let needs_no_id = rule.is_some_and(|rule| !rule.key().has_id());
            let has_ids = !row.device_id.is_empty() && (!row.event_id.is_empty() || needs_no_id);
            let timestamp = Some(row.timestamp).filter(|time| *time != FleetTime::MIN);
            let status_fate = status_fates[usize::from(row.status)];
            let mut fate = self
                .cleaner
                .form(has_ids, timestamp, arrival)
                .min(status_fate)
                .min(kind_fates[usize::from(row.kind)]);
            if may_fail
                && failure_at(&self.pipeline.failures, arrival).is_some_and(|it| !it.transactional)
            {
                fate = Fate::PolicyFailed;
            }
            let timestamp = row.timestamp;
            if fate == Fate::Kept {
                let reading = Reading {
                    timestamp,
                    status: statuses.label(row.status.into(), &mut self.labels),
                    sensor: sensors.label(row.sensor.into(), &mut self.labels),
                    value: row.value,
                };
                let (reading, key_hash) = if let Some(rule) = rule {
                    let sensor = self.labels.text(reading.sensor);
                    (rule.apply(reading, sensor), rule.key().hash(row.event_id, sensor, timestamp))
                } else {
                    (reading, id_hash(row.event_id))
                };
                self.rows.push(CleanRow { place, slot, reading, arrival, key_hash });
            } else {
                self.aside.push(ClassifiedRow { row: place, slot, arrival, fate });
                if let (Some(watches), [Fate::Ignored, Fate::Ignored]) =
                    (&mut self.watches, [fate, status_fate])
                {
                    watches.heartbeats.push(Heartbeat { place, slot, timestamp, arrival });
                }
            }
        }
    }

    /// Notes an arrival, and returns the device's latest.
    #[inline]
    fn arrive(&mut self, slot: Slot, arrival: FleetTime, producer: ProducerId) -> FleetTime {
        let intake = &mut self.devices.intake[slot as usize];
        intake.latest_arrival = intake.latest_arrival.max(arrival);
        if intake.producer == producer {
            intake.latest_arrival
        } else {
            self.change_producer(slot, producer)
        }
    }

    /// Gives a device to another producer. What the one before has promised still holds.
    #[cold]
    fn change_producer(&mut self, slot: Slot, producer: ProducerId) -> FleetTime {
        self.feeds.note_new_producer(slot);
        if let Some(watches) = &mut self.watches {
            watches.moved.push(slot);
        }
        let intake = &mut self.devices.intake[slot as usize];
        let past_promise = self.clocks.of(intake.producer) + Span::from_micros(1);
        intake.latest_arrival = intake.latest_arrival.max(past_promise);
        intake.producer = producer;
        intake.latest_arrival
    }
}
