//! The names of a deployment's tables, views and functions.

use std::str::FromStr;

/// Kusto's names end at 1,024 characters, and the rest of a name needs room too.
const MAX_CHARS: usize = 1000;

/// The start of a name that Kusto accepts. It may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NamePrefix(String);

/// Why no Kusto name can start with some text.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct NamePrefixError(String);

impl FromStr for NamePrefix {
    type Err = NamePrefixError;

    fn from_str(text: &str) -> Result<Self, NamePrefixError> {
        let problem = match text.chars().find(|&c| !c.is_alphanumeric() && !"_ .-".contains(c)) {
            Some(c) => format!("cannot hold {c:?}; use letters, digits, spaces, _, . and -"),
            None if text.starts_with("__") => "cannot start with two underscores".to_owned(),
            None if text.starts_with(' ') => "cannot start with a space".to_owned(),
            None if text.chars().count() > MAX_CHARS => {
                format!("has room for a prefix of {MAX_CHARS} characters")
            }
            None => return Ok(Self(text.to_owned())),
        };
        Err(NamePrefixError(format!("a Kusto name {problem}")))
    }
}

impl NamePrefix {
    /// The name itself, as a policy's JSON has it.
    pub(crate) fn bare(&self, stem: &str) -> String {
        format!("{}{stem}", self.0)
    }

    /// The name as a query has it. Every stem has a capital, so none is a keyword.
    pub(crate) fn quoted(&self, stem: &str) -> String {
        let name = self.bare(stem);
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !name.starts_with(|c: char| c.is_ascii_digit());
        if plain { name } else { format!("['{name}']") }
    }
}
