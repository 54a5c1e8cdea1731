//! Commented TOML.

use dwellbench_report::terminal::{harmless, wrap_words};
use std::fmt::Display;

const WIDTH: usize = 98;

#[derive(Debug, Default)]
pub struct Toml(pub String);

impl Toml {
    pub fn comment(&mut self, text: impl Display) {
        for line in wrap_words(&harmless(text), WIDTH) {
            self.0.extend(["# ", &line, "\n"]);
        }
    }

    pub fn gap(&mut self) {
        self.0.push('\n');
    }

    /// `header` has its brackets. `evidence` stands above it, unless it is empty.
    pub fn table(&mut self, header: &str, evidence: &str) {
        self.gap();
        if !evidence.is_empty() {
            self.comment(evidence);
        }
        self.0.extend([header, "\n"]);
    }

    pub fn set(&mut self, key: &str, value: impl Display) {
        self.0.extend([key, " = ", &value.to_string(), "\n"]);
    }

    /// Sets an array on as few lines as it needs, unless it is empty.
    pub fn list(&mut self, key: &str, items: impl Iterator<Item = String>) {
        let mut lines: Vec<String> = Vec::new();
        for item in items {
            match lines.last_mut() {
                Some(line) if line.len() + item.len() + 6 < WIDTH => line.extend([", ", &item]),
                _ => lines.push(item),
            }
        }
        match &lines[..] {
            [] => {}
            [line] if key.len() + line.len() + 5 < WIDTH => self.set(key, format_args!("[{line}]")),
            _ => self.set(key, format_args!("[\n    {},\n]", lines.join(",\n    "))),
        }
    }

    /// Sets a chance or a share, to three digits.
    pub fn share(&mut self, key: &str, part: f64, whole: f64) {
        self.set(key, number(if whole > 0.0 { (part / whole).clamp(0.0, 1.0) } else { 0.0 }, 3));
    }
}

/// To so many significant digits, and within what a scenario takes.
pub fn number(value: f64, digits: usize) -> f64 {
    let value = if value.is_nan() { 0.0 } else { value.clamp(-1e11, 1e11) };
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// It reads back as `text`, and has nothing that would steer a terminal or an editor.
pub fn string(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if harmless(c) == c.to_string() => c.to_string(),
        _ => format!("\\u{:04X}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// Quoted, unless TOML takes it bare.
pub fn key(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_bare && !name.is_empty() { name.to_owned() } else { string(name) }
}

pub fn inline_table<'a>(entries: impl Iterator<Item = (&'a str, f64)>) -> String {
    let entries: Vec<_> = entries.map(|(name, value)| format!("{} = {value}", key(name))).collect();
    format!("{{ {} }}", entries.join(", "))
}
