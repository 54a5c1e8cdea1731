//! Settings as KQL literals. No text reaches a script but through here or a checked name prefix.

use dwellbench_proto::Span;

pub const DAY: Span = Span::from_hours(24);

/// Longer than any two of Kusto's datetimes are apart, yet within the range of its timespans.
const LONGEST: Span = Span::from_hours(3_660_000 * 24);

/// Largest first.
const UNITS: [(&str, Span); 5] = [
    ("d", DAY),
    ("h", Span::from_hours(1)),
    ("m", Span::from_mins(1)),
    ("s", Span::from_secs(1)),
    ("ms", Span::from_millis(1)),
];

/// Writes a span as a whole number of one unit, since KQL has no `1h30m`.
pub fn timespan(span: Span) -> String {
    let micros = span.min(LONGEST).micros();
    match UNITS.iter().find(|(_, size)| micros % size.micros() == 0) {
        _ if micros == 0 => "0s".to_owned(),
        Some((unit, size)) => format!("{}{unit}", micros / size.micros()),
        None => format!("{micros}microseconds"),
    }
}

/// A string on one line. Tools split a script at line breaks and at backticks, so both are escaped,
/// as is whatever a reader could not see.
pub fn string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '`' => "\\u0060".to_owned(),
        ' '..='~' | '\u{10000}'.. => c.to_string(),
        _ if c.is_alphanumeric() => c.to_string(),
        _ => format!("\\u{:04x}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// A list of names, cleaned as the column that it is compared with.
pub fn list(names: &[String], fold_case: fn(&str) -> String) -> String {
    let names: Vec<_> = names.iter().map(|name| string(&fold_case(name.trim()))).collect();
    format!("dynamic([{}])", names.join(", "))
}

/// A string inside a policy's JSON.
pub fn json(text: &str) -> String {
    // Three backticks would end the literal around the JSON.
    serde_json::Value::from(text).to_string().replace('`', "\\u0060")
}
