//! What a user can say about an event file.

use std::fmt;
use std::str::FromStr;

use crate::table::{columns_like, is_same_name};
use crate::{DecimalMark, TableOptions, TimeOptions};

/// A field of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named after the fields of `Row`")]
pub enum Field {
    EventId,
    DeviceId,
    Timestamp,
    Arrival,
    Kind,
    Status,
    Sensor,
    Value,
}

impl Field {
    /// In the order of an event file's columns.
    #[doc(hidden)]
    pub const ALL: [Self; 8] = [
        Self::EventId,
        Self::DeviceId,
        Self::Timestamp,
        Self::Arrival,
        Self::Kind,
        Self::Status,
        Self::Sensor,
        Self::Value,
    ];

    /// The field that a column or a key of this name maps to by itself.
    pub fn of_column(name: &str) -> Option<Self> {
        let is_alike = |own: &&str| is_same_name(own, name);
        Self::ALL.into_iter().find(|field| field.names().iter().any(is_alike))
    }

    /// The names of the columns that map to it by themselves, its own first.
    pub(crate) const fn names(self) -> &'static [&'static str] {
        match self {
            Self::EventId => &["event_id"],
            Self::DeviceId => &["device_id"],
            Self::Timestamp => &["timestamp"],
            Self::Arrival => &["arrival"],
            Self::Kind => &["kind"],
            Self::Status => &["status"],
            Self::Sensor => &["sensor"],
            Self::Value => &["value", "temperature"],
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.names()[0])
    }
}

impl FromStr for Field {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let fields = Self::ALL.map(|field| field.to_string());
        match columns_like(&fields, name)[..] {
            [index] => Ok(Self::ALL[index]),
            _ => Err(format!("{name:?} is not a field; the fields are {}", fields.join(", "))),
        }
    }
}

/// How to find rows in a table.
#[derive(Clone, Debug, Default)]
pub struct EventOptions {
    /// Where a field comes from: a column, `A+B` for two joined, or nothing for none. Only the
    /// value can have several, which become one row each.
    pub columns: Vec<(Field, String)>,
    /// Fields that are the same in every row.
    pub constants: Vec<(Field, String)>,
    /// Rows are read if each of these columns holds one of its texts.
    pub filters: Vec<(String, Vec<String>)>,
    /// How to find cells in the file.
    pub table: TableOptions,
    /// How to read times.
    pub times: TimeOptions,
    /// By default, what the file's first rows prove.
    pub decimal: Option<DecimalMark>,
}

impl EventOptions {
    /// The names by which the header can be told from a title.
    pub(super) fn expected_names(&self) -> Vec<&str> {
        let own = Field::ALL.into_iter().flat_map(|field| field.names().iter().copied());
        let given = self.columns.iter().flat_map(|(_, names)| names.split(['+', ',']));
        let given = given.chain(self.filters.iter().map(|(name, _)| name.as_str()));
        // A column's number is no name, and would be found among the data.
        own.chain(given.filter(|name| name.parse::<usize>().is_err())).collect()
    }
}
