//! The figures of a result by name, and their units.

#![allow(missing_docs, reason = "the names say what they are")]

use dwellbench_proto::Span;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::format;

pub const RATE: &str = "throughput.events_per_s";
pub const P50: &str = "latency.ack_us.p50";
pub const P99: &str = "latency.ack_us.p99";
pub const VISIBLE_P50: &str = "latency.visible_us.p50";
pub const VISIBLE_P99: &str = "latency.visible_us.p99";
pub const MEMORY: &str = "resources.target.peak_resident_bytes";
pub const CPU: &str = "resources.target.cpu_s";
pub const SHORT_NAMES: [(&str, &str); 12] = [
    ("rate", RATE),
    ("p50", P50),
    ("p99", P99),
    ("ack_p50", P50),
    ("ack_p99", P99),
    ("visible_p50", VISIBLE_P50),
    ("visible_p99", VISIBLE_P99),
    ("memory", MEMORY),
    ("cpu", CPU),
    ("false_changes", "fidelity.false_changes"),
    ("missed_changes", "fidelity.missed_changes"),
    ("miss_rate", "fidelity.miss_rate"),
];

/// Endings in lower case, and how many bytes they stand for.
const BYTES: [(&str, f64); 8] = [
    ("kib", 1024.0),
    ("mib", 1_048_576.0),
    ("gib", 1_073_741_824.0),
    ("kb", 1e3),
    ("mb", 1e6),
    ("gb", 1e9),
    ("tb", 1e12),
    ("b", 1.0),
];
/// Times that are too short for a [`Span`], in nanoseconds.
const SHORT_TIMES: [(&str, f64); 3] = [("ns", 1.0), ("us", 1e3), ("µs", 1e3)];
const MULTIPLES: [(&str, f64); 3] = [("k", 1e3), ("K", 1e3), ("M", 1e6)];

/// Plain values under their keys, which are joined by dots.
pub type Figures = Map<String, Value>;

/// An item of a list goes by its `name`, or by its place if it has none of its own.
pub fn flatten(tree: &impl Serialize) -> Figures {
    fn add(figures: &mut Figures, path: &str, value: Value) {
        let inner: Figures = match value {
            Value::Object(table) => table,
            Value::Array(items) => {
                let mut named = Map::new();
                for (place, item) in items.into_iter().enumerate() {
                    let name = item["name"].as_str().filter(|name| !named.contains_key(*name));
                    named.insert(name.map_or_else(|| place.to_string(), str::to_owned), item);
                }
                named
            }
            plain => return drop(figures.insert(path.to_owned(), plain)),
        };
        for (key, value) in inner {
            add(figures, &if path.is_empty() { key } else { format!("{path}.{key}") }, value);
        }
    }
    let mut figures = Map::new();
    add(&mut figures, "", serde_json::to_value(tree).expect("every key is text"));
    figures
}

pub fn full_name(name: &str) -> &str {
    SHORT_NAMES.iter().find(|(short, _)| *short == name).map_or(name, |(_, full)| full)
}

/// Returns the figure that `p50` or `p99` stands for where latency until visible is measured.
pub fn until_visible(short_name: &str) -> Option<&'static str> {
    match short_name {
        "p50" => Some(VISIBLE_P50),
        "p99" => Some(VISIBLE_P99),
        _ => None,
    }
}

/// Says whether rows are known to be visible once this target has acked them, unless a result has
/// a latency until visible. Of a user's pipeline that is never known.
pub fn ack_means_visible(target: &str) -> bool {
    matches!(target.split(':').next(), Some("engine" | "grpc" | "grpcs" | "null"))
}

/// Whether `figure` is `table` itself, or in it.
pub fn is_within(figure: &str, table: &str) -> bool {
    figure.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    /// One of it is so many nanoseconds.
    Time(f64),
    Bytes,
    PerSecond,
    Plain,
}

impl Unit {
    /// A name's ending gives its unit. A percentile has that of its histogram.
    pub fn of(figure: &str) -> Self {
        let mut keys = figure.rsplit('.');
        let key = match keys.next().unwrap_or_default() {
            "p50" | "p90" | "p99" | "p999" | "max" => keys.next().unwrap_or_default(),
            key => key,
        };
        let endings = [
            ("_per_s", Self::PerSecond),
            ("_bytes", Self::Bytes),
            ("_s", Self::Time(1e9)),
            ("_ms", Self::Time(1e6)),
            ("_us", Self::Time(1e3)),
            ("_ns_per_row", Self::Time(1.0)),
        ];
        endings.iter().find(|(ending, _)| key.ends_with(ending)).map_or(Self::Plain, |it| it.1)
    }

    /// An amount as people write it, in this unit.
    pub fn read(self, text: &str) -> Option<f64> {
        let text = text.replace([' ', '_'], "");
        let number = |text: &str| text.parse::<f64>().ok().filter(|n| n.is_finite() && *n >= 0.0);
        let scaled = |text: &str, endings: &[(&str, f64)]| {
            endings.iter().find_map(|(ending, by)| Some(number(text.strip_suffix(ending)?)? * by))
        };
        match self {
            Self::Time(nanos) => {
                let span = || Some(text.parse::<Span>().ok()?.micros() as f64 * 1e3);
                Some(scaled(&text, &SHORT_TIMES).or_else(span)? / nanos)
            }
            Self::Bytes => scaled(&text.to_lowercase(), &BYTES).or(number(&text)),
            Self::PerSecond => Self::Plain.read(text.trim_end_matches("/s")),
            Self::Plain => match text.strip_suffix('%') {
                Some(percent) => Some(number(percent)? / 100.0),
                None => scaled(&text, &MULTIPLES).or(number(&text)),
            },
        }
    }

    pub fn example(self) -> &'static str {
        match self {
            Self::Time(_) => "\"<= 50ms\"",
            Self::Bytes => "\"<= 1GB\"",
            Self::PerSecond => "\">= 250k\"",
            Self::Plain => "\"<= 10\" or \"<= 1%\"",
        }
    }

    #[allow(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "none is negative")]
    pub fn show(self, amount: f64) -> String {
        match self {
            Self::Time(nanos) => format::micros(amount * nanos / 1e3),
            Self::Bytes => format::bytes(amount as u64),
            Self::PerSecond => format::rate(amount),
            Self::Plain if amount.fract() == 0.0 => format::count(amount as u64),
            Self::Plain => format!("{amount:.6}").trim_end_matches('0').to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_read_in_the_unit_of_its_figure() {
        let read = |figure, text| Unit::of(figure).read(text);
        assert_eq!(read(P99, "50 ms"), Some(50_000.0));
        assert_eq!(read("fidelity.detection_delay.p95_s", "1m30s"), Some(90.0));
        assert_eq!(read("layers.dedup.busy_ns_per_row", "0.25µs"), Some(250.0));
        assert_eq!(read("latency.ack_us.count", "1_000"), Some(1000.0));
        assert_eq!(read(MEMORY, "1.5 GB"), Some(1.5e9));
        assert_eq!(read(MEMORY, "2MiB"), Some(2_097_152.0));
        assert_eq!(read(RATE, "1.5M/s"), Some(1.5e6));
        assert_eq!(read("fidelity.miss_rate", "2.5%"), Some(0.025));
        for (figure, text) in
            [(P99, "50"), (P99, "1GB"), (RATE, "5m"), (RATE, "1,500"), (RATE, "nan")]
        {
            assert_eq!(read(figure, text), None, "{text}");
        }
    }
}
