//! The model of the tables: which rows each must list, and with what fates.
//!
//! Raw lists every row of a run, so a table is held as a count and a digest for each device.

use std::fmt;
use std::ops::Range;

use dwellbench_proto::{Fate, FleetTime, Pipeline, Row, Span, TableRows, table};
use dwellbench_simulator::{Fleet, History};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::digest::{mix, text_hash};
use crate::model::{clean_kind, elapsed, length};
use crate::{Conformance, DeviceModel, Digest, Layer};

/// Some rows of one table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Summary {
    rows: u64,
    digest: Digest,
}

impl Summary {
    /// A device's rows have an order. Those without a device id come from many, and have none.
    fn add(&mut self, row: &Row<'_>, fate: Fate) {
        let place = if row.device_id.is_empty() { 0 } else { self.rows };
        let [id, device, kind, status, sensor] =
            [row.event_id, row.device_id, row.kind, row.status, row.sensor].map(text_hash);
        let [timestamp, arrival] = [row.timestamp, row.arrival]
            .map(|time| time.unwrap_or(FleetTime::MIN).0.cast_unsigned());
        // The last digits of a simulated value depend on the platform's maths.
        let value = row.value.filter(|value| !value.is_nan());
        let value = value.map_or(u64::MAX, |value| ((value * 1e6).round() + 0.0).to_bits());
        let words =
            [place, id, device, kind, status, sensor, timestamp, arrival, value, fate as u64];
        self.rows += 1;
        self.digest += Digest(mix(words));
    }
}

/// What a target lists in one table, of the rows that its retention guarantees.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    table: String,
    retention: Span,
    now: FleetTime,
    devices: FxHashMap<String, Summary>,
}

impl Listing {
    /// An empty one for each table that a pipeline holds at `now`.
    pub fn of_each_table(pipeline: &Pipeline, durable: bool, now: FleetTime) -> Vec<Self> {
        let side =
            pipeline.side_tables().into_iter().map(|name| (name, pipeline.table_retention(name)));
        let from_the_log = [
            (table::RAW, pipeline.raw_retention(durable)),
            (table::TELEMETRY, pipeline.telemetry_retention(durable)),
        ];
        let held = from_the_log.into_iter().chain(side).filter(|(_, span)| *span > Span::ZERO);
        let empty = |(name, retention): (&str, _)| Self {
            table: name.to_owned(),
            retention,
            now,
            devices: FxHashMap::default(),
        };
        held.map(empty).collect()
    }

    /// The name of the table.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// Takes the next page of the table.
    pub fn add(&mut self, page: &TableRows) {
        for (row, fate) in page.iter() {
            if !self.retains(&row) {
                continue;
            }
            match self.devices.get_mut(row.device_id) {
                Some(summary) => summary.add(&row, fate),
                None => self.devices.entry(row.device_id.to_owned()).or_default().add(&row, fate),
            }
        }
    }

    fn retains(&self, row: &Row<'_>) -> bool {
        row.arrival.is_none_or(|arrival| elapsed(arrival, self.now) < length(self.retention))
    }

    fn layer(&self) -> Layer {
        if self.table == table::RAW { Layer::Raw } else { Layer::Tables }
    }

    fn compare(&self, device: &str, expected: Summary, conformance: &mut Conformance) {
        let found = self.devices.get(device).copied().unwrap_or_default();
        let tally = conformance.tally(self.layer());
        tally.rows += expected.rows;
        tally.digest += found.digest;
        if found != expected {
            let [expected, found] = [expected, found].map(|summary| InTable(summary, &self.table));
            tally.differ(Some(device), Some(&expected), Some(&found));
        }
    }
}

struct InTable<'a>(Summary, &'a str);

impl fmt::Display for InTable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows in {} (digest {})", self.0.rows, self.1, self.0.digest)
    }
}

/// The table beside raw that a row lands in.
fn destination<'a>(pipeline: &'a Pipeline, fate: Fate, kind: &str) -> Option<&'a str> {
    let routed = || {
        let kind = clean_kind(kind);
        let mut tables = pipeline.tables.iter();
        let found = tables.find(|(_, table)| table.kinds.iter().any(|it| clean_kind(it) == kind));
        found.map(|(name, _)| name.as_str())
    };
    match fate {
        Fate::PolicyFailed => None,
        Fate::Malformed => Some(table::ERRORS),
        Fate::Quarantined => Some(table::QUARANTINE),
        Fate::Kept | Fate::Duplicate => Some(table::TELEMETRY),
        Fate::Ignored => routed(),
        Fate::Alarm => routed().or(Some(table::ALARMS)),
        Fate::Unrecognised => routed().or(Some(table::ERRORS)),
    }
}

/// Holds what a target lists against a simulated fleet. Any number of threads can share one.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the types say it")]
pub struct TableChecker<'a> {
    pub fleet: &'a Fleet,
    pub pipeline: &'a Pipeline,
    pub listings: &'a [Listing],
}

/// What was found for some devices.
#[derive(Debug, Serialize, Deserialize)]
pub struct TableFindings {
    conformance: Conformance,
    /// For each listing, the rows that it must have without a device id.
    without_device: Vec<Summary>,
}

impl TableFindings {
    /// With what was found for other devices in the same tables.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        self.conformance.merge(other.conformance);
        for (own, other) in self.without_device.iter_mut().zip(other.without_device) {
            own.rows += other.rows;
            own.digest += other.digest;
        }
        self
    }
}

impl TableChecker<'_> {
    /// Judges the devices with these indexes.
    pub fn check(&self, devices: Range<u32>) -> TableFindings {
        let mut conformance = Conformance::of_no_layer();
        let mut without_device = vec![Summary::default(); self.listings.len()];
        let mut history = History::default();
        for index in devices {
            self.fleet.history(index, &mut history);
            let expected = self.model(&history, &mut without_device);
            for (listing, expected) in self.listings.iter().zip(expected) {
                listing.compare(history.device_id(), expected, &mut conformance);
            }
            conformance.layers.values_mut().for_each(|tally| tally.devices += 1);
        }
        TableFindings { conformance, without_device }
    }

    fn model(&self, history: &History, without_device: &mut [Summary]) -> Vec<Summary> {
        let model = DeviceModel::new(history.rows(), self.pipeline, self.fleet.end());
        let mut own = vec![Summary::default(); self.listings.len()];
        for ((sent, clean), &fate) in history.rows().zip(model.rows()).zip(model.fates()) {
            let sent = Row { arrival: Some(clean.arrival), ..sent };
            let destination = destination(self.pipeline, fate, sent.kind);
            let summaries =
                if sent.device_id.is_empty() { &mut *without_device } else { &mut *own };
            for (listing, summary) in self.listings.iter().zip(summaries) {
                let lands = listing.table == table::RAW || destination == Some(&listing.table);
                if !lands || !listing.retains(&sent) {
                    continue;
                }
                if listing.table == table::TELEMETRY {
                    let (kind, status) = (&clean_kind(sent.kind), &model.statuses()[clean.status]);
                    summary.add(&Row { kind, status, value: clean.value, ..sent }, fate);
                } else {
                    summary.add(&sent, fate);
                }
            }
        }
        own
    }

    /// The listings without the rows of `devices`, which is all that [`Self::conclude`] needs.
    pub fn beyond(&self, devices: &Range<u32>) -> Vec<Listing> {
        let was_sent = |id: &str| self.fleet.index_of(id).is_some_and(|at| devices.contains(&at));
        let beyond = |listing: &Listing| {
            let others = listing.devices.iter().filter(|(id, _)| !was_sent(id));
            let devices = others.map(|(id, summary)| (id.clone(), *summary)).collect();
            Listing { table: listing.table.clone(), devices, ..*listing }
        };
        self.listings.iter().map(beyond).collect()
    }

    /// Takes what was found for all of `devices`. Rows of any other device are differences.
    pub fn conclude(&self, devices: &Range<u32>, parts: Vec<TableFindings>) -> Conformance {
        let TableFindings { mut conformance, without_device } =
            parts.into_iter().fold(self.check(0..0), TableFindings::merge);
        for (listing, expected) in self.beyond(devices).iter().zip(without_device) {
            listing.compare("", expected, &mut conformance);
            for id in listing.devices.keys().filter(|id| !id.is_empty()) {
                listing.compare(id, Summary::default(), &mut conformance);
            }
        }
        conformance
    }
}
