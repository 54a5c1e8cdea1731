//! The settings of every Kafka client of the process, and the last error that a client reported.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::config::{ClientConfig, FromClientConfigAndContext};
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::types::RDKafkaConfRes;

use crate::error::{Error, Result};
use crate::event_hubs;

pub(crate) const CLIENT_ID: &str = "dwellbench";
/// Room for a certificate chain or two.
const MAX_FILE_MIB: u64 = 1;

/// Values may be secrets, so nothing that holds them can be printed.
static PROPERTIES: OnceLock<Vec<(String, String)>> = OnceLock::new();

/// Reads the properties for the whole process: those that Event Hubs needs, then those of a file.
pub fn install(is_event_hubs: bool, properties: Option<&Path>) -> Result<()> {
    let preset = is_event_hubs.then(event_hubs::install).transpose()?;
    let own = properties.map(read_properties).transpose()?;
    PROPERTIES.get_or_init(|| preset.into_iter().chain(own).flatten().collect());
    Ok(())
}

/// No message shows a value, or a line that may be the rest of one.
fn read_properties(path: &Path) -> Result<Vec<(String, String)>> {
    let unreadable = |why| Error::Input(format!("cannot read {}: {why}", path.display()));
    let text = dwellbench_files::read_text(path, MAX_FILE_MIB).map_err(unreadable)?;
    let lines = (1..).zip(text.lines().map(str::trim));
    let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', '!']));
    let property = |(number, line): (usize, &str)| {
        let refuse = |why: &str| Error::Input(format!("{}:{number}: {why}", path.display()));
        let (name, value) = line.split_once('=').ok_or_else(|| refuse("write NAME=VALUE"))?;
        let (name, value) = (name.trim(), value.trim());
        match ClientConfig::new().set(name, value).create_native_config() {
            Ok(_) => Ok((name.to_owned(), value.to_owned())),
            Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_INVALID, ..)) => {
                Err(refuse(&format!("librdkafka does not take this value for {name}")))
            }
            Err(_) => Err(refuse(
                "librdkafka has no such property; its names differ from Java's, as in \
                 sasl.username and sasl.password for sasl.jaas.config",
            )),
        }
    };
    lines.map(property).collect()
}

/// A client of `brokers`. The user's properties override `defaults`, but not `fixed`.
pub fn create<C: ClientContext, T: FromClientConfigAndContext<C>>(
    brokers: &str,
    defaults: &[(&str, &str)],
    fixed: &[(&str, &str)],
    context: C,
) -> Result<T> {
    let common = [
        ("client.id", CLIENT_ID),
        ("allow.auto.create.topics", "false"),
        // Short beside a failover, so that it adds little to a measured recovery.
        ("reconnect.backoff.max.ms", "500"),
    ];
    let given = PROPERTIES.get().into_iter().flatten();
    let given = given.map(|(name, value)| (name.as_str(), value.as_str()));
    let mut config = ClientConfig::new();
    for (name, value) in
        common.iter().chain(defaults).copied().chain(given).chain(fixed.iter().copied())
    {
        config.set(name, value);
    }
    config.remove("metadata.broker.list").set("bootstrap.servers", brokers);
    config.create_with_context(context).map_err(|error| match error {
        KafkaError::ClientConfig(_, _, name, _) => {
            Error::Input(format!("--kafka-properties: librdkafka does not take this {name}"))
        }
        error => Error::Input(format!("--kafka-properties: {error}")),
    })
}

/// Remembers a client's last error. A call only times out, and this says why: a refused
/// connection, a bad certificate, a wrong password.
#[derive(Clone, Debug, Default)]
pub struct LastError(Arc<Mutex<Option<String>>>);

impl LastError {
    pub fn explain(&self, error: &KafkaError) -> String {
        let error = error.rdkafka_error_code().map_or(error.to_string(), |code| code.to_string());
        match &*self.0.lock() {
            Some(last) => format!("{error}; the last error before it was: {last}"),
            None => error,
        }
    }
}

impl ClientContext for LastError {
    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, PartitionEOF};
        // The first only sums up errors that say more, and the second is not an error.
        if !matches!(error.rdkafka_error_code(), Some(AllBrokersDown | PartitionEOF)) {
            tracing::warn!(?reason, "trouble with Kafka");
            *self.0.lock() = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for LastError {}
