//! Placeholders such as `$now` in a URL, a topic, a query or a command.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

/// What a value may not bring into a URL.
pub const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Returns the text with what `value_of` gives for each `$name`. Other names stay as they are, since
/// topics, URLs and SQL have dollar signs of their own. A value is never searched for more names.
pub fn filled(text: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
    let mut parts = text.split('$');
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, rest) = part.split_at(end.unwrap_or(part.len()));
        out += &value_of(name).unwrap_or_else(|| format!("${name}"));
        out += rest;
    }
    out
}

/// Returns the name after each dollar sign.
pub fn names(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    filled(text, |name| {
        names.push(name.to_owned());
        None
    });
    names
}

pub fn has(text: &str, name: &str) -> bool {
    names(text).iter().any(|own| own == name)
}
