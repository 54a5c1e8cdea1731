//! What each lookback leaks and loses. A file shows that by itself, if it has ids and arrivals.

use dwellbench_files::is_copy;
use dwellbench_proto::Row;
use rustc_hash::FxHashMap;

use super::split::{PARTS, Split};
use crate::analysis::sweep::replay::{Deduplicated, Telemetry};

/// The counts of one lookback in one part of the file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Copies {
    pub resends: u64,
    pub leaked: u64,
    pub lost: u64,
    pub kept: u64,
}

/// The readings of one device.
pub struct Readings<'a> {
    telemetry: &'a [Telemetry],
    originals: Vec<usize>,
    /// Each row has the part in which it arrived.
    parts: Vec<usize>,
}

impl Copies {
    pub fn merge(&mut self, other: Self) {
        self.resends += other.resends;
        self.leaked += other.leaked;
        self.lost += other.lost;
        self.kept += other.kept;
    }
}

/// Returns, for each row of the `telemetry`, the index of the first row that brought its reading.
pub fn originals(rows: &[Row<'_>], telemetry: &[Telemetry]) -> Vec<usize> {
    let (mut by_timestamp, mut latest) = (FxHashMap::default(), FxHashMap::<_, usize>::default());
    let original = |(at, row): (usize, &Telemetry)| {
        let id = (row.id_hash, rows[row.row].sensor);
        *by_timestamp.entry((id, row.timestamp)).or_insert_with(|| {
            let earlier = latest.entry(id).or_insert(at);
            if !is_copy(&rows[row.row], &rows[telemetry[*earlier].row]) {
                *earlier = at;
            }
            *earlier
        })
    };
    telemetry.iter().enumerate().map(original).collect()
}

impl<'a> Readings<'a> {
    pub fn new(rows: &[Row<'_>], telemetry: &'a [Telemetry], device: usize, split: &Split) -> Self {
        let parts = telemetry.iter().map(|row| split.part(device, row.arrival)).collect();
        Self { telemetry, originals: originals(rows, telemetry), parts }
    }

    pub fn copies(&self, deduplicated: &Deduplicated) -> [Copies; PARTS] {
        let mut counts = vec![(0_u64, 0_u64); self.parts.len()];
        for (row, original) in self.telemetry.iter().zip(&self.originals) {
            counts[*original].0 += 1;
            counts[*original].1 += u64::from(deduplicated.keeps(row.row));
        }
        let mut copies = [Copies::default(); PARTS];
        for ((sent, kept), part) in
            counts.into_iter().zip(&self.parts).filter(|((sent, _), _)| *sent > 0)
        {
            let (leaked, lost) = (kept.saturating_sub(1), u64::from(kept == 0));
            copies[*part].merge(Copies { resends: sent - 1, leaked, lost, kept });
        }
        copies
    }
}
