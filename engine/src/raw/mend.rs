//! A folder may hold times in the wrong unit, from an engine that did not refuse them. They are left
//! out as it is read, so its history comes back as far as raw reaches.

use dwellbench_proto::{Batch, BatchBuilder, FleetTime, Row};

use super::derive::Logged;
use super::format::{Manifest, Preamble};
use crate::layers::saved::{self, from_steps};
use crate::plausible::Plausible;

/// The layers raise it to the earliest arrival that the row's producer and device allow.
const EARLIEST: FleetTime = FleetTime(i64::MIN + 1);

impl Plausible {
    /// Says whether the manifest had seen such a time. Checkpoints from then on are let go.
    pub(super) fn mend_manifest(self, manifest: &mut Manifest) -> bool {
        let is_wrong = |micros: i64| self.excludes(FleetTime(micros));
        let base = manifest.base().map(|base| base.before_segment);
        let had_any = manifest.segments.iter().any(|it| it.latest_us.is_some_and(is_wrong));
        manifest
            .checkpoints
            .retain(|it| !is_wrong(it.latest_us) || Some(it.before_segment) == base);
        for segment in &mut manifest.segments {
            segment.latest_us.take_if(|latest| is_wrong(*latest));
            segment.earliest_us =
                segment.earliest_us.map(|at| if is_wrong(at) { EARLIEST.0 } else { at });
        }
        let first =
            manifest.segments.iter().filter_map(|it| it.earliest_us).find(|at| *at > EARLIEST.0);
        for base in manifest.checkpoints.iter_mut().filter(|it| is_wrong(it.latest_us)) {
            base.latest_us = first.unwrap_or(EARLIEST.0);
        }
        had_any
    }

    /// Says whether the record had such a time.
    pub(super) fn mend_record(self, Logged { envelope, batch, .. }: &mut Logged) -> bool {
        let is_wrong = |time: &FleetTime| self.excludes(*time);
        let had_clock = envelope.clock_us.take_if(|clock| is_wrong(&FleetTime(*clock))).is_some();
        let had_arrival =
            (0..batch.len()).filter_map(|row| batch.arrival(row)).any(|at| is_wrong(&at));
        if had_arrival {
            *batch = with_arrivals(batch, |at| if is_wrong(&at) { EARLIEST } else { at });
        }
        had_clock || had_arrival
    }

    pub(super) fn mend_preamble(self, preamble: &mut Preamble) {
        for producer in &mut preamble.producers {
            self.forget(&mut producer.clock_us);
            self.forget(&mut producer.latest_arrival_us);
        }
    }

    /// Its history is gone. It starts anew with what would otherwise wait for that time.
    pub(super) fn mend_device(self, device: &mut saved::Device) {
        self.forget(&mut device.latest_arrival_us);
        if from_steps(&device.id_arrival_steps).last().is_some_and(|last| self.excludes(last)) {
            (device.ids, device.id_arrival_steps, device.watch) = Default::default();
        }
    }

    fn forget(self, micros: &mut i64) {
        if self.excludes(FleetTime(*micros)) {
            *micros = FleetTime::MIN.0;
        }
    }
}

fn with_arrivals(batch: &Batch, arrival: impl Fn(FleetTime) -> FleetTime) -> Batch {
    let mut builder = BatchBuilder::default();
    batch.rows().for_each(|row| builder.push(&Row { arrival: row.arrival.map(&arrival), ..row }));
    builder.finish()
}
