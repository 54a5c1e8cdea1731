//! The simulator's part of a scenario file. The benchmark uses this too.

use std::error::Error;

use dwellbench_simulator::{Fleet, FleetSettings, Group, Noise, SettingError};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scenario {
    pub fleet: FleetSettings,
    pub group: Vec<Group>,
    pub noise: Noise,
}

impl Scenario {
    pub fn shipped(name: &str) -> Result<Self, Box<dyn Error>> {
        let path = format!("{}/../scenarios/{name}.toml", env!("CARGO_MANIFEST_DIR"));
        Ok(toml::from_str(&std::fs::read_to_string(path)?)?)
    }

    pub fn fleet(&self) -> Result<Fleet, SettingError> {
        Fleet::new(&self.fleet, &self.group, &self.noise)
    }
}
