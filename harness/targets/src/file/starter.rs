//! The target files that `dwellbench init --target` writes.

/// The systems that have a starter.
pub const STARTERS: [&str; 5] = ["http", "mqtt", "kafka", "postgres", "kusto"];

/// Returns the text of a starter.
pub fn starter(system: &str) -> Option<&'static str> {
    let texts = [
        include_str!("starters/http.toml"),
        include_str!("starters/mqtt.toml"),
        include_str!("starters/kafka.toml"),
        include_str!("starters/postgres.toml"),
        include_str!("starters/kusto.toml"),
    ];
    STARTERS.into_iter().zip(texts).find(|(name, _)| *name == system).map(|(_, text)| text)
}
