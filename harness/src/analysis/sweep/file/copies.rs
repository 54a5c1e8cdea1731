//! What each lookback leaks and loses. A file shows that by itself, if it has ids and arrivals: two
//! rows are copies of one reading if they have the same id, sensor and timestamp.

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
    /// Each row has the number of its reading.
    numbers: Vec<usize>,
    /// Each reading has the part in which it first arrived.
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

impl<'a> Readings<'a> {
    pub fn new(rows: &[Row<'_>], telemetry: &'a [Telemetry], device: usize, split: &Split) -> Self {
        let (mut known, mut parts) = (FxHashMap::default(), Vec::new());
        let number = |row: &Telemetry| {
            *known.entry((row.id_hash, row.timestamp, rows[row.row].sensor)).or_insert_with(|| {
                parts.push(split.part(device, row.arrival));
                parts.len() - 1
            })
        };
        Self { telemetry, numbers: telemetry.iter().map(number).collect(), parts }
    }

    pub fn copies(&self, deduplicated: &Deduplicated) -> [Copies; PARTS] {
        let mut counts = vec![(0_u64, 0_u64); self.parts.len()];
        for (row, number) in self.telemetry.iter().zip(&self.numbers) {
            counts[*number].0 += 1;
            counts[*number].1 += u64::from(deduplicated.keeps(row.row));
        }
        let mut copies = [Copies::default(); PARTS];
        for ((sent, kept), part) in counts.into_iter().zip(&self.parts) {
            let (leaked, lost) = (kept.saturating_sub(1), u64::from(kept == 0));
            copies[*part].merge(Copies { resends: sent - 1, leaked, lost, kept });
        }
        copies
    }
}
