//! A `[behaviour.GROUP]` table: what a real fleet does beyond the plain life of a group.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Group, LengthQuantiles, Place, Probability, SettingError};
use crate::{Shifts, Threshold};

const MAX_PREFIX_BYTES: usize = 64;
const MAX_VARIANTS: usize = 64;
const MAX_PATTERNS: usize = 256;
const MAX_FACTOR: f64 = 1e6;

/// What the devices of one group do beyond its plain life.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Behaviour {
    /// How the ids of the real devices start. The simulated ones are called `PREFIXsim-000007`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// When the devices work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shifts: Option<Shifts>,
    /// By status: the episodes whose lengths are not those of its `lasts`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub short_episodes: BTreeMap<String, ShortEpisodes>,
    /// The group's own flaps, in place of the three shapes of `[noise.flaps]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flaps: Option<Vec<FlapPattern>>,
    /// The limit on a sensor from which the devices derive their status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<Threshold>,
    /// How its devices differ from each other.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<Variant>,
}

/// A share of a state's episodes that has lengths of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ShortEpisodes {
    /// The chance that an episode is one of them.
    pub share: Probability,
    /// How long they are.
    pub lasts: LengthQuantiles,
}

/// Flaps from one state towards one status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct FlapPattern {
    /// The true state.
    pub during: String,
    /// The wrong status.
    pub shows: String,
    /// So many bursts begin in each `noise.flaps.every` of that state.
    pub rate: f64,
    /// How long each flap is.
    pub lasts: LengthQuantiles,
    /// The chance that another flap of the same burst follows.
    #[serde(default)]
    pub again: Probability,
    /// The time between two flaps of a burst.
    #[serde(default, skip_serializing_if = "LengthQuantiles::is_empty")]
    pub gap: LengthQuantiles,
}

/// Devices of a group that differ from its others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Variant {
    /// Its part of the group, relative to the other variants' shares.
    pub share: f64,
    /// Multiplies the rates of the group's own flaps.
    pub flaps: f64,
    /// By status: multiplies the part of its `lasts` that is above their `min`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lasts: BTreeMap<String, f64>,
}

impl Default for Variant {
    fn default() -> Self {
        Self { share: 1.0, flaps: 1.0, lasts: BTreeMap::new() }
    }
}

impl Behaviour {
    pub(crate) fn check_all(
        all: &BTreeMap<String, Self>,
        groups: &[Group],
        place: &Place,
    ) -> Result<(), SettingError> {
        for (name, behaviour) in all {
            let place = place.key(name);
            let Some(group) = groups.iter().find(|group| group.name == *name) else {
                let known: Vec<_> = groups.iter().map(|group| group.name.as_str()).collect();
                let known = known.join(", ");
                return place
                    .require(false, format_args!("there is no such group; use one of {known}"));
            };
            behaviour.check(group, &place)?;
        }
        Ok(())
    }

    fn check(&self, group: &Group, place: &Place) -> Result<(), SettingError> {
        let prefix = self.prefix.as_deref().unwrap_or_default();
        place.key("prefix").require(
            prefix.len() <= MAX_PREFIX_BYTES && !prefix.contains(char::is_control),
            format_args!("a prefix has at most {MAX_PREFIX_BYTES} bytes, and no control character"),
        )?;
        if let Some(shifts) = &self.shifts {
            shifts.check(group, &place.key("shifts"))?;
        }
        if let Some(threshold) = &self.threshold {
            threshold.check(group, &place.key("threshold"))?;
        }
        for (state, short) in &self.short_episodes {
            let place = place.key("short_episodes").key(state);
            group.check_known(state, &place)?;
            short.lasts.check(&place.key("lasts"))?;
        }
        let patterns = self.flaps.as_deref().unwrap_or_default();
        place.key("flaps").at_most(patterns.len(), MAX_PATTERNS, "kinds of flap")?;
        for (at, pattern) in patterns.iter().enumerate() {
            pattern.check(group, &place.key("flaps").index(at))?;
        }
        place.key("variants").at_most(self.variants.len(), MAX_VARIANTS, "variants")?;
        for (at, variant) in self.variants.iter().enumerate() {
            let place = place.key("variants").index(at);
            place.key("share").within(variant.share, 1.0 / MAX_FACTOR..=1e12)?;
            place.key("flaps").within(variant.flaps, 0.0..=MAX_FACTOR)?;
            for (state, factor) in &variant.lasts {
                let place = place.key("lasts").key(state);
                group.check_known(state, &place)?;
                place.within(*factor, 1.0 / MAX_FACTOR..=MAX_FACTOR)?;
            }
        }
        Ok(())
    }
}

impl FlapPattern {
    fn check(&self, group: &Group, place: &Place) -> Result<(), SettingError> {
        group.check_known(&self.during, &place.key("during"))?;
        group.check_known(&self.shows, &place.key("shows"))?;
        place.key("shows").require(
            self.shows != self.during,
            "a flap shows another status than the true one; name another",
        )?;
        place.key("rate").within(self.rate, 0.0..=1e11)?;
        self.lasts.check(&place.key("lasts"))?;
        if self.again.0 > 0.0 || !self.gap.is_empty() {
            self.gap.check(&place.key("gap"))?;
        }
        Ok(())
    }
}
