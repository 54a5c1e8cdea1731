//! Layer 1's pass: finds each row's device, settles its arrival and decides its fate.

use dwellbench_proto::{Batch, Fate, FleetTime, Span, id_hash, prefetch};

use super::failures::failure_at;
use super::ingest::{CleanRow, FAR_AHEAD, Part};
use super::producers::ProducerId;
use super::watches::Heartbeat;
use super::{Address, ClassifiedRow, Devices, Shard, Slot};
use crate::layers::{Cleaner, Label, Labels, Reading, round_value};

/// What the codes of a batch stand for.
struct Codes<'a> {
    kind_fates: Vec<Fate>,
    status_fates: Vec<Fate>,
    statuses: LabelLookup<Vec<String>>,
    sensors: LabelLookup<&'a [String]>,
}

impl<'a> Codes<'a> {
    fn new(batch: &'a Batch, cleaner: &Cleaner) -> Self {
        let (statuses, status_fates) =
            batch.statuses.dictionary().iter().map(|raw| cleaner.status(raw)).unzip();
        Self {
            kind_fates: batch.kinds.dictionary().iter().map(|raw| cleaner.kind(raw)).collect(),
            status_fates,
            statuses: LabelLookup::new(statuses),
            sensors: LabelLookup::new(batch.sensors.dictionary()),
        }
    }
}

/// The labels of a batch's dictionary. Each is looked up when a telemetry row first uses it, so
/// that the free text of alarms is never stored, and an ignored status has none.
struct LabelLookup<T> {
    texts: T,
    labels: Vec<Option<Label>>,
}

impl<T: AsRef<[String]>> LabelLookup<T> {
    fn new(texts: T) -> Self {
        Self { labels: vec![None; texts.as_ref().len()], texts }
    }

    fn label(&mut self, code: u16, labels: &mut Labels) -> Label {
        let code = usize::from(code);
        *self.labels[code].get_or_insert_with(|| labels.label(&self.texts.as_ref()[code]))
    }
}

/// A row of a batch, with what its ids stand for.
#[derive(Clone, Copy, Debug)]
struct Identified {
    place: u32,
    slot: Slot,
    id_hash: u64,
}

#[inline(never)]
fn identify(devices: &mut Devices, part: &Part<'_>) -> Vec<Identified> {
    let event_id = part.batch.event_ids.reader(part.batch.len());
    let slots = find_devices(devices, part);
    let identified = part.rows.iter().zip(slots).map(|(routed, slot)| {
        let id = event_id(routed.row as usize);
        prefetch::text_after(id);
        prefetch::line(devices.intake.as_ptr().wrapping_add(slot as usize));
        Identified { place: routed.row, slot, id_hash: id_hash(id) }
    });
    identified.collect()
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
        self.aside.clear();
        let mut codes = Codes::new(part.batch, &self.cleaner);
        let identified = identify(&mut self.devices, part);
        let nameless = self.devices.directory.find(Address::of(&[], 1).hash, &[]);
        let mut rest = &identified[..];
        while let Some((row, after)) = rest.split_first() {
            self.clean_row(part, &mut codes, *row);
            rest = after;
            if self.pipeline.failures.is_empty() {
                rest = &rest[self.take_plain_rows(part, &codes, rest, nameless)..];
            }
        }
        self.apply_row_rules(part.batch);
    }

    /// Takes the rows for which [`clean_row`](Self::clean_row) would find nothing special, up to
    /// the first that is in doubt, and returns their number. This loop makes no calls.
    #[inline(never)]
    fn take_plain_rows(
        &mut self,
        part: &Part<'_>,
        codes: &Codes<'_>,
        rows: &[Identified],
        nameless: Option<Slot>,
    ) -> usize {
        let (read, producer) = (part.batch.reader_without_ids(), part.producer);
        let (promised, cleaner) = (self.clocks.of(producer), &self.cleaner);
        let (no_id, no_device) = (id_hash(&[]), nameless.unwrap_or(Slot::MAX));
        let (kind_fates, intakes) = (&codes.kind_fates[..], &mut self.devices.intake[..]);
        let (statuses, sensors) = (&codes.statuses.labels[..], &codes.sensors.labels[..]);
        let plain = rows.iter().map_while(|&Identified { place, slot, id_hash }| {
            let (row, intake) = (read(place as usize), &mut intakes[slot as usize]);
            let (status, sensor) =
                (statuses[usize::from(row.status)]?, sensors[usize::from(row.sensor)]?);
            let (timestamp, arrival) = (row.timestamp, row.arrival.max(intake.latest_arrival));
            let is_plain = kind_fates[usize::from(row.kind)] == Fate::Kept
                && id_hash != no_id
                && slot != no_device
                && intake.producer == producer
                && row.arrival > promised
                && timestamp != FleetTime::MIN
                && cleaner.form(true, Some(timestamp), arrival) == Fate::Kept;
            is_plain.then(|| {
                intake.latest_arrival = arrival;
                let reading = Reading { timestamp, status, sensor, value: row.value };
                CleanRow { place, slot, reading, arrival, key_hash: id_hash }
            })
        });
        let before = self.rows.len();
        self.rows.extend(plain);
        self.rows.len() - before
    }

    /// Decides the fate of any row.
    fn clean_row(&mut self, part: &Part<'_>, codes: &mut Codes<'_>, ids: Identified) {
        let Identified { place, slot, id_hash } = ids;
        let row = part.batch.reader()(place as usize);
        let mut arrival = row.arrival.max(self.clocks.of(part.producer) + Span::from_micros(1));
        self.meters.raised_rows += u64::from(arrival > row.arrival);
        // Rows without a device id share a slot, but no clock.
        let latest = self.arrive(slot, arrival, part.producer);
        if !row.device_id.is_empty() {
            arrival = latest;
        }
        let needs_id = || {
            let rules = self.row_rules.as_ref();
            rules.is_none_or(|all| all.get(self.devices.directory.id(slot)).key().has_id())
        };
        let has_ids = !row.device_id.is_empty() && (!row.event_id.is_empty() || !needs_id());
        let (timestamp, status_fate) = (row.timestamp, codes.status_fates[usize::from(row.status)]);
        let mut fate = self
            .cleaner
            .form(has_ids, Some(timestamp).filter(|time| *time != FleetTime::MIN), arrival)
            .min(status_fate)
            .min(codes.kind_fates[usize::from(row.kind)]);
        if failure_at(&self.pipeline.failures, arrival).is_some_and(|it| !it.transactional) {
            fate = Fate::PolicyFailed;
        }
        if fate == Fate::Kept {
            let status = codes.statuses.label(row.status, &mut self.labels);
            let sensor = codes.sensors.label(row.sensor, &mut self.labels);
            let reading = Reading { timestamp, status, sensor, value: row.value };
            self.rows.push(CleanRow { place, slot, reading, arrival, key_hash: id_hash });
        } else {
            self.aside.push(ClassifiedRow { row: place, slot, arrival, fate });
            if let (Some(watches), [Fate::Ignored, Fate::Ignored]) =
                (&mut self.watches, [fate, status_fate])
            {
                watches.heartbeats.push(Heartbeat { place, slot, timestamp, arrival });
            }
        }
    }

    /// Rounds the values, and gives each row the status and the dedup key that its rules ask for.
    fn apply_row_rules(&mut self, batch: &Batch) {
        let Some(rules) = &self.row_rules else {
            for row in &mut self.rows {
                row.reading.value = round_value(row.reading.value);
            }
            return;
        };
        let event_id = batch.event_ids.reader(batch.len());
        for CleanRow { place, reading, key_hash, .. } in &mut self.rows {
            let place = *place as usize;
            let (rule, sensor) =
                (rules.get(batch.device_ids.text(place)), self.labels.text(reading.sensor));
            *key_hash = rule.key().hash(event_id(place), sensor, reading.timestamp);
            *reading = rule.apply(*reading, sensor);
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
