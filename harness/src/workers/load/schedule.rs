//! From fleet time to the wall time at which it is due.

use std::time::Duration;

use dwellbench_proto::{FleetTime, Span};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// How many times faster than the wall clock fleet time runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Speed(f64);

impl Speed {
    /// The speed at which `rows` that arrive over `span` come at a mean of `rate` a second.
    pub fn for_rate(rate: f64, rows: f64, span: Span) -> Self {
        Self(span.as_secs_f64() * rate / rows.max(1.0))
    }

    /// The fleet time that passes in `wall`; never none.
    pub fn fleet(self, wall: Duration) -> Span {
        Span::from_secs_f64(wall.as_secs_f64() * self.0).max(Span::from_micros(1))
    }

    /// The wall time in which `span` passes.
    #[inline]
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
    pub fn wall_ns(self, span: Span) -> u64 {
        (span.micros() as f64 * 1e3 / self.0) as u64
    }
}

/// Fixed when the load starts, and never moved, however late the load gets.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub origin: Instant,
    /// The fleet time that is due at the origin.
    pub from: FleetTime,
    pub speed: Speed,
}

impl Schedule {
    /// How long after the origin `time` is due.
    #[inline]
    pub fn offset_ns(&self, time: FleetTime) -> u64 {
        self.speed.wall_ns(time.since(self.from))
    }

    pub fn due(&self, time: FleetTime) -> Instant {
        self.origin + Duration::from_nanos(self.offset_ns(time))
    }
}

/// When each instant of fleet time was due to reach the target, counted from the start of the load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum DueTimes {
    Scheduled {
        origin: Duration,
        from: FleetTime,
        speed: Speed,
    },
    /// Without a schedule, a time is due when a clock at or past it is first sent.
    AsSent(Vec<(FleetTime, Duration)>),
}

impl DueTimes {
    pub fn of(&self, time: FleetTime) -> Option<Duration> {
        match self {
            Self::Scheduled { origin, from, speed } => {
                Some(*origin + Duration::from_nanos(speed.wall_ns(time.since(*from))))
            }
            Self::AsSent(clocks) => {
                clocks.get(clocks.partition_point(|(clock, _)| *clock < time)).map(|(_, at)| *at)
            }
        }
    }
}
