//! The `[fleet]` and `[[group]]` tables of a scenario, and the kinds of value that they share.

mod error;
mod fleet;
mod group;
mod lengths;
mod probability;

pub(crate) use error::Place;
pub use error::{Segment, SettingError};
pub use fleet::{FleetSettings, Start};
pub use group::{Group, Sensor, State};
pub use lengths::Lengths;
pub use probability::Probability;
