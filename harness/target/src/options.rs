//! The `?NAME=VALUE&...` of a target's URL.

use std::fmt::{self, Display};
use std::str::FromStr;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

/// What would end a part of a URL, or begin an escape.
const SEPARATORS: &AsciiSet = &CONTROLS.add(b'%').add(b'&').add(b'?').add(b' ');

/// The options of a URL, in the order in which they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options(Vec<(String, String)>);

impl Options {
    /// Reads the text after the `?`, and refuses a name that is not `known`.
    pub fn parse(text: &str, known: &[&str]) -> Result<Self, String> {
        let mut options = Self::default();
        for option in text.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            if !known.contains(&name) {
                return Err(format!("{name:?} is no option; there are {}", known.join(", ")));
            }
            if options.text(name).is_some() {
                return Err(format!("{name} is given twice"));
            }
            options.set(name, Some(unescaped(value)));
        }
        Ok(options)
    }

    /// Returns an option as it was written.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Parses an option. An error names it.
    pub fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, String> {
        let parse = |text: &str| text.parse().map_err(|why| format!("{name}: {why}"));
        self.text(name).map(parse).transpose()
    }

    /// Refuses the first of `names` that is given.
    pub fn refuse(&self, names: &[&str], reason: &str) -> Result<(), String> {
        let given = names.iter().find(|name| self.text(name).is_some());
        given.map_or(Ok(()), |name| Err(format!("{name} {reason}")))
    }

    /// Adds an option, if it has a value.
    pub fn set(&mut self, name: &str, value: Option<impl Display>) {
        self.0.extend(value.map(|value| (name.to_owned(), value.to_string())));
    }
}

/// It begins with the `?`, unless there is no option.
impl Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, (name, value)) in self.0.iter().enumerate() {
            write!(f, "{}{name}={}", if at == 0 { '?' } else { '&' }, escaped(value))?;
        }
        Ok(())
    }
}

/// Escapes text for any part of a URL.
pub fn escaped(text: &str) -> impl Display {
    utf8_percent_encode(text, SEPARATORS)
}

/// Undoes [`escaped`].
pub fn unescaped(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Reads rows per second as people write them, such as `250k` or `1.5M/s`.
pub fn parse_rate(text: &str) -> Option<f64> {
    let number = text.trim().trim_end_matches("/s").replace('_', "");
    let rate = number.replace(['k', 'K'], "e3").replace('M', "e6").parse().ok();
    rate.filter(|rate| (0.001..=1e12).contains(rate))
}
