//! The layers of a pipeline, by the names that every output gives them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::pb;

macro_rules! layers {
    ($($(#[$doc:meta])* $layer:ident = $name:literal,)*) => {
        /// A part of a pipeline that the engine times, or whose output the checker judges.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Layer {
            $($(#[$doc])* #[serde(rename = $name)] $layer,)*
        }

        impl Layer {
            /// Every variant, in order.
            pub const VARIANTS: &[Self] = &[$(Self::$layer),*];

            /// Returns its name as every output writes it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$layer => $name,)*
                }
            }
        }
    };
}

layers! {
    /// Every row as it was sent, with its fate.
    Raw = "raw",
    /// The final answers, although rows were held in batches.
    Batching = "batching",
    /// The final answers, although rows waited to be materialized.
    Materialize = "materialize",
    /// The fates that layer 1 gives.
    Clean = "clean",
    /// The rows of the tables that they are routed to.
    Tables = "tables",
    /// Which copies were kept.
    Dedup = "dedup",
    /// The current state.
    Current = "current",
    /// The bins.
    Rollup = "rollup",
    /// The result rows of layer 3.
    Changes = "changes",
    /// The number of transitions.
    Transitions = "transitions",
    /// The change feed.
    Feed = "feed",
    /// Each sensor's level.
    Levels = "levels",
    /// The rollup in wider bins.
    Bins = "bins",
    /// The devices that are flapping.
    Flapping = "flapping",
    /// The devices that are silent.
    Silent = "silent",
    /// The sensors with an outlier.
    Outliers = "outliers",
    /// The alerts that fired.
    Alerts = "alerts",
    /// The lines of the digests.
    Digests = "digests",
    /// The hopping windows.
    Hopping = "hopping",
    /// The session windows.
    Sessions = "sessions",
    /// A sample of what the tiles showed during the load.
    Dashboard = "dashboard",
    /// Every other layer, while a failed policy had left a gap.
    Policy = "policy",
    /// The layers that were derived again from raw.
    Replay = "replay",
}

impl Layer {
    /// The layers that every pipeline has, in its order.
    pub const ALL: [Self; 7] = [
        Self::Clean,
        Self::Dedup,
        Self::Current,
        Self::Rollup,
        Self::Changes,
        Self::Transitions,
        Self::Feed,
    ];

    /// The layers that a pipeline has too if it watches equipment.
    pub const EQUIPMENT: [Self; 7] = [
        Self::Levels,
        Self::Bins,
        Self::Flapping,
        Self::Silent,
        Self::Outliers,
        Self::Alerts,
        Self::Digests,
    ];
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A text is not the name of a layer. The message lists the names.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no layer {0:?}; the layers are {names}", names = names())]
#[non_exhaustive]
pub struct ParseLayerError(String);

fn names() -> String {
    Layer::VARIANTS.iter().map(|layer| layer.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for Layer {
    type Err = ParseLayerError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::VARIANTS.iter().find(|layer| layer.name() == name);
        found.copied().ok_or_else(|| ParseLayerError(name.to_owned()))
    }
}

impl pb::NamespaceStats {
    /// Returns the figures of a layer, or `None` if the engine does not time it.
    pub fn layer(&self, layer: Layer) -> Option<&pb::LayerStats> {
        self.layers.iter().find(|stats| stats.name == layer.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_reads_back_and_a_wrong_one_is_told_the_names() {
        assert!(Layer::VARIANTS.iter().all(|layer| layer.to_string().parse() == Ok(*layer)));
        let message = "chnges".parse::<Layer>().unwrap_err().to_string();
        assert!(message.contains("\"chnges\"; the layers are raw, batching, "), "{message}");
    }
}
