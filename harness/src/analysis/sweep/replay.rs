//! Takes one device's rows through the engine's layers, under every setting. It knows no truth.
//!
//! The rows are cleaned once and deduplicated once per lookback. Only a lookback that keeps other
//! rows than the one before builds runs again, and a dwell replays only the edits to those runs.

use std::collections::HashMap;

use dwellbench_checker::{Change, FeedMessage};
use dwellbench_engine::layers::{self, Cleaner, Edit, Feed, Label, Labels, Runs, SeenIds};
use dwellbench_engine::layers::{Reading, RowRule, RunDwell};
use dwellbench_proto::{
    ByPrefix, DedupKey, DeviceDwell, Fate, FleetTime, Pipeline, Row, Span, id_hash,
};

/// Replays one device after another.
#[derive(Debug)]
pub struct Replayer {
    cleaner: Cleaner,
    row_rules: Option<ByPrefix<RowRule>>,
    now: FleetTime,
    labels: Labels,
    statuses: Memo<(Label, Fate)>,
    kinds: Memo<Fate>,
    delivered: usize,
    telemetry: Vec<Telemetry>,
}

/// A row that passed layer 1.
#[derive(Clone, Copy, Debug)]
pub struct Telemetry {
    /// Its place in the order of delivery.
    pub row: usize,
    pub id_hash: u64,
    pub key_hash: u64,
    pub timestamp: FleetTime,
    pub arrival: FleetTime,
    pub status: Label,
}

/// What layer 2 did under one lookback.
#[derive(Debug)]
pub struct Deduplicated {
    /// The index of the lookback.
    pub lookback: usize,
    pub kept: u64,
    pub duplicates: u64,
    /// Within the lookback, at the end.
    pub ids_held: u64,
    pub bytes: u64,
    /// For each row in order of delivery.
    is_kept: Vec<bool>,
}

/// The runs that one set of kept rows makes.
#[derive(Debug)]
pub struct Shaped<'r> {
    replayer: &'r Replayer,
    runs: Runs,
    /// Each with the arrival of the row that made it.
    edits: Vec<(Edit, FleetTime)>,
}

/// What layer 3 gives under one dwell.
#[derive(Debug, Default)]
pub struct Answer<'r> {
    /// Whether any kept row has one.
    pub has_status: bool,
    pub changes: Vec<Change<'r>>,
    pub feed: Vec<FeedMessage<'r>>,
}

impl Replayer {
    /// `pipeline` says how to clean. A row without an arrival arrives at `now`.
    pub fn new(pipeline: &Pipeline, now: FleetTime) -> Self {
        let mut labels = Labels::default();
        let row_rules = pipeline.has_row_rules().then(|| pipeline.row_rules());
        Self {
            cleaner: Cleaner::new(pipeline),
            row_rules: row_rules.map(|all| all.map(|rules| RowRule::new(rules, &mut labels))),
            now,
            labels,
            statuses: Memo::default(),
            kinds: Memo::default(),
            delivered: 0,
            telemetry: Vec::new(),
        }
    }

    /// Turns to the device that has these rows, in order of delivery.
    pub fn load<'a>(&mut self, rows: impl Iterator<Item = Row<'a>>) {
        self.telemetry.clear();
        self.delivered = 0;
        let mut arrival = FleetTime::MIN;
        for (place, row) in rows.enumerate() {
            self.delivered += 1;
            if row.device_id.is_empty() {
                continue;
            }
            arrival = arrival.max(row.arrival.unwrap_or(self.now));
            let (status, by_status) = self.statuses.get(row.status, || {
                let (status, fate) = self.cleaner.status(row.status);
                (self.labels.label(&status), fate)
            });
            let by_kind = self.kinds.get(row.kind, || self.cleaner.kind(row.kind));
            let rule = self.row_rules.as_ref().map(|rules| rules.get(row.device_id));
            let key = rule.map_or(DedupKey::Id, RowRule::key);
            let has_ids = !row.event_id.is_empty() || !key.has_id();
            let by_form = self.cleaner.form(has_ids, row.timestamp, arrival);
            if let (Fate::Kept, Some(timestamp)) =
                (by_form.min(by_status).min(by_kind), row.timestamp)
            {
                let id_hash = id_hash(row.event_id.as_bytes());
                let mut clean = Telemetry {
                    row: place,
                    id_hash,
                    key_hash: id_hash,
                    timestamp,
                    arrival,
                    status,
                };
                if let Some(rule) = rule {
                    clean.key_hash = key.hash(row.event_id.as_bytes(), row.sensor, timestamp);
                    clean.status = rule.apply(as_sent(&row, &clean), row.sensor).status;
                }
                self.telemetry.push(clean);
            }
        }
    }

    /// Returns the rounded value of a row, given what it became in layer 1. NaN is a missing one.
    pub fn value(&self, row: &Row<'_>, clean: &Telemetry) -> f64 {
        let sent = as_sent(row, clean);
        match &self.row_rules {
            Some(rules) => rules.get(row.device_id).apply(sent, row.sensor).value,
            None => layers::round_value(sent.value),
        }
    }

    /// Returns these dwells for the statuses that the loaded rows have.
    pub fn run_dwell(&self, dwell: &DeviceDwell) -> RunDwell {
        RunDwell::new(dwell, |status| self.labels.find(status))
    }

    /// The device's rows that passed layer 1, in order of delivery.
    pub fn telemetry(&self) -> &[Telemetry] {
        &self.telemetry
    }

    /// The text of a status among them.
    pub fn status(&self, label: Label) -> &str {
        self.labels.text(label)
    }

    /// Calls `visit` for each stretch of lookbacks that keep the same rows.
    pub fn replay(&self, lookbacks: &[Span], mut visit: impl FnMut(&[Deduplicated], &Shaped<'_>)) {
        let deduplicate = |(index, lookback): (usize, &Span)| self.deduplicate(index, *lookback);
        let deduplicated: Vec<_> = lookbacks.iter().enumerate().map(deduplicate).collect();
        for alike in deduplicated.chunk_by(|a, b| a.is_kept == b.is_kept) {
            visit(alike, &self.shape(&alike[0]));
        }
    }

    fn deduplicate(&self, index: usize, lookback: Span) -> Deduplicated {
        let (mut seen, mut is_kept) = (SeenIds::default(), vec![false; self.delivered]);
        let (mut kept, mut ids_held) = (0, 0);
        for row in &self.telemetry {
            if seen.admit(row.key_hash, row.arrival, lookback) {
                is_kept[row.row] = true;
                kept += 1;
                ids_held += u64::from(self.now.since(row.arrival) <= lookback);
            }
        }
        let (duplicates, bytes) = (self.telemetry.len() as u64 - kept, seen.bytes() as u64);
        Deduplicated { lookback: index, kept, duplicates, ids_held, bytes, is_kept }
    }

    fn shape(&self, deduplicated: &Deduplicated) -> Shaped<'_> {
        let (mut runs, mut edits) = (Runs::default(), Vec::new());
        for row in self.telemetry.iter().filter(|row| deduplicated.keeps(row.row)) {
            let note = |edit| edits.push((edit, row.arrival));
            runs.add(row.timestamp, row.status, row.arrival, note);
        }
        Shaped { replayer: self, runs, edits }
    }
}

fn as_sent(row: &Row<'_>, &Telemetry { timestamp, status, .. }: &Telemetry) -> Reading {
    Reading { timestamp, status, sensor: Label::NONE, value: row.value.unwrap_or(f64::NAN) }
}

impl Deduplicated {
    /// Whether the row at this place in the order of delivery is kept.
    pub fn keeps(&self, row: usize) -> bool {
        self.is_kept[row]
    }
}

impl<'r> Shaped<'r> {
    /// The changes at the end, with no window.
    pub fn changes(&self, dwell: &DeviceDwell) -> Vec<Change<'r>> {
        self.changes_by(&self.replayer.run_dwell(dwell))
    }

    fn changes_by(&self, dwell: &RunDwell) -> Vec<Change<'r>> {
        let mut changes = Vec::new();
        let now = self.replayer.now;
        self.runs.changes_by(now, dwell, Span::UNLIMITED, |row| changes.push(self.named(row)));
        changes
    }

    fn named(&self, change: layers::Change) -> Change<'r> {
        let labels = &self.replayer.labels;
        Change {
            changed_at: change.changed_at,
            previous_status: labels.text(change.previous_status),
            status: labels.text(change.status),
        }
    }

    /// The same changes, and the whole feed.
    pub fn answer(&self, dwell: &DeviceDwell) -> Answer<'r> {
        let dwell = self.replayer.run_dwell(dwell);
        let (has_status, changes) = (!self.edits.is_empty(), self.changes_by(&dwell));
        let mut answer = Answer { has_status, changes, feed: Vec::new() };
        let mut send = |layers::FeedMessage { at, retracted, change }| {
            answer.feed.push(FeedMessage { at, retracted, change: self.named(change) });
        };
        let mut feed = Feed::with_dwell(dwell);
        for &(edit, arrival) in &self.edits {
            feed.edit(edit, arrival, &mut send);
        }
        feed.advance(self.replayer.now, &mut send);
        answer
    }
}

/// Judges each distinct label once. Most rows repeat the label of the one before.
#[derive(Debug)]
struct Memo<T> {
    last_label: String,
    last: Option<T>,
    known: HashMap<String, T>,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { last_label: String::new(), last: None, known: HashMap::new() }
    }
}

impl<T: Copy> Memo<T> {
    fn get(&mut self, label: &str, judge: impl FnOnce() -> T) -> T {
        if let Some(last) = self.last.filter(|_| self.last_label == label) {
            return last;
        }
        let known = self.known.get(label).copied();
        label.clone_into(&mut self.last_label);
        let judged = known.unwrap_or_else(|| *self.known.entry(label.into()).or_insert(judge()));
        *self.last.insert(judged)
    }
}
