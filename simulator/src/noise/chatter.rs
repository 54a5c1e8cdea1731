//! The timing of messages that a device sends beside its readings.

use dwellbench_proto::{FleetTime, Span};

use crate::random::{self, Random, Salt};
use crate::{NoiseCounts, Probability};

/// A message that is not a reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remark {
    Repeat,
    Heartbeat,
    Calibration,
    Alarm,
    UnknownKind,
}

impl Remark {
    pub fn has_value(self) -> bool {
        !matches!(self, Self::Heartbeat | Self::UnknownKind)
    }

    fn count(self, counts: &mut NoiseCounts) -> &mut u64 {
        match self {
            Self::Repeat => &mut counts.repeats,
            Self::Heartbeat => &mut counts.heartbeats,
            Self::Calibration => &mut counts.calibrations,
            Self::Alarm => &mut counts.alarms,
            Self::UnknownKind => &mut counts.unknown_kinds,
        }
    }
}

/// One kind of remark, for the whole fleet.
#[derive(Debug)]
pub struct Source {
    remark: Remark,
    pub every: Span,
    devices: Probability,
    salt: Salt,
}

impl Source {
    pub fn new(remark: Remark, every: Span, devices: Probability, salt: Salt) -> Self {
        Self { remark, every, devices, salt }
    }

    fn timer(&self, device: u32, start: FleetTime) -> Timer {
        let mut random = self.salt.stream(device);
        let wait = match self.remark {
            _ if !random.chance(self.devices) => Span::UNLIMITED,
            Remark::Heartbeat => random::part_of(self.every, random.bits()),
            _ => random.wait(self.every),
        };
        Timer { due: start + wait, random }
    }
}

#[derive(Debug)]
struct Timer {
    due: FleetTime,
    random: Random,
}

/// A device's timers, one for each source.
#[derive(Debug)]
pub struct Chatter(Box<[Timer]>);

impl Chatter {
    pub fn new(sources: &[Source], device: u32, start: FleetTime) -> Self {
        Self(sources.iter().map(|source| source.timer(device, start)).collect())
    }

    pub fn due(&self) -> FleetTime {
        self.0.iter().map(|timer| timer.due).min().unwrap_or(FleetTime::MAX)
    }

    /// The remark that is due, and its key.
    pub fn take(&mut self, sources: &[Source], counts: &mut NoiseCounts) -> (Remark, u64) {
        let first = self.0.iter_mut().zip(sources).min_by_key(|(timer, _)| timer.due);
        let (timer, source) = first.expect("only a timer makes a remark due");
        let is_periodic = source.remark == Remark::Heartbeat;
        timer.due =
            timer.due + if is_periodic { source.every } else { timer.random.wait(source.every) };
        *source.remark.count(counts) += 1;
        (source.remark, timer.random.bits())
    }
}
