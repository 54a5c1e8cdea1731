//! Kafka as a target.
//!
//! A run's `target` writes to the topic and asks the engine nodes through a gateway of its own.
//! An `outside` pipeline reads the topic in place of nodes, and is judged by its `output`.
//! A target file has a `route` of its own, which writes to the topic's `partitions`.

mod brokers;
mod connector;
mod host;
pub(crate) mod offsets;
mod output;
mod outside;
mod partitions;
mod reader;
pub(crate) mod route;
mod target;
mod url;
mod writer;

use std::path::PathBuf;
use std::sync::OnceLock;

use dwellbench_kafka::Error as KafkaError;
use dwellbench_target::{Error, Result, TargetError};

pub use url::{Url, checked_brokers, checked_name};

/// How the whole process reaches Kafka.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub properties: Option<PathBuf>,
    pub event_hubs: bool,
    /// The program that starts a broker, if the run is to start its own.
    pub start: Option<PathBuf>,
}

static INSTALLED: OnceLock<Settings> = OnceLock::new();

pub fn install(settings: Settings) -> Result<()> {
    let Settings { event_hubs, properties, .. } = INSTALLED.get_or_init(|| settings);
    dwellbench_kafka::client::install(*event_hubs, properties.as_deref()).map_err(fatal)
}

fn settings() -> Settings {
    INSTALLED.get().cloned().unwrap_or_default()
}

/// Converts an error after which nothing is tried again.
pub fn fatal(error: KafkaError) -> Error {
    match error {
        KafkaError::Input(cause) => Error::Input(cause),
        other => Error::unavailable(other),
    }
}

/// Converts the error of one attempt.
fn failed(error: KafkaError) -> TargetError {
    match error {
        KafkaError::Unavailable(cause) => TargetError::Lost(cause),
        other => TargetError::Refused(other.to_string()),
    }
}
