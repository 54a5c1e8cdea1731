//! What the Kafka endpoint of Event Hubs and of a Fabric Eventstream asks of its clients.

use std::sync::OnceLock;
use std::time::Duration;

use crate::error::{Error, Result};

const VARIABLE: &str = "DWELLBENCH_CONNECTION_STRING";
const OUTPUT_VARIABLE: &str = "DWELLBENCH_OUTPUT_CONNECTION_STRING";
const KAFKA_PORT: u16 = 9093;
/// The service allows 4 commits a second by its documentation, and 2 as its users have measured it.
const COMMIT_EVERY: Duration = Duration::from_millis(500);

/// It is set if the brokers are Event Hubs, and holds the output's connection if there is one.
static OUTPUT: OnceLock<Option<Connection>> = OnceLock::new();

/// It holds a secret, and so cannot be printed.
pub struct Connection {
    /// `HOST:PORT`, from the string's endpoint.
    pub broker: String,
    pub string: String,
}

/// Reads the connection strings, and returns the properties that Microsoft recommends.
pub fn install() -> Result<Vec<(String, String)>> {
    let wrong = |name| {
        Error::Input(format!(
            "--event-hubs: set {name} to the whole connection string, Endpoint=sb://..."
        ))
    };
    let read = |name| std::env::var(name).ok().filter(|text| !text.trim().is_empty());
    let secret = read(VARIABLE).filter(|text| text.contains("Endpoint="));
    let secret = secret.ok_or_else(|| wrong(VARIABLE))?;
    let output = read(OUTPUT_VARIABLE)
        .map(|text| Connection::parse(&text).ok_or_else(|| wrong(OUTPUT_VARIABLE)))
        .transpose()?;
    OUTPUT.get_or_init(|| output);
    let properties = [
        ("security.protocol", "SASL_SSL"),
        ("sasl.mechanism", "PLAIN"),
        ("sasl.username", "$ConnectionString"),
        ("sasl.password", secret.trim()),
        // The service closes a connection that sends more at once, or is idle for 240 s.
        ("message.max.bytes", "1000000"),
        ("connections.max.idle.ms", "180000"),
        ("metadata.max.age.ms", "180000"),
        ("socket.keepalive.enable", "true"),
        ("request.timeout.ms", "60000"),
        // With shorter times, consumers time out there and their group keeps rebalancing.
        ("session.timeout.ms", "30000"),
        ("heartbeat.interval.ms", "3000"),
    ];
    Ok(properties.map(|(name, value)| (name.to_owned(), value.to_owned())).into())
}

/// Returns the connection for a pipeline's output, if that has one of its own.
pub fn output() -> Option<&'static Connection> {
    OUTPUT.get()?.as_ref()
}

/// Returns the time between a consumer's commits, if the brokers are Event Hubs.
pub fn commit_interval() -> Option<Duration> {
    OUTPUT.get().map(|_| COMMIT_EVERY)
}

impl Connection {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(';').map(str::trim);
        let host =
            parts.find_map(|part| part.strip_prefix("Endpoint=sb://"))?.trim_end_matches('/');
        // Messages name the broker, so it must not hold a key that has lost its semicolon.
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-:".contains(&byte);
        let port = if host.contains(':') { String::new() } else { format!(":{KAFKA_PORT}") };
        (!host.is_empty() && host.bytes().all(is_allowed))
            .then(|| Self { broker: format!("{host}{port}"), string: text.trim().to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_string_names_its_broker() {
        let broker = |text| Connection::parse(text).map(|connection| connection.broker);
        assert_eq!(broker("EntityPath=out; Endpoint=sb://a.example/;").unwrap(), "a.example:9093");
        assert_eq!(broker("Endpoint=sb://a.example:1").unwrap(), "a.example:1");
        for text in ["key", "Endpoint=sb://;", "Endpoint=sb://a.example/SharedAccessKey=key"] {
            assert_eq!(broker(text), None, "{text}");
        }
    }
}
