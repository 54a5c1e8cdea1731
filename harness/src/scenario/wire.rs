//! A scenario on its way to an agent: its settings, from which the agent makes the same fleet.

use std::borrow::Cow;

use dwellbench_proto::Failure;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Scenario, Settings};

#[derive(Serialize, Deserialize)]
struct Written<'a> {
    name: Cow<'a, str>,
    settings: Cow<'a, Settings>,
    /// The pipeline's, as they stand before or after a replay. No scenario file has them.
    failures: Vec<Failure>,
}

impl Serialize for Scenario {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { name, settings, .. } = self;
        let failures = settings.pipeline.failures.clone();
        Written { name: name.into(), settings: Cow::Borrowed(settings), failures }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Scenario {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Written { name, settings, failures } = Written::deserialize(deserializer)?;
        let mut scenario = Self::new(&name, settings.into_owned()).map_err(de::Error::custom)?;
        scenario.settings.pipeline.failures = failures;
        Ok(scenario)
    }
}
