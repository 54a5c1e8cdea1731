//! The process's flags about Kafka, and what the errors of its clients mean to a run.

use std::sync::OnceLock;

use dwellbench_kafka::Error as KafkaError;

use super::ClientArgs;
use crate::error::{Error, Result};
use crate::target::TargetError;

static INSTALLED: OnceLock<ClientArgs> = OnceLock::new();

pub fn install(args: &ClientArgs) -> Result<()> {
    INSTALLED.get_or_init(|| args.clone());
    Ok(dwellbench_kafka::client::install(args.event_hubs, args.kafka_properties.as_deref())?)
}

/// Returns the flags that the process was given.
pub fn args() -> ClientArgs {
    INSTALLED.get().cloned().unwrap_or_default()
}

impl From<KafkaError> for Error {
    fn from(error: KafkaError) -> Self {
        match error {
            KafkaError::Input(cause) => Self::Input(cause),
            other => Self::inconclusive(other),
        }
    }
}

impl From<KafkaError> for TargetError {
    fn from(error: KafkaError) -> Self {
        match error {
            KafkaError::Unavailable(cause) => Self::Lost(cause),
            other => Self::Refused(other.to_string()),
        }
    }
}
