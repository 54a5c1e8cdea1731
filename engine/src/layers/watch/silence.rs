//! When a device was last heard of, and the alert when that is too long ago.

use dwellbench_proto::pb::AlertKind;
use dwellbench_proto::{Equipment, FleetTime, Span};

use super::{Alert, INSTANT, NEVER};
use crate::layers::{Label, window_edge};

#[derive(Debug)]
pub(super) struct Silence {
    /// Among kept rows and heartbeats; [`FleetTime::MIN`] before the first.
    pub newest: FleetTime,
    /// The alert has fired, and no fresh row has come since.
    pub alerted: bool,
}

impl Default for Silence {
    fn default() -> Self {
        Self { newest: FleetTime::MIN, alerted: false }
    }
}

impl Silence {
    /// Returns when the device may be found silent.
    #[inline]
    pub fn hear(
        &mut self,
        timestamp: FleetTime,
        arrival: FleetTime,
        settings: &Equipment,
    ) -> FleetTime {
        self.newest = self.newest.max(timestamp);
        let silent_from = self.silent_from(settings.silent_after);
        self.alerted &= silent_from <= arrival;
        if self.alerted { NEVER } else { silent_from.max(arrival) }
    }

    pub fn evaluate(
        &mut self,
        at: FleetTime,
        settings: &Equipment,
        fire: &mut impl FnMut(Alert),
    ) -> FleetTime {
        let silent = self.since(at, settings.silent_after, settings.silent_until);
        if let Some(since) = silent.filter(|_| !self.alerted) {
            self.alerted = true;
            fire(Alert { at, kind: AlertKind::Silent, subject: Label::NONE, since, value: None });
        }
        Some(self.silent_from(settings.silent_after)).filter(|from| *from > at).unwrap_or(NEVER)
    }

    pub fn since(&self, now: FleetTime, after: Span, until: Span) -> Option<FleetTime> {
        let silent = self.silent_from(after) <= now && self.newest > window_edge(now, until);
        silent.then_some(self.newest)
    }

    #[inline]
    fn silent_from(&self, after: Span) -> FleetTime {
        self.newest + after + INSTANT
    }
}
