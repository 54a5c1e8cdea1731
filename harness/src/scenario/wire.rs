//! A scenario on its way to an agent: its settings, from which the agent makes the same fleet.

use dwellbench_proto::{Carried, Failure};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Scenario, Settings};

#[derive(Serialize, Deserialize)]
struct Written {
    name: String,
    /// As a result holds them.
    settings: serde_json::Value,
    /// The pipeline's, as they stand before or after a replay. No scenario file has them.
    failures: Vec<Failure>,
    #[serde(default)]
    carried: Carried,
}

impl Serialize for Scenario {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (name, settings) = (self.name.clone(), self.settings.to_json());
        let failures = self.settings.pipeline.failures.clone();
        let carried = self.settings.noise.carried.clone();
        Written { name, settings, failures, carried }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Scenario {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Written { name, settings, failures, carried } = Written::deserialize(deserializer)?;
        let settings = Settings::deserialize(&settings).map_err(de::Error::custom)?;
        let mut scenario = Self::new(&name, settings).map_err(de::Error::custom)?;
        scenario.settings.pipeline.failures = failures;
        scenario.carry(carried);
        Ok(scenario)
    }
}
