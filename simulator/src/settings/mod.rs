//! The `[fleet]`, `[[group]]` and `[behaviour]` tables of a scenario, and their kinds of value.

mod behaviour;
mod error;
mod fleet;
mod group;
mod lengths;
mod probability;
mod quantiles;

pub use behaviour::{Behaviour, FlapPattern, ShortEpisodes, Variant};
pub(crate) use error::Place;
pub use error::{Segment, SettingError};
pub use fleet::{FleetSettings, Start};
pub use group::{Group, Sensor, State};
pub use lengths::Lengths;
pub use probability::Probability;
pub use quantiles::LengthQuantiles;
