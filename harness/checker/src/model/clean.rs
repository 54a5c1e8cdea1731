//! Layer 1: clean and route.

use dwellbench_proto::{
    Counts, DedupKey, Fate, FleetTime, Pipeline, Row, RowRules, StatusFrom, id_hash,
};
use rustc_hash::FxHashMap;

use super::{elapsed, length};
use crate::digest::{mix, text_hash};

/// The index of the empty status.
pub(crate) const NO_STATUS: usize = 0;

/// A row after layer 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CleanRow<'a> {
    pub event_id: &'a str,
    pub id_hash: u64,
    /// Means nothing in a malformed row.
    pub timestamp: FleetTime,
    pub arrival: FleetTime,
    /// An index into [`Cleaned::statuses`].
    pub status: usize,
    pub sensor: &'a str,
    pub value: Option<f64>,
    /// The fate that layer 1 gives; none for telemetry, which layer 2 decides.
    pub routed: Option<Fate>,
}

impl<'a> CleanRow<'a> {
    /// Returns what a copy of the row has in common with it.
    pub fn key(&self, key: DedupKey) -> (&'a str, Option<FleetTime>) {
        let text = if key == DedupKey::Timestamp { self.sensor } else { self.event_id };
        (text, (key != DedupKey::Id).then_some(self.timestamp))
    }
}

/// One device's rows after layer 1.
#[derive(Clone, Debug)]
pub(super) struct Cleaned<'a> {
    /// It is empty if no row has one.
    pub device_id: &'a str,
    pub rules: RowRules,
    pub rows: Vec<CleanRow<'a>>,
    pub statuses: Vec<String>,
    pub without_device: Counts,
    /// Of the rows as they were delivered.
    pub digest: u64,
}

impl<'a> Cleaned<'a> {
    pub fn new(given: impl Iterator<Item = Row<'a>>, pipeline: &Pipeline, now: FleetTime) -> Self {
        let mut rows = Vec::with_capacity(given.size_hint().0);
        let mut codes = FxHashMap::from_iter([(String::new(), NO_STATUS)]);
        let mut statuses = Memo::new(|raw| read_status(raw, &mut codes, pipeline));
        let mut kinds = Memo::new(|raw| route_kind(raw, pipeline));
        let (mut sensors, mut devices) = (Memo::new(|_| ()), Memo::new(|_| ()));
        let (mut latest, mut without_device, mut digest) =
            (FleetTime::MIN, Counts::default(), 0_u64);
        let (mut device_id, mut rules) = ("", RowRules::default());
        let mut scale = rules.decimals.scale();
        for row in given {
            if device_id.is_empty() && !row.device_id.is_empty() {
                (device_id, rules) = (row.device_id, pipeline.row_rules_of(row.device_id));
                scale = rules.decimals.scale();
            }
            let (status_hash, (status, ignored)) = statuses.get(row.status);
            let (kind_hash, by_kind) = kinds.get(row.kind);
            let id_hash = id_hash(row.event_id.as_bytes());
            let (device_hash, sensor_hash) =
                (devices.get(row.device_id).0, sensors.get(row.sensor).0);
            let texts = [id_hash, device_hash, kind_hash, status_hash, sensor_hash];
            digest = digest.wrapping_add(row_hash(&row, texts));

            let mut arrival = row.arrival.unwrap_or(now);
            if !row.device_id.is_empty() {
                arrival = arrival.max(latest);
                latest = arrival;
            }
            let (arrival, failed) = meet_failures(arrival, pipeline);
            if row.device_id.is_empty() {
                without_device[failed.unwrap_or(Fate::Malformed)] += 1;
            }
            rows.push(CleanRow {
                event_id: row.event_id,
                id_hash,
                timestamp: row.timestamp.unwrap_or(FleetTime::MIN),
                arrival,
                status,
                sensor: row.sensor,
                value: row.value.and_then(|value| round(value, scale)),
                routed: failed
                    .or_else(|| reject(&row, arrival, pipeline, rules.dedup_key))
                    .or(ignored.then_some(Fate::Ignored))
                    .or(by_kind),
            });
        }
        if let Some(rule) = &rules.status_from {
            replace_statuses(&mut rows, rule, &mut codes);
        }
        let mut statuses = vec![String::new(); codes.len()];
        for (status, code) in codes {
            statuses[code] = status;
        }
        Self { device_id, rules, rows, statuses, without_device, digest }
    }
}

/// Gives each telemetry row the status that its value stands for.
fn replace_statuses(
    rows: &mut [CleanRow<'_>],
    rule: &StatusFrom,
    codes: &mut FxHashMap<String, usize>,
) {
    let [(high, above), (low, below)] = [rule.above(), rule.below()].map(|(status, limit)| {
        let next = codes.len();
        (*codes.entry(status.to_owned()).or_insert(next), limit)
    });
    for row in rows.iter_mut().filter(|row| row.routed.is_none()) {
        row.status = match row.value.filter(|_| rule.sensor().is_none_or(|it| it == row.sensor)) {
            Some(value) if value > above => high,
            Some(value) if value < below => low,
            _ => NO_STATUS,
        };
    }
}

/// The index of a status once it is clean, and whether rows with it are ignored.
fn read_status(
    raw: &str,
    codes: &mut FxHashMap<String, usize>,
    pipeline: &Pipeline,
) -> (usize, bool) {
    let status = clean_status(raw);
    let ignored = is_among(&status, &pipeline.ignored_statuses);
    let next = codes.len();
    (*codes.entry(status).or_insert(next), ignored)
}

/// Whether a clean status is among the names of a setting.
pub(crate) fn is_among(status: &str, names: &[String]) -> bool {
    names.iter().any(|name| clean_status(name) == status)
}

fn clean_status(raw: &str) -> String {
    raw.trim().to_uppercase()
}

pub(crate) fn clean_kind(raw: &str) -> String {
    match raw.trim() {
        "" => "telemetry".to_owned(),
        kind => kind.to_lowercase(),
    }
}

fn route_kind(raw: &str, pipeline: &Pipeline) -> Option<Fate> {
    let kind = clean_kind(raw);
    let among = |names: &[String]| names.iter().any(|name| clean_kind(name) == kind);
    if among(&pipeline.ignored_kinds) {
        Some(Fate::Ignored)
    } else if among(&pipeline.alarm_kinds) {
        Some(Fate::Alarm)
    } else if among(&pipeline.telemetry_kinds) {
        None
    } else {
        Some(Fate::Unrecognised)
    }
}

/// When a row lands, and its fate if the policy fails it. A run's end must lie in no stretch.
fn meet_failures(arrival: FleetTime, pipeline: &Pipeline) -> (FleetTime, Option<Fate>) {
    match pipeline.failures.iter().find(|failure| (failure.from..failure.to).contains(&arrival)) {
        Some(failure) if failure.transactional => (failure.to, None),
        failure => (arrival, failure.map(|_| Fate::PolicyFailed)),
    }
}

/// The two fates that come before any label is looked at.
fn reject(row: &Row<'_>, arrival: FleetTime, pipeline: &Pipeline, key: DedupKey) -> Option<Fate> {
    let named =
        !row.device_id.is_empty() && (!row.event_id.is_empty() || key == DedupKey::Timestamp);
    let Some(timestamp) = row.timestamp.filter(|time| named && *time != FleetTime::MIN) else {
        return Some(Fate::Malformed);
    };
    (elapsed(arrival, timestamp) > length(pipeline.future_limit)).then_some(Fate::Quarantined)
}

fn round(value: f64, scale: Option<f64>) -> Option<f64> {
    let rounded = scale.map_or(value, |scale| (value * scale).round() / scale);
    // Adding zero turns a negative zero into the positive one.
    Some(rounded + 0.0).filter(|rounded| rounded.is_finite())
}

/// The value counts as it is rounded to tenths, since its last digits depend on the platform's maths.
fn row_hash(row: &Row<'_>, texts: [u64; 5]) -> u64 {
    let time = |time: Option<FleetTime>| time.unwrap_or(FleetTime::MIN).0.cast_unsigned();
    let value = row.value.and_then(|value| round(value, Some(10.0))).map_or(u64::MAX, f64::to_bits);
    let [id, device, kind, status, sensor] = texts;
    mix([id, device, kind, status, sensor, time(row.timestamp), time(row.arrival), value])
}

/// Hashes and reads each distinct label once.
struct Memo<'a, T, F> {
    read: F,
    last: Option<(&'a str, (u64, T))>,
    known: FxHashMap<&'a str, (u64, T)>,
}

impl<'a, T: Copy, F: FnMut(&'a str) -> T> Memo<'a, T, F> {
    fn new(read: F) -> Self {
        Self { read, last: None, known: FxHashMap::default() }
    }

    fn get(&mut self, raw: &'a str) -> (u64, T) {
        match self.last {
            Some((last, found)) if std::ptr::eq(last, raw) => found,
            _ => {
                let read = || (text_hash(raw), (self.read)(raw));
                let found = *self.known.entry(raw).or_insert_with(read);
                self.last = Some((raw, found));
                found
            }
        }
    }
}
