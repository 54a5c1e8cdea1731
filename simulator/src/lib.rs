//! A deterministic fleet of noisy devices that knows what really happened.
//!
//! A device is a pure function of the settings and its index. [`Fleet::history`] gives all that one
//! device delivered, with the truth behind it; [`Fleet::stream`] gives the same rows for many
//! devices, in order of arrival. Nothing here reads a clock or starts a thread.

#![expect(
    clippy::inline_always,
    reason = "a row must stay in registers until it is filed: copying it between calls stalls the CPU"
)]

mod behaviour;
mod buffer;
mod calendar;
mod counts;
mod device;
mod fleet;
mod history;
mod ids;
mod incidents;
mod labels;
mod life;
mod link;
mod model;
pub mod noise;
mod order;
mod random;
mod row;
mod settings;
mod shifts;
mod stream;
mod threshold;

pub use buffer::BufferSettings;
pub use counts::NoiseCounts;
pub use fleet::{Episode, Fleet};
pub use history::{History, Truth};
pub use incidents::{Deaths, Incident, IncidentKind, Overheating};
pub use noise::Noise;
pub use settings::{Behaviour, FlapPattern, LengthQuantiles, ShortEpisodes, Variant};
pub use settings::{FleetSettings, Group, Lengths, Probability, Sensor, Start, State};
pub use settings::{Segment, SettingError};
pub use shifts::Shifts;
pub use stream::Stream;
pub use threshold::Threshold;
