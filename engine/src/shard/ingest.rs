//! The row path: one timed pass per layer over a shard's part of a batch.

use std::borrow::Cow;
use std::time::Instant;

use dwellbench_proto::{Batch, Fate, FleetTime, Layer, Span, View, kept_digest, prefetch};

use super::producers::{Clock, ProducerId};
use super::routing::Routed;
use super::watches::ShardView;
use super::{ClassifiedRow, Devices, Feeds, KeptRows, OtherFates, Shard, Slot};
use crate::layers::{Current, Position, Reading, Rollup, Runs, SeenIds};

/// How many rows ahead a pass asks for a device's state.
pub(super) const FAR_AHEAD: usize = 32;
/// How many rows ahead it asks for what that state points to.
const NEAR_AHEAD: usize = 16;

/// A shard's part of a batch.
pub(crate) struct Part<'a> {
    pub batch: &'a Batch,
    pub rows: &'a [Routed],
    pub producer: ProducerId,
    /// The producer's clock after this batch.
    pub clock: Clock,
    pub position: Position,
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
    pub key_hash: u64,
}

impl CleanRow {
    pub fn classified(&self, fate: Fate) -> ClassifiedRow {
        ClassifiedRow { row: self.place, slot: self.slot, arrival: self.arrival, fate }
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
            prefetch::head(states, far.slot as usize);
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
        self.clocks.position = part.position;
        if let Some(edits) =
            self.feeds.advance(part.producer, &self.devices, &self.clocks, &self.labels)
        {
            self.meters.lap(Layer::Feed, edits);
        }
        if let Some(watches) = &mut self.watches {
            let (devices, clocks) = (&self.devices, &self.clocks);
            let shard = ShardView { devices, clocks, labels: &self.labels, table: &self.table };
            let rows = watches.advance(&self.rows, part.producer, shard);
            self.meters.lap(Layer::Alerts, rows);
        }
        self.expire(part.rows.len(), part.clock.time);
        self.meters.finish();
    }

    /// Leaves the kept rows in `self.rows`.
    pub(super) fn deduplicate(&mut self) {
        let Devices { seen, kept, other_fates, .. } = &mut self.devices;
        let kept = dedup_pass(&mut self.rows, seen, (kept, other_fates), self.pipeline.lookback);
        self.rows.truncate(kept);
    }

    fn update_views(&mut self) {
        let rows_of = |view| arrived_from(&self.rows, self.pipeline.view_from(view));

        let rows = &rows_of(View::Current);
        current_pass(rows, &mut self.devices.current);
        self.meters.lap(Layer::Current, rows.len());

        let rows = &rows_of(View::Rollup);
        rollup_pass(rows, &mut self.devices.rollups, self.pipeline.bin);
        self.meters.lap(Layer::Rollup, rows.len());

        let rows = &rows_of(View::Changes);
        changes_pass(rows, &mut self.devices.runs, &mut self.feeds);
        self.meters.lap(Layer::Changes, rows.len());
    }
}

// The passes are never inlined. The compiler then knows that their slices do not overlap, and a
// profiler can tell the layers apart. `compare --instructions` finds them by their names.

/// Moves the kept rows to the front, and returns their number.
#[inline(never)]
fn dedup_pass(
    rows: &mut [CleanRow],
    seen: &mut [SeenIds],
    (kept_rows, other_fates): (&mut [KeptRows], &mut [OtherFates]),
    lookback: Span,
) -> usize {
    let mut kept = 0;
    for place in 0..rows.len() {
        if let Some(far) = rows.get(place + FAR_AHEAD) {
            prefetch::element(seen, far.slot);
            prefetch::line(kept_rows.as_ptr().wrapping_add(far.slot as usize));
        }
        if let Some(near) = rows.get(place + NEAR_AHEAD) {
            seen[near.slot as usize].prefetch(near.key_hash);
        }
        let row = &rows[place];
        if seen[row.slot as usize].admit(row.key_hash, row.arrival, lookback) {
            let digest = kept_digest(row.key_hash, row.reading.timestamp, row.arrival);
            let counted = &mut kept_rows[row.slot as usize];
            *counted =
                KeptRows { count: counted.count + 1, digest: counted.digest.wrapping_add(digest) };
            rows[kept] = *row;
            kept += 1;
        } else {
            other_fates[row.slot as usize][Fate::Duplicate as usize] += 1;
        }
    }
    kept
}

#[inline(never)]
fn current_pass(rows: &[CleanRow], current: &mut [Current]) {
    // So short a loop overlaps its cache misses unaided.
    for row in rows {
        current[row.slot as usize].add(&row.reading);
    }
}

#[inline(never)]
fn rollup_pass(rows: &[CleanRow], rollups: &mut [Rollup], bin: Span) {
    pass(
        rows,
        rollups,
        |rollup, row| rollup.prefetch(row.reading.sensor),
        |rollup, row| rollup.add(&row.reading, row.arrival, bin),
    );
}

#[inline(never)]
fn changes_pass(rows: &[CleanRow], runs: &mut [Runs], feeds: &mut Feeds) {
    pass(
        rows,
        runs,
        |runs, _| runs.prefetch(),
        |runs, row| {
            let on_edit = |edit| feeds.note_edit(row.slot, row.arrival, edit);
            runs.add(row.reading.timestamp, row.reading.status, row.arrival, on_edit);
        },
    );
}
