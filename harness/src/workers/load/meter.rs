//! Times what the sender does. It is told the time, and reads no clock.

use std::ops::Range;
use std::time::Duration;

use dwellbench_proto::FleetTime;
use dwellbench_proto::histogram::{self, Histogram};
use dwellbench_record::{Delivery, Latency, Lateness, Load, Throughput};
use dwellbench_target::SequencedBatch;
use tokio::time::Instant;

use super::schedule::{DueTimes, Schedule};
use super::series::Series;
use super::{ByStage, Latencies, Measured, nanos};
use dwellbench_target::Sent;

/// Ten steps of the timer: no longer its granularity, but a generator that cannot keep up.
const TOLERATED_LATENESS: Duration = Duration::from_millis(10);
/// At full speed, a target that held the sender back for less of the time than this had spare room.
const SATURATED_SHARE: f64 = 0.1;

pub struct Meter {
    /// When the producer was told to start, which is a little before the schedule's origin.
    start: Instant,
    schedule: Option<Schedule>,
    /// Without a schedule, how long after the start each clock was sent.
    clocks: Vec<(FleetTime, Duration)>,
    /// From the first send to the last ack.
    active: Option<Range<Instant>>,
    series: Series,
    stages: ByStage,
    send_to_ack: Histogram,
    held_back: Histogram,
    generator_late: Histogram,
    /// The sender's last wait for room, if no batch has been sent since.
    blocked: Option<Range<Instant>>,
    blocked_in_all: Duration,
    /// How much of the last batch's lateness was the target's doing.
    owed_to_target: Duration,
    delivery: Delivery,
}

impl Meter {
    pub fn new(start: Instant, origin: Instant, schedule: Option<Schedule>) -> Self {
        Self {
            start,
            schedule,
            clocks: Vec::new(),
            active: None,
            series: Series::new(origin),
            stages: ByStage::default(),
            send_to_ack: histogram::new(),
            held_back: histogram::new(),
            generator_late: histogram::new(),
            blocked: None,
            blocked_in_all: Duration::ZERO,
            owed_to_target: Duration::ZERO,
            delivery: Delivery::default(),
        }
    }

    pub fn rows_acked(&self) -> u64 {
        self.delivery.rows_acked
    }

    pub fn latencies(&self) -> Latencies {
        self.series.latencies()
    }

    /// The sender had no room for a batch during this time.
    pub fn blocked(&mut self, during: Range<Instant>) {
        self.blocked_in_all += during.end - during.start;
        self.blocked = Some(during);
    }

    pub fn sent(&mut self, batch: &SequencedBatch, now: Instant) {
        let rows = batch.rows.len() as u64;
        self.active.get_or_insert(now..now);
        self.delivery.rows_sent += rows;
        self.delivery.batches += 1;
        match &self.schedule {
            None => self.clocks.push((batch.clock, now - self.start)),
            Some(schedule) => self.split_lateness(schedule.due(batch.clock), now, rows),
        }
    }

    /// Time lost to the target stays its fault while the sender catches up.
    fn split_lateness(&mut self, due: Instant, now: Instant, rows: u64) {
        if let Some(blocked) = self.blocked.take() {
            self.owed_to_target += blocked.end.saturating_duration_since(blocked.start.max(due));
        }
        let late = now.saturating_duration_since(due);
        self.owed_to_target = self.owed_to_target.min(late);
        record(&mut self.held_back, self.owed_to_target, rows);
        record(&mut self.generator_late, late.saturating_sub(self.owed_to_target), rows);
    }

    pub fn acked(&mut self, sent: &Sent, now: Instant) {
        let batch = &sent.batch.rows;
        let rows = batch.len() as u64;
        self.active.get_or_insert(now..now).end = now;
        self.delivery.rows_acked += rows;
        record(&mut self.send_to_ack, now - sent.at, rows);
        let latencies = self.series.slot(now, self.due(sent));
        let Some(schedule) = &self.schedule else {
            return record(latencies, now - sent.at, rows);
        };
        let acked_ns = nanos(now - schedule.origin);
        for row in 0..batch.len() {
            let arrival = batch.arrival(row).unwrap_or(sent.batch.clock);
            let latency_ns = acked_ns.saturating_sub(schedule.offset_ns(arrival));
            histogram::record(latencies, latency_ns, 1);
            if let Some(stage) = schedule.pace.at(arrival.since(schedule.from)).stage {
                self.stages.record_ack(stage, latency_ns);
            }
        }
        if let Some(stage) = schedule.stage_at(now) {
            self.stages.count_acks(stage, rows);
        }
    }

    /// The last row is through every layer, which may be later than its ack.
    pub fn through(&mut self, now: Instant) {
        self.active.get_or_insert(now..now).end = now;
    }

    pub fn due(&self, sent: &Sent) -> Instant {
        self.schedule.as_ref().map_or(sent.at, |schedule| schedule.due(sent.batch.clock))
    }

    /// `unanswered` is the oldest batch that never got its ack.
    pub fn finish(self, now: Instant, unanswered: Option<&Sent>, cuts: u64) -> Measured {
        let unanswered = unanswered.map(|sent| self.due(sent));
        let active = self.active.unwrap_or(now..now);
        let wall = active.end - active.start;
        let (ack, slots) = self.series.finish(unanswered.map_or(active.end, |_| now), unanswered);
        let scheduled = self.schedule.is_some();
        let generator_limited = if scheduled {
            let [own, targets] =
                [&self.generator_late, &self.held_back].map(|it| it.value_at_quantile(0.99));
            own > targets.max(nanos(TOLERATED_LATENESS))
        } else {
            self.blocked_in_all < wall.mul_f64(SATURATED_SHARE)
        };
        let lateness = scheduled.then(|| Lateness {
            held_back_us: self.held_back.into(),
            generator_late_us: self.generator_late.into(),
        });
        let load = Load {
            throughput: Throughput::new(self.delivery.rows_acked, wall),
            latency: Latency {
                scheduled,
                ack_us: ack.into(),
                send_to_ack_us: self.send_to_ack.into(),
                visible_us: None,
                lateness,
            },
            delivery: Delivery {
                rows_unanswered: self.delivery.rows_sent - self.delivery.rows_acked,
                connections_lost: cuts,
                held_back_s: self.blocked_in_all.as_secs_f64(),
                generator_limited,
                ..self.delivery
            },
            series: slots.points(),
        };
        let due = match self.schedule {
            Some(Schedule { origin, from, pace }) => {
                DueTimes::Scheduled { origin: origin - self.start, from, pace }
            }
            None => DueTimes::AsSent(self.clocks),
        };
        let active = active.start - self.start..active.end - self.start;
        Measured { load, due, active, slots, visible: None, stages: self.stages }
    }
}

/// A batch without rows must not even move the histogram's extremes.
fn record(histogram: &mut Histogram, time: Duration, rows: u64) {
    if rows > 0 {
        histogram::record(histogram, nanos(time), rows);
    }
}

#[cfg(test)]
mod tests {
    use dwellbench_proto::{BatchBuilder, Row};

    use super::*;
    use crate::workers::load::Speed;

    /// Fleet time runs as fast as wall time.
    fn meter() -> (Meter, impl Fn(u64) -> Instant) {
        let origin = Instant::now();
        let schedule = Schedule { origin, from: FleetTime(0), pace: Speed(1.0).into() };
        (Meter::new(origin, origin, Some(schedule)), move |millis| {
            origin + Duration::from_millis(millis)
        })
    }

    fn batch(arrivals_ms: &[i64]) -> SequencedBatch {
        let mut builder = BatchBuilder::default();
        let arrivals = arrivals_ms.iter().map(|millis| FleetTime(millis * 1000));
        for arrival in arrivals.clone() {
            builder.push(&Row { arrival: Some(arrival), ..Row::default() });
        }
        SequencedBatch::new(1, arrivals.max().unwrap(), builder.finish())
    }

    /// In whole milliseconds: the least sample, and the greatest.
    fn extremes(times: &dwellbench_record::Distribution) -> [u64; 2] {
        [times.histogram_ns.min(), times.histogram_ns.max()].map(|ns| (ns + 500_000) / 1_000_000)
    }

    #[test]
    fn each_row_is_timed_from_when_it_was_due() {
        let (mut meter, at) = meter();
        let sent = Sent { batch: batch(&[10, 40]), at: at(90) };
        meter.sent(&sent.batch, sent.at);
        meter.acked(&sent, at(100));
        let latency = meter.finish(at(100), None, 0).load.latency;
        assert_eq!(extremes(&latency.ack_us), [60, 90]);
        assert_eq!(extremes(&latency.send_to_ack_us), [10, 10]);
    }

    #[test]
    fn catching_up_after_a_stall_is_not_blamed_on_the_generator() {
        let (mut meter, at) = meter();
        meter.blocked(at(0)..at(300));
        meter.sent(&batch(&[100]), at(300));
        meter.sent(&batch(&[200]), at(310));
        let load = meter.finish(at(310), None, 0).load;
        assert_eq!(extremes(&load.latency.lateness.unwrap().held_back_us), [110, 200]);
        assert!(!load.delivery.generator_limited);
    }

    #[test]
    fn lateness_with_room_to_send_is_the_generators() {
        let (mut meter, at) = meter();
        meter.sent(&batch(&[100]), at(300));
        let load = meter.finish(at(300), None, 0).load;
        assert_eq!(extremes(&load.latency.lateness.unwrap().generator_late_us), [200, 200]);
        assert!(load.delivery.generator_limited);
    }
}
