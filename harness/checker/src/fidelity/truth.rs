//! What really happened to one device, whatever the lookback and the dwell.

use dwellbench_proto::{FleetTime, Span};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::DeviceModel;

/// A stretch of a device's real life, which lasts until the next begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Episode<'a> {
    /// When it began.
    pub start: FleetTime,
    /// The true status.
    pub status: &'a str,
}

/// What only the simulator knows of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowTruth {
    /// When it was read.
    pub true_time: FleetTime,
    /// Whether its status is a flap.
    pub misreported: bool,
}

/// What only the simulator knows of a device.
#[derive(Clone, Debug)]
pub struct Life<'a> {
    /// In order. Device-time counts from the start of the first.
    pub episodes: Vec<Episode<'a>>,
    /// One for each row of the model, in order of delivery.
    pub rows: Vec<RowTruth>,
}

/// One device's rows beside its real life.
#[derive(Debug)]
pub struct Truth<'a> {
    pub(super) model: &'a DeviceModel<'a>,
    pub(super) life: Life<'a>,
    /// What comes later is too recent to judge.
    pub(super) judged_until: FleetTime,
    /// Each telemetry row that repeats a reading, after the row that first brought that reading,
    /// and sorted by it.
    resends: Vec<(usize, usize)>,
}

/// What deduplication got wrong among the rows of one status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct DedupFaults {
    pub leaked: u64,
    pub lost: u64,
}

impl<'a> Truth<'a> {
    /// `judged_until` is the run's end less the score margin. The model's lookback plays no part.
    pub fn new(model: &'a DeviceModel<'a>, mut life: Life<'a>, judged_until: FleetTime) -> Self {
        assert_eq!(model.rows().len(), life.rows.len(), "every row has its truth");
        if model.replaces_statuses() {
            for (row, truth) in model.rows().iter().zip(&mut life.rows) {
                let begun = life.episodes.partition_point(|it| it.start <= truth.true_time);
                let real = life.episodes[..begun].last().map(|episode| episode.status);
                truth.misreported = real != Some(&model.statuses()[row.status]);
            }
        }
        let mut firsts = FxHashMap::with_capacity_and_hasher(life.rows.len(), FxBuildHasher);
        let mut resends = Vec::new();
        for (index, (row, truth)) in model.rows().iter().zip(&life.rows).enumerate() {
            if row.routed.is_none() {
                let reading = (row.id_hash, row.sensor, truth.true_time);
                let first = *firsts.entry(reading).or_insert(index);
                resends.extend((first != index).then_some((first, index)));
            }
        }
        resends.sort_unstable();
        Self { model, life, judged_until, resends }
    }

    /// For each resend, how long after the first copy of its reading it arrived: the least
    /// lookback that catches it.
    pub fn resend_gaps(&self) -> impl Iterator<Item = Span> {
        let arrival = |row: usize| self.model.rows()[row].arrival;
        self.resends.iter().map(move |&(first, resend)| arrival(resend).since(arrival(first)))
    }

    /// By the index of the status.
    pub(super) fn dedup_faults(&self, kept: impl Fn(usize) -> bool) -> Vec<DedupFaults> {
        let rows = self.model.rows();
        let mut faults = vec![DedupFaults::default(); self.model.statuses().len()];
        let mut resent = self.resends.chunk_by(|a, b| a.0 == b.0).peekable();
        let mut is_resend = vec![false; rows.len()];
        for (first, row) in rows.iter().enumerate() {
            if row.routed.is_some() || is_resend[first] {
                continue;
            }
            let mut kept_copies = u64::from(kept(first));
            for &(_, resend) in resent.next_if(|copies| copies[0].0 == first).unwrap_or_default() {
                is_resend[resend] = true;
                kept_copies += u64::from(kept(resend));
            }
            faults[row.status].leaked += kept_copies.saturating_sub(1);
            faults[row.status].lost += u64::from(kept_copies == 0);
        }
        faults
    }

    /// The index of the episode in which a row was read, if it has the row's `status`.
    pub(super) fn episode_reported(&self, row: usize, status: &str) -> Option<usize> {
        let read_at = self.life.rows[row].true_time;
        let episodes = &self.life.episodes;
        let during = episodes.partition_point(|episode| episode.start <= read_at).checked_sub(1);
        during.filter(|during| episodes[*during].status == status)
    }
}
