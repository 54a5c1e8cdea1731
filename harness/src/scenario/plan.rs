//! The `[plan]` table, and the flags that override it: what `capacity` plans for.

use std::str::FromStr;

use bytesize::ByteSize;
use dwellbench_proto::Span;
use dwellbench_record::Question;
use serde::{Deserialize, Serialize};

use super::{Rate, Scenario};

const DEFAULT_HEADROOM: f64 = 0.3;
const DEFAULT_RETENTION: Span = Span::from_hours(30 * 24);
const LONGEST: Span = Span::from_hours(36_500 * 24);
const MOST_MESSAGE_BYTES: u64 = 1 << 30;
/// The first rows of the first devices give the mean size of a message.
const SAMPLED_ROWS: usize = 4096;
const SAMPLED_DEVICES: u32 = 1000;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema, clap::Args,
)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Plan")]
pub struct PlanSettings {
    /// Plan for so many devices, such as 100M [default: the fleet's]
    #[arg(long = "plan-devices", id = "plan_devices", value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    devices: Option<Devices>,
    /// Plan for the storm after an outage this long [default: the scenario's storm, else none]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    outage: Option<Bounded>,
    /// The share of devices that it cuts off, such as 1/3 or 25% [default: the storm's, else all]
    #[arg(long, value_name = "SHARE", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    outage_share: Option<Share<1>>,
    /// By how much rate and memory are to exceed the need [default: 30%]
    #[arg(long, value_name = "SHARE", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    headroom: Option<Share<3>>,
    /// The size of a row as it is sent, such as 300 or 1kB [default: that of its JSON]
    #[arg(long, value_name = "SIZE")]
    #[serde(skip_serializing_if = "Option::is_none")]
    message_bytes: Option<MessageBytes>,
    /// How long rows stay in fast storage [default: 7d]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    hot: Option<Bounded>,
    /// How long rows are kept in all [default: 30d]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    retention: Option<Bounded>,
}

impl PlanSettings {
    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// What these leave open is taken from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            devices: self.devices.or(other.devices),
            outage: self.outage.or(other.outage),
            outage_share: self.outage_share.or(other.outage_share),
            headroom: self.headroom.or(other.headroom),
            message_bytes: self.message_bytes.or(other.message_bytes),
            hot: self.hot.or(other.hot),
            retention: self.retention.or(other.retention),
        }
    }
}

impl Scenario {
    /// The `[plan]` table with its defaults filled in. Rows are hot no longer than they are kept.
    pub fn question(&self, node_bytes: Option<u64>) -> Question {
        let plan = self.settings.plan;
        let storm = self.settings.noise.storms.as_ref().filter(|storm| storm.enabled);
        let lasts = storm.map_or(Span::ZERO, |storm| storm.lasts.min(LONGEST));
        let share = storm.map_or(1.0, |storm| storm.gateways.into());
        let hot = plan.hot.map_or(dwellbench_kql::Options::default().hot_cache, |hot| hot.0);
        let retention = plan.retention.map_or(DEFAULT_RETENTION.max(hot), |kept| kept.0);
        Question {
            devices: plan.devices.map_or(self.fleet.devices().into(), |devices| devices.0),
            outage: plan.outage.map_or(lasts, |outage| outage.0),
            outage_share: plan.outage_share.map_or(share, |share| share.0),
            headroom: plan.headroom.map_or(DEFAULT_HEADROOM, |share| share.0),
            message_bytes: plan.message_bytes.map_or_else(|| self.json_bytes(), |size| size.0),
            hot: hot.min(retention),
            retention,
            node_bytes,
        }
    }

    /// The mean size of the first rows, as `generate` writes them in JSON Lines.
    fn json_bytes(&self) -> u64 {
        let mut stream = self.fleet.stream(0..SAMPLED_DEVICES);
        let batch = stream.next_batch(self.fleet.end(), SAMPLED_ROWS);
        dwellbench_files::json_bytes(&batch).div_ceil(batch.len().max(1)) as u64
    }
}

/// Declares a value that a file may give as a number or as text, read by its [`FromStr`].
macro_rules! typed {
    ($(#[$doc:meta])* $name:ident$(<$most:ident>)?($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(try_from = "toml::Value")]
        #[schemars(inline, with = "String", extend("type" = ["string", "number"]))]
        pub struct $name$(<const $most: u8>)?(pub $inner);

        impl$(<const $most: u8>)? TryFrom<toml::Value> for $name$(<$most>)? {
            type Error = String;

            fn try_from(value: toml::Value) -> Result<Self, String> {
                value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
            }
        }
    };
}

typed! {
    /// It may be far more than can be simulated.
    Devices(u64)
}
typed! {
    /// From 0 to `MOST`.
    Share<MOST>(f64)
}
typed! {
    /// A duration that figures can be multiplied by.
    Bounded(Span)
}
typed!(MessageBytes(u64));

impl FromStr for Devices {
    type Err = String;

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is whole")]
    fn from_str(text: &str) -> Result<Self, String> {
        // A rate is written the same way.
        let number = text.parse().ok().and_then(Rate::per_second);
        let devices = number.filter(|number| number.fract() == 0.0).map(|whole| Self(whole as u64));
        devices.ok_or("write a whole number of devices up to 1e12, like 500000 or \"100M\"".into())
    }
}

impl<const MOST: u8> FromStr for Share<MOST> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse::<f64>().ok();
        let share = match (text.trim().strip_suffix('%'), text.split_once('/')) {
            (Some(percent), _) => number(percent).map(|percent| percent / 100.0),
            (_, Some((part, whole))) => number(part).zip(number(whole)).map(|(a, b)| a / b),
            _ => number(text),
        };
        share.filter(|share| (0.0..=f64::from(MOST)).contains(share)).map(Self).ok_or_else(|| {
            format!("write a share from 0% to {MOST}00%, like \"30%\", 0.3 or \"1/3\"")
        })
    }
}

impl FromStr for Bounded {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = text.parse::<Span>().map_err(|error| error.to_string())?;
        (span <= LONGEST).then_some(Self(span)).ok_or(format!("write a duration up to {LONGEST}"))
    }
}

impl FromStr for MessageBytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = text.trim().parse().ok().map(|size: ByteSize| size.as_u64());
        let bytes = bytes.filter(|bytes| (1..=MOST_MESSAGE_BYTES).contains(bytes));
        bytes.map(Self).ok_or("write a size from 1 byte to 1GiB, like 300 or \"1kB\"".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_may_be_written_as_people_write_it() {
        for text in ["25%", "25 %", "0.25", "1/4", " 1 / 4 "] {
            assert_eq!(text.parse(), Ok(Share::<1>(0.25)), "{text}");
        }
        for text in ["25", "120%", "-1%", "1/0", "0/0", "nan", ""] {
            assert!(text.parse::<Share<1>>().is_err(), "{text}");
        }
        assert_eq!("150%".parse(), Ok(Share::<3>(1.5)));
    }

    #[test]
    fn a_stored_table_reads_back_the_same() {
        let text = "devices = '100M'\noutage = '4h'\nheadroom = '150%'\nmessage_bytes = '1kB'";
        let plan: PlanSettings = toml::from_str(text).unwrap();
        assert_eq!(plan.devices, Some(Devices(100_000_000)));
        let stored = serde_json::to_string(&plan).unwrap();
        assert_eq!(serde_json::from_str::<PlanSettings>(&stored).unwrap(), plan);
    }
}
