//! What a device does while its gateway is down: it buffers, backs off, reconnects and drains.

use std::collections::VecDeque;
use std::ops::Range;

use dwellbench_proto::{FleetTime, Span};
use serde::{Deserialize, Serialize};

use crate::model::Model;
use crate::noise::{Downtime, ReconnectResends};
use crate::random::{self, Salt};
use crate::row::SimRow;
use crate::settings::Place;
use crate::{NoiseCounts, SettingError};

const MAX_ROWS: u32 = 10_000_000;
const NEVER: Range<FleetTime> = FleetTime::MAX..FleetTime::MAX;

/// The `[fleet.buffer]` table: each device's store for rows that it cannot send yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BufferSettings {
    /// When it holds so many, the oldest makes room for a new one.
    pub rows: u32,
    /// A row that has waited longer is dropped.
    pub expiry: Span,
    /// How many rows leave it in a second, oldest first.
    pub drain_rate: f64,
    /// The wait before the first attempt to reconnect. It doubles with each one that fails.
    pub backoff: Span,
    /// The longest wait between attempts.
    pub max_backoff: Span,
}

impl Default for BufferSettings {
    /// The expiry is that of Azure IoT Edge, and the back-off that of Eclipse Paho.
    fn default() -> Self {
        Self {
            rows: 10_000,
            expiry: Span::from_hours(2),
            drain_rate: 20.0,
            backoff: Span::from_secs(1),
            max_backoff: Span::from_secs(60),
        }
    }
}

impl BufferSettings {
    pub(crate) fn check(&self, place: &Place) -> Result<(), SettingError> {
        place.key("rows").within(self.rows, 0..=MAX_ROWS)?;
        place.key("drain_rate").within(self.drain_rate, 0.001..=1e6)?;
        place.key("backoff").period(self.backoff)?;
        place.key("max_backoff").within(self.max_backoff, self.backoff..=Span::UNLIMITED)
    }

    /// The first attempt to reconnect that comes after an outage.
    fn reconnect(&self, outage: &Range<FleetTime>, bits: u64) -> FleetTime {
        let (mut attempt, mut wait) = (outage.start, self.backoff);
        while attempt < outage.end && wait < self.max_backoff {
            attempt = attempt + wait;
            wait = Span::from_micros(wait.micros().saturating_mul(2));
        }
        // Devices notice an outage at different times, so their attempts are out of step.
        let last_wait = if attempt < outage.end {
            self.max_backoff
        } else {
            Span::from_micros(wait.micros() / 2)
        };
        outage.end + random::part_of(last_wait, bits)
    }
}

/// The stretches in which one device is offline: its gateway's outages, and its back-off.
#[derive(Clone, Debug)]
struct Connection {
    /// The present stretch, or else the next.
    offline: Range<FleetTime>,
    next_outage: Range<FleetTime>,
    downtime: Downtime,
    backoff: Salt,
}

impl Connection {
    fn next_stretch(&mut self, model: &Model, counts: &mut NoiseCounts) {
        self.offline = self.next_outage.start..self.next_outage.start;
        while self.next_outage != NEVER && self.next_outage.start <= self.offline.end {
            let bits =
                self.backoff.bits(random::mix(self.next_outage.start.0.abs_diff(model.start.0)));
            let reconnect = model.settings.buffer.reconnect(&self.next_outage, bits);
            self.offline.end = self.offline.end.max(reconnect);
            self.next_outage = self.downtime.next(model, counts).unwrap_or(NEVER);
        }
    }

    /// The first time from `time` on at which the device is online.
    #[inline]
    fn online_at(&mut self, model: &Model, time: FleetTime, counts: &mut NoiseCounts) -> FleetTime {
        while self.offline.end <= time && self.offline != NEVER {
            self.next_stretch(model, counts);
        }
        if time < self.offline.start { time } else { self.offline.end }
    }
}

#[derive(Debug)]
pub struct Buffer {
    connection: Connection,
    rows: VecDeque<SimRow>,
    next_release: FleetTime,
    /// The start of an offline stretch, and how many rows it caught without an ack.
    unacked: (FleetTime, u32),
}

impl Buffer {
    /// `None` for a device that is never offline.
    pub fn new(model: &Model, device: u32, counts: &mut NoiseCounts) -> Option<Self> {
        let mut downtime = Downtime::new(model, device);
        let next_outage = downtime.next(model, counts)?;
        let backoff = Salt::new(model.settings.seed ^ random::mix(device.into()), "backoff");
        let mut connection = Connection { offline: NEVER, next_outage, downtime, backoff };
        connection.next_stretch(model, counts);
        Some(Self {
            connection,
            rows: VecDeque::new(),
            next_release: model.start,
            unacked: (FleetTime::MIN, 0),
        })
    }

    pub fn due(&self) -> FleetTime {
        if self.rows.is_empty() { FleetTime::MAX } else { self.next_release }
    }

    /// Rows read before this leave at once, and get their acks before the next outage.
    pub fn clear_until(&self, model: &Model) -> FleetTime {
        if !self.rows.is_empty() {
            return FleetTime::MIN;
        }
        let unacked = model.noise.reconnect_resends.as_ref().map(|on| on.settings.unacked);
        self.connection.offline.start - unacked.unwrap_or_default()
    }

    /// Takes a new row if the device is offline, or older rows are still waiting.
    #[inline]
    pub fn holds_back(&mut self, model: &Model, row: &SimRow, counts: &mut NoiseCounts) -> bool {
        if self.rows.is_empty() {
            self.next_release = self.connection.online_at(model, row.true_time, counts);
            if self.next_release == row.true_time {
                return false;
            }
        }
        counts.buffered_rows += 1;
        self.rows.push_back(*row);
        if self.rows.len() > model.settings.buffer.rows as usize {
            counts.overflowed_rows += 1;
            self.rows.pop_front();
        }
        true
    }

    /// The row whose turn is due, unless it has expired or the device is offline again.
    pub fn release(&mut self, model: &Model, counts: &mut NoiseCounts) -> Option<SimRow> {
        let (settings, now) = (&model.settings.buffer, self.next_release);
        self.next_release = self.connection.online_at(model, now, counts);
        if self.next_release > now {
            return None;
        }
        let row = self.rows.pop_front()?;
        if self.rows.is_empty() {
            self.rows.shrink_to_fit();
        }
        if now.since(row.true_time) > settings.expiry {
            counts.expired_rows += 1;
            return None;
        }
        self.next_release = now + Span::from_micros(random::whole(1e6 / settings.drain_rate));
        Some(row)
    }

    /// Lets the next row out at once, if it is part of the same message.
    pub fn release_rest_of(&mut self, row: &SimRow) -> Option<SimRow> {
        self.rows.pop_front_if(|next| next.key == row.key)
    }

    pub fn finish(&mut self, model: &Model, counts: &mut NoiseCounts) {
        while self.connection.downtime.next(model, counts).is_some() {}
    }

    /// The first time from a future `time` on at which the device will be online.
    pub fn online_at(&self, model: &Model, time: FleetTime) -> FleetTime {
        self.connection.clone().online_at(model, time, &mut NoiseCounts::default())
    }

    /// When a row that leaves at `now` is sent again, if the next outage swallows its ack.
    pub fn resend_at(&mut self, resends: &ReconnectResends, now: FleetTime) -> Option<FleetTime> {
        let offline = &self.connection.offline;
        if now + resends.unacked < offline.start {
            return None;
        }
        let earlier = if self.unacked.0 == offline.start { self.unacked.1 } else { 0 };
        self.unacked = (offline.start, earlier.saturating_add(1));
        (earlier < resends.in_flight).then_some(offline.end)
    }
}
