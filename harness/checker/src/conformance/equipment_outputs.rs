//! For each kind of row about equipment: which are the same, when they agree, and how they read.

use std::fmt::{self, Display, Formatter};

use dwellbench_proto::{FleetTime, pb};

use super::diff::Output;
use super::outputs::means_agree;
use crate::digest::{mix, text_hash};

/// A row as the protocol has it.
#[derive(PartialEq)]
pub(super) struct Wire<'a, Row>(pub &'a Row);

impl<'a> Output for Wire<'a, pb::SensorLevel> {
    type Key = &'a str;

    fn key(&self) -> Self::Key {
        &self.0.sensor
    }

    fn hash(&self) -> u64 {
        mix([text_hash(&self.0.sensor), self.0.count, self.0.level.unsigned_abs().into()])
    }

    fn accepts(&self, Self(found): &Self) -> bool {
        pb::SensorLevel { mean: found.mean, ..self.0.clone() } == **found
            && means_agree(self.0.mean, found.mean)
    }
}

impl Display for Wire<'_, pb::SensorLevel> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let pb::SensorLevel { name, facility, sensor, count, mean, .. } = self.0;
        let level = self.0.level().name();
        write!(f, "{sensor:?} {level} (count {count}, mean {mean:?}, {name:?} in {facility:?})")
    }
}

impl Output for Wire<'_, pb::SilentDevice> {
    type Key = ();

    fn key(&self) {}

    fn hash(&self) -> u64 {
        self.0.last_seen_us.cast_unsigned()
    }
}

impl Display for Wire<'_, pb::SilentDevice> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let pb::SilentDevice { name, facility, last_seen_us, .. } = self.0;
        write!(f, "silence since {} ({name:?} in {facility:?})", FleetTime(*last_seen_us))
    }
}

impl<'a> Output for Wire<'a, pb::Outlier> {
    type Key = &'a str;

    fn key(&self) -> Self::Key {
        &self.0.sensor
    }

    fn hash(&self) -> u64 {
        mix([text_hash(&self.0.sensor), self.0.count, (self.0.max + 0.0).to_bits()])
    }

    /// Whatever two means may differ by, the deviation and the score inherit.
    fn accepts(&self, Self(found): &Self) -> bool {
        let own = self.0;
        let slack = 1e-9 * (1.0 + own.mean.abs() / own.deviation);
        let close = |a: f64, b: f64| (a - b).abs() <= slack * a.abs().max(1.0);
        (&own.sensor, own.count, own.max) == (&found.sensor, found.count, found.max)
            && means_agree(own.mean, found.mean)
            && close(own.deviation, found.deviation)
            && close(own.score, found.score)
    }
}

impl Display for Wire<'_, pb::Outlier> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let pb::Outlier { sensor, count, mean, deviation, max, score, .. } = self.0;
        write!(f, "outlier {max:?} of {sensor:?} ")?;
        write!(f, "(count {count}, mean {mean:?}, deviation {deviation:?}, score {score:?})")
    }
}

/// An alert or a line of a digest, and whether retention guarantees it.
#[derive(PartialEq)]
pub(super) struct RetainedAlert<'a> {
    pub alert: &'a pb::Alert,
    pub retained: bool,
}

impl<'a> Output for RetainedAlert<'a> {
    type Key = (i64, i32, &'a str, i64);

    fn key(&self) -> Self::Key {
        (self.alert.at_us, self.alert.kind, &self.alert.subject, self.alert.since_us)
    }

    fn hash(&self) -> u64 {
        let (at, kind, subject, since) = self.key();
        let kind = kind.unsigned_abs().into();
        mix([at.cast_unsigned(), kind, text_hash(subject), since.cast_unsigned()])
    }

    fn accepts(&self, found: &Self) -> bool {
        let (own, found) = (self.alert, found.alert);
        let values_agree = match (own.value, found.value) {
            (Some(own), Some(found)) => means_agree(own, found),
            (own, found) => own.or(found).is_none(),
        };
        values_agree && pb::Alert { value: found.value, ..own.clone() } == *found
    }

    fn may_be_absent(&self) -> bool {
        !self.retained
    }
}

impl Display for RetainedAlert<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let pb::Alert { name, facility, at_us, subject, since_us, value, .. } = self.alert;
        let (kind, at, since) = (self.alert.kind().name(), FleetTime(*at_us), FleetTime(*since_us));
        write!(f, "{kind} alert at {at} ({subject:?} since {since}, ")?;
        if let Some(value) = value {
            write!(f, "value {value:?}, ")?;
        }
        write!(f, "{name:?} in {facility:?})")
    }
}
