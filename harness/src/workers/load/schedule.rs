//! From fleet time to the wall time at which it is due.

use std::time::Duration;

use dwellbench_proto::{FleetTime, Span};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// How many times faster than the wall clock fleet time runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Speed(pub f64);

impl Speed {
    /// The speed at which `rows` that arrive over `span` come at a mean of `rate` a second.
    pub fn for_rate(rate: f64, rows: f64, span: Span) -> Self {
        Self(span.as_secs_f64() * rate / rows.max(1.0))
    }

    /// The fleet time that passes in `wall`; never none.
    pub fn fleet(self, wall: Duration) -> Span {
        Span::from_secs_f64(wall.as_secs_f64() * self.0).max(Span::from_micros(1))
    }
}

/// A stretch of a load at one speed. It lasts until the next begins.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stretch {
    /// It begins so far into the load, in fleet time and in wall time.
    pub fleet_s: f64,
    pub wall_s: f64,
    pub speed: Speed,
    /// The index of the stage that it belongs to, if the load has stages.
    pub stage: Option<usize>,
}

/// The speeds of a whole load. There is at least one stretch, and the first begins at zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pace(pub Vec<Stretch>);

impl From<Speed> for Pace {
    fn from(speed: Speed) -> Self {
        Self(vec![Stretch { fleet_s: 0.0, wall_s: 0.0, speed, stage: None }])
    }
}

impl Pace {
    #[inline]
    fn last_where(&self, has_begun: impl Fn(&Stretch) -> bool) -> &Stretch {
        &self.0[self.0.partition_point(has_begun).saturating_sub(1)]
    }

    /// Returns the stretch in which the fleet is so far into the load.
    #[inline]
    pub fn at(&self, fleet: Span) -> &Stretch {
        self.last_where(|stretch| stretch.fleet_s <= fleet.as_secs_f64())
    }

    fn at_wall(&self, wall: Duration) -> &Stretch {
        self.last_where(|stretch| stretch.wall_s <= wall.as_secs_f64())
    }

    /// Returns the wall time in which the first `fleet` of the load passes.
    #[inline]
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
    pub fn wall_ns(&self, fleet: Span) -> u64 {
        let Stretch { fleet_s, wall_s, speed, .. } = self.at(fleet);
        (wall_s * 1e9 + (fleet.micros() as f64 * 1e3 - fleet_s * 1e9) / speed.0) as u64
    }

    pub fn wall_s(&self, fleet: Span) -> f64 {
        self.wall_ns(fleet) as f64 / 1e9
    }

    /// Returns the fleet time that passes in the first `wall` of the load.
    pub fn fleet(&self, wall: Duration) -> Span {
        let Stretch { fleet_s, wall_s, speed, .. } = self.at_wall(wall);
        Span::from_secs_f64(fleet_s + (wall.as_secs_f64() - wall_s) * speed.0)
    }
}

/// Fixed when the load starts, and never moved, however late the load gets.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub origin: Instant,
    /// The fleet time that is due at the origin.
    pub from: FleetTime,
    pub pace: Pace,
}

impl Schedule {
    /// How long after the origin `time` is due.
    #[inline]
    pub fn offset_ns(&self, time: FleetTime) -> u64 {
        self.pace.wall_ns(time.since(self.from))
    }

    pub fn due(&self, time: FleetTime) -> Instant {
        self.origin + Duration::from_nanos(self.offset_ns(time))
    }

    /// Returns the stage that runs at this moment, if the load has stages.
    pub fn stage_at(&self, moment: Instant) -> Option<usize> {
        self.pace.at_wall(moment - self.origin).stage
    }
}

/// When each instant of fleet time was due to reach the target, counted from the start of the load.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum DueTimes {
    Scheduled {
        origin: Duration,
        from: FleetTime,
        pace: Pace,
    },
    /// Without a schedule, a time is due when a clock at or past it is first sent.
    AsSent(Vec<(FleetTime, Duration)>),
}

impl DueTimes {
    pub fn of(&self, time: FleetTime) -> Option<Duration> {
        match self {
            Self::Scheduled { origin, from, pace } => {
                Some(*origin + Duration::from_nanos(pace.wall_ns(time.since(*from))))
            }
            Self::AsSent(clocks) => {
                clocks.get(clocks.partition_point(|(clock, _)| *clock < time)).map(|(_, at)| *at)
            }
        }
    }
}
