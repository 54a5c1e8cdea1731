//! The row path: one timed pass per layer over a shard's part of a batch.

use std::borrow::Cow;
use std::time::Instant;

use dwellbench_proto::{Batch, Fate, FleetTime, LabelColumn, Span, View, id_hash, kept_digest};

use super::failures::failure_at;
use super::meters::Layer;
use super::routing::Routed;
use super::watches::{Heartbeat, Surroundings};
use super::{Judged, Shard, Slot};
use crate::layers::{Label, Labels, Reading, round_value};
use crate::prefetch;
use crate::producers::ProducerId;

/// How many rows ahead a pass asks for a device's state.
const FAR_AHEAD: usize = 24;
/// How many rows ahead it asks for what that state points to.
const NEAR_AHEAD: usize = 12;

/// A shard's part of a batch.
pub(crate) struct Part<'a> {
    pub batch: &'a Batch,
    pub rows: &'a [Routed],
    pub producer: ProducerId,
    /// The producer's clock after this batch.
    pub clock: FleetTime,
    pub queued: Instant,
}

/// A telemetry row that passed layer 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct CleanRow {
    /// Which row of the batch it is.
    pub place: u32,
    pub slot: Slot,
    pub reading: Reading,
    pub arrival: FleetTime,
    event_id_hash: u64,
}

impl CleanRow {
    pub fn judged(&self, fate: Fate) -> Judged {
        Judged { row: self.place, slot: self.slot, arrival: self.arrival, fate }
    }
}

/// The rows that a view takes which was added for the arrivals from `from` on.
fn arrived_from(rows: &[CleanRow], from: FleetTime) -> Cow<'_, [CleanRow]> {
    match from {
        FleetTime::MIN => rows.into(),
        FleetTime::MAX => Cow::default(),
        _ => rows.iter().filter(|row| row.arrival >= from).copied().collect(),
    }
}

/// The labels of a batch's dictionary. Each is looked up when a telemetry row first uses it, so
/// that the free text of alarms is never stored.
struct Translation<T> {
    texts: T,
    labels: Vec<Option<Label>>,
}

impl<T: AsRef<[String]>> Translation<T> {
    fn new(texts: T) -> Self {
        Self { labels: vec![None; texts.as_ref().len()], texts }
    }

    #[inline]
    fn label(&mut self, code: usize, labels: &mut Labels) -> Label {
        *self.labels[code].get_or_insert_with(|| labels.label(&self.texts.as_ref()[code]))
    }
}

fn judge_each<T, Judged: FromIterator<T>>(
    column: &LabelColumn,
    judge: impl Fn(&str) -> T,
) -> Judged {
    column.dictionary().iter().map(|raw| judge(raw)).collect()
}

/// Calls `apply` with each row and its device's state, having asked for that memory in good time.
#[inline]
fn pass<State>(
    rows: &[CleanRow],
    states: &mut [State],
    prefetch_from: impl Fn(&State, &CleanRow),
    mut apply: impl FnMut(&mut State, &CleanRow),
) {
    for (place, row) in rows.iter().enumerate() {
        if let Some(far) = rows.get(place + FAR_AHEAD) {
            prefetch::whole(&states[far.slot as usize]);
        }
        if let Some(near) = rows.get(place + NEAR_AHEAD) {
            prefetch_from(&states[near.slot as usize], near);
        }
        apply(&mut states[row.slot as usize], row);
    }
}

impl Shard {
    /// Takes the rows through every layer, and then moves their producer's clock.
    pub(super) fn ingest(&mut self, part: &Part<'_>) {
        self.meters.start(part.queued);
        self.rows.clear();
        if !part.rows.is_empty() {
            self.clean(part);
            let cleaned = self.rows.len();
            self.meters.lap(Layer::Clean, part.rows.len());
            self.file(part.batch);
            self.meters.lap(Layer::Tables, self.aside.len());
            self.deduplicate();
            self.meters.lap(Layer::Dedup, cleaned);
            self.update_views();
        }
        self.clocks.announce(part.producer, part.clock);
        if let Some(edits) =
            self.feeds.advance(part.producer, &self.devices, &self.clocks, &self.labels)
        {
            self.meters.lap(Layer::Feed, edits);
        }
        if let Some(watches) = &mut self.watches {
            let (devices, clocks) = (&self.devices, &self.clocks);
            let shard = Surroundings { devices, clocks, labels: &self.labels, table: &self.table };
            let rows = watches.advance(&self.rows, part.producer, shard);
            self.meters.lap(Layer::Alerts, rows);
        }
        self.expire(part.rows.len(), part.clock);
        self.meters.finish();
    }

    /// Fills `self.rows` with the telemetry, and `self.aside` with the rest.
    pub(super) fn clean(&mut self, part: &Part<'_>) {
        let batch = part.batch;
        let kind_fates: Vec<_> = judge_each(&batch.kinds, |raw| self.cleaner.kind(raw));
        let (statuses, status_fates): (Vec<_>, Vec<_>) =
            judge_each(&batch.statuses, |raw| self.cleaner.status(raw));
        let mut statuses = Translation::new(statuses);
        let mut sensors = Translation::new(batch.sensors.dictionary());

        self.aside.clear();
        let slots = self.find_devices(part);
        for (place, (routed, &slot)) in part.rows.iter().zip(&slots).enumerate() {
            if let Some(far) = slots.get(place + FAR_AHEAD) {
                prefetch::line(&raw const self.devices.intake[*far as usize]);
            }
            let row = routed.row as usize;
            let (event_id, timestamp) = (batch.event_ids.bytes(row), batch.timestamp(row));
            let has_device = !batch.device_ids.bytes(row).is_empty();
            let mut arrival =
                self.arrive(slot, batch.arrival(row).unwrap_or(FleetTime::MIN), part.producer);
            let status = batch.statuses.code(row);
            if !has_device {
                // Such rows share a slot, but no clock.
                arrival = self.own_arrival(part, row);
            }
            let fate = if failure_at(&self.pipeline.failures, arrival)
                .is_some_and(|it| !it.transactional)
            {
                Fate::PolicyFailed
            } else {
                let fate =
                    self.cleaner.form(has_device && !event_id.is_empty(), timestamp, arrival);
                fate.min(status_fates[status]).min(kind_fates[batch.kinds.code(row)])
            };
            match (fate, timestamp) {
                (Fate::Kept, Some(timestamp)) => {
                    let reading = Reading {
                        timestamp,
                        status: statuses.label(status, &mut self.labels),
                        sensor: sensors.label(batch.sensors.code(row), &mut self.labels),
                        value: round_value(batch.value(row)),
                    };
                    self.rows.push(CleanRow {
                        place: routed.row,
                        slot,
                        reading,
                        arrival,
                        event_id_hash: id_hash(event_id),
                    });
                }
                (fate, _) => {
                    self.aside.push(Judged { row: routed.row, slot, arrival, fate });
                    if let (Some(watches), Some(timestamp)) = (&mut self.watches, timestamp)
                        && [fate, status_fates[status]] == [Fate::Ignored; 2]
                    {
                        watches.heartbeats.push(Heartbeat {
                            place: routed.row,
                            slot,
                            timestamp,
                            arrival,
                        });
                    }
                }
            }
        }
    }

    fn find_devices(&mut self, part: &Part<'_>) -> Vec<Slot> {
        let (devices, ids) = (&mut self.devices, &part.batch.device_ids);
        let find = |(place, routed): (usize, &Routed)| {
            if let Some(far) = part.rows.get(place + FAR_AHEAD) {
                devices.directory.prefetch(far.hash);
            }
            let row = routed.row as usize;
            let known = devices.directory.find(routed.hash, ids.bytes(row));
            known.unwrap_or_else(|| devices.add(routed.hash, ids.text(row), part.producer))
        };
        part.rows.iter().enumerate().map(find).collect()
    }

    /// Raises an arrival past what the device's producers promised, and to the device's latest.
    #[inline]
    fn arrive(&mut self, slot: Slot, mut arrival: FleetTime, producer: ProducerId) -> FleetTime {
        let intake = &mut self.devices.intake[slot as usize];
        let promised = self.clocks.of(producer);
        if arrival <= promised {
            arrival = promised + Span::from_micros(1);
            self.meters.raised_rows += 1;
        }
        if intake.producer != producer {
            let past_earlier_promise = self.clocks.of(intake.producer) + Span::from_micros(1);
            intake.latest_arrival = intake.latest_arrival.max(past_earlier_promise);
            intake.producer = producer;
            self.feeds.note_new_producer(slot);
            if let Some(watches) = &mut self.watches {
                watches.moved.push(slot);
            }
        }
        intake.latest_arrival = intake.latest_arrival.max(arrival);
        intake.latest_arrival
    }

    /// Leaves the kept rows in `self.rows`.
    pub(super) fn deduplicate(&mut self) {
        let (rows, lookback) = (&mut self.rows, self.pipeline.lookback);
        let (seen, tallies) = (&mut self.devices.seen, &mut self.devices.tallies);
        let mut kept = 0;
        for place in 0..rows.len() {
            if let Some(far) = rows.get(place + FAR_AHEAD) {
                prefetch::whole(&seen[far.slot as usize]);
                prefetch::line(&raw const tallies[far.slot as usize]);
            }
            if let Some(near) = rows.get(place + NEAR_AHEAD) {
                seen[near.slot as usize].prefetch(near.event_id_hash);
            }
            let row = rows[place];
            let tally = &mut tallies[row.slot as usize];
            if seen[row.slot as usize].admit(row.event_id_hash, row.arrival, lookback) {
                let digest = kept_digest(row.event_id_hash, row.reading.timestamp, row.arrival);
                tally.kept_digest = tally.kept_digest.wrapping_add(digest);
                tally.counts[Fate::Kept as usize] += 1;
                rows[kept] = row;
                kept += 1;
            } else {
                tally.counts[Fate::Duplicate as usize] += 1;
            }
        }
        rows.truncate(kept);
    }

    fn update_views(&mut self) {
        let (devices, bin) = (&mut self.devices, self.pipeline.bin);
        let rows_of = |view| arrived_from(&self.rows, self.pipeline.view_from(view));

        let rows = &rows_of(View::Current);
        pass(rows, &mut devices.current, |_, _| {}, |current, row| current.add(&row.reading));
        self.meters.lap(Layer::Current, rows.len());

        let rows = &rows_of(View::Rollup);
        pass(
            rows,
            &mut devices.rollups,
            |rollup, row| rollup.prefetch(row.reading.sensor),
            |rollup, row| rollup.add(&row.reading, row.arrival, bin),
        );
        self.meters.lap(Layer::Rollup, rows.len());

        let rows = &rows_of(View::Changes);
        pass(
            rows,
            &mut devices.runs,
            |runs, _| runs.prefetch(),
            |runs, row| {
                let on_edit = |edit| self.feeds.note_edit(row.slot, row.arrival, edit);
                runs.add(row.reading.timestamp, row.reading.status, row.arrival, on_edit);
            },
        );
        self.meters.lap(Layer::Changes, rows.len());
    }
}
