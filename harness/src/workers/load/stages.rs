//! The rows and latencies of each stage of a load.

use dwellbench_proto::histogram;
use dwellbench_record::Distribution;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
struct Measured {
    rows_acked: u64,
    ack: Distribution,
    visible: Distribution,
}

/// A row's latency belongs to the stage in which it was due, and its ack to the one in which that came.
#[derive(Default, Serialize, Deserialize)]
pub struct ByStage(Vec<Measured>);

impl ByStage {
    fn of(&mut self, stage: usize) -> &mut Measured {
        if stage >= self.0.len() {
            self.0.resize_with(stage + 1, Measured::default);
        }
        &mut self.0[stage]
    }

    pub(super) fn count_acks(&mut self, stage: usize, rows: u64) {
        self.of(stage).rows_acked += rows;
    }

    pub(super) fn record_ack(&mut self, stage: usize, latency_ns: u64) {
        histogram::record(&mut self.of(stage).ack.histogram_ns, latency_ns, 1);
    }

    pub(super) fn record_visible(&mut self, stage: usize, latency_ns: u64, rows: u64) {
        histogram::record(&mut self.of(stage).visible.histogram_ns, latency_ns, rows);
    }

    pub fn merge(&mut self, other: Self) {
        for (stage, other) in other.0.into_iter().enumerate() {
            let own = self.of(stage);
            own.rows_acked += other.rows_acked;
            histogram::merge(&mut own.ack.histogram_ns, &other.ack.histogram_ns);
            histogram::merge(&mut own.visible.histogram_ns, &other.visible.histogram_ns);
        }
    }

    /// Fills in what was measured of a stage whose length is known.
    pub fn fill_in(&mut self, index: usize, stage: &mut dwellbench_record::Stage) {
        let Measured { rows_acked, ack, visible } = self.of(index);
        stage.rows_acked = *rows_acked;
        stage.events_per_s = *rows_acked as f64 / stage.wall_s;
        stage.ack_us = (&ack.histogram_ns).into();
        let visible = Some(&visible.histogram_ns).filter(|latencies| !latencies.is_empty());
        stage.visible_us = visible.map(Into::into);
    }
}
