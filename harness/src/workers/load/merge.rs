//! The loads of several producers as one. Histograms are merged, never percentiles.

use std::ops::Range;
use std::time::Duration;

use dwellbench_proto::histogram;
use dwellbench_record::{
    Delivery, Distribution, Latency, Lateness, Load, Throughput, UntilVisible,
};
use serde::{Deserialize, Serialize};

use super::ByStage;
use super::schedule::DueTimes;
use super::series::Slots;

/// One producer's load, with its times counted from when it was told to start. So it means the
/// same on another machine, and no two clocks need agree.
#[derive(Serialize, Deserialize)]
pub struct Measured {
    pub load: Load,
    pub due: DueTimes,
    /// From the first send to the last ack.
    pub(super) active: Range<Duration>,
    pub(super) slots: Slots,
    /// The same for the latency until visible, if that was measured.
    #[serde(default)]
    pub(super) visible: Option<Slots>,
    pub stages: ByStage,
}

impl Measured {
    /// Takes the latency until visible over time out of each part, and merges it.
    pub fn take_visible(parts: &mut [Self]) -> UntilVisible {
        let merged = parts.iter_mut().filter_map(|part| part.visible.take()).reduce(|mut a, b| {
            a.merge(b);
            a
        });
        let mut visible = UntilVisible::default();
        visible.series.extend(merged.iter().flat_map(Slots::points));
        visible
    }

    /// Of producers that were told to start together.
    pub fn merge(parts: Vec<Self>) -> Load {
        let mut parts = parts.into_iter();
        let Some(Self { mut load, mut active, mut slots, .. }) = parts.next() else {
            return Load::default();
        };
        for part in parts {
            active = active.start.min(part.active.start)..active.end.max(part.active.end);
            slots.merge(part.slots);
            load.delivery = delivery(load.delivery, part.load.delivery, load.latency.scheduled);
            load.latency = latency(load.latency, &part.load.latency);
        }
        let wall = active.end.saturating_sub(active.start);
        let throughput = Throughput::new(load.delivery.rows_acked, wall);
        Load { throughput, latency: load.latency, delivery: load.delivery, series: slots.points() }
    }
}

fn both(mut a: Distribution, b: &Distribution) -> Distribution {
    histogram::merge(&mut a.histogram_ns, &b.histogram_ns);
    a.histogram_ns.into()
}

fn latency(a: Latency, b: &Latency) -> Latency {
    Latency {
        scheduled: a.scheduled,
        ack_us: both(a.ack_us, &b.ack_us),
        send_to_ack_us: both(a.send_to_ack_us, &b.send_to_ack_us),
        visible_us: a.visible_us.zip(b.visible_us.as_ref()).map(|(a, b)| both(a, b)),
        lateness: a.lateness.zip(b.lateness.as_ref()).map(|(a, b)| Lateness {
            held_back_us: both(a.held_back_us, &b.held_back_us),
            generator_late_us: both(a.generator_late_us, &b.generator_late_us),
        }),
    }
}

fn delivery(a: Delivery, b: Delivery, scheduled: bool) -> Delivery {
    Delivery {
        rows_sent: a.rows_sent + b.rows_sent,
        rows_acked: a.rows_acked + b.rows_acked,
        rows_unanswered: a.rows_unanswered + b.rows_unanswered,
        batches: a.batches + b.batches,
        connections_lost: a.connections_lost + b.connections_lost,
        held_back_s: a.held_back_s.max(b.held_back_s),
        // One late generator spoils a schedule. At full speed, a target that held any producer
        // back had no room to spare.
        generator_limited: if scheduled {
            a.generator_limited || b.generator_limited
        } else {
            a.generator_limited && b.generator_limited
        },
    }
}

#[cfg(test)]
mod tests {
    use dwellbench_proto::{BatchBuilder, FleetTime, Row};
    use tokio::time::Instant;

    use super::*;
    use crate::workers::load::meter::Meter;
    use dwellbench_target::Sent;
    use dwellbench_target::SequencedBatch;

    /// Of a producer that sends so many rows at one time, and has them acked at another.
    fn measured(rows: usize, [sent_ms, acked_ms]: [u64; 2]) -> Measured {
        let (start, mut batch) = (Instant::now(), BatchBuilder::default());
        let at = |millis| start + Duration::from_millis(millis);
        (0..rows).for_each(|_| batch.push(&Row::default()));
        let batch = SequencedBatch::new(1, FleetTime(0), batch.finish());
        let (mut meter, sent) = (Meter::new(start, start, None), Sent { batch, at: at(sent_ms) });
        meter.sent(&sent.batch, sent.at);
        meter.acked(&sent, at(acked_ms));
        let json = serde_json::to_string(&meter.finish(at(acked_ms), None, 0)).unwrap();
        serde_json::from_str(&json).unwrap()
    }

    #[test]
    fn percentiles_are_those_of_all_rows_and_the_time_spans_every_producer() {
        let load = Measured::merge(vec![measured(995, [5, 15]), measured(5, [1005, 5005])]);
        let ack = load.latency.ack_us.percentiles;
        assert_eq!(ack.count, 1000);
        assert!(ack.p99 < Some(11e3) && ack.max > Some(3999e3), "{ack:?}");
        assert!((load.throughput.events_per_s - 200.0).abs() < 1e-6);
        let rows: Vec<_> = load.series.iter().map(|point| point.rows_acked).collect();
        assert_eq!((rows[0], rows[rows.len() - 1], rows.iter().sum()), (995, 5, 1000));
    }
}
