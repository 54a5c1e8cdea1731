//! What a user can say about an event file.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use super::comparison::Comparison;
use super::usual;
use crate::table::{Sought, columns_like, is_same_name};
use crate::{DecimalMark, TableOptions, TimeOptions, TimeReader};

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
    /// Where a field comes from: a column, `A+B` for two joined, a pattern with `*`, or nothing
    /// for none. Only the value can have several, which become one row each.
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

/// How a table's records become readings, where one is not simply the other.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecordOptions {
    /// The sheet of a workbook in which several have cells.
    pub sheet: Option<String>,
    /// Each item of the array at this path is a record, which also has the keys around the array.
    pub rows: Option<String>,
    /// From this column on, counted from 1, cells are keys and values, and each pair is a record.
    pub pairs_from: Option<NonZeroUsize>,
    /// The column that says when a record's status ends. An empty name means none.
    pub ended_at: Option<String>,
    /// The status after such an end; `UP` by default.
    pub status_between: Option<String>,
    /// The text of a field whose cell is missing.
    pub defaults: Vec<(Field, String)>,
    /// Records are read if they meet all of these.
    pub comparisons: Vec<Comparison>,
    /// By default, what the file's first rows show.
    pub newest_first: Option<bool>,
    /// The year of the oldest row, if the times name none.
    pub year: Option<i16>,
}

/// All that the user has said.
#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub(super) events: EventOptions,
    pub(super) records: RecordOptions,
}

impl Options {
    /// Says whether the user has named a column, no column or a text for this field.
    pub(super) fn names(&self, field: Field) -> bool {
        self.events.columns.iter().chain(&self.events.constants).any(|it| it.0 == field)
    }

    pub(super) fn default_of(&self, field: Field) -> Option<&str> {
        self.records.defaults.iter().find(|it| it.0 == field).map(|it| it.1.as_str())
    }

    /// The items of a file's outermost arrays are rows anyway, so a path to those means nothing.
    pub(super) fn rows(&self) -> Option<&str> {
        let path = self.records.rows.as_ref()?.trim_matches(['$', '.', '[', ']', '*', ' ']);
        Some(path).filter(|path| !path.is_empty())
    }

    pub(super) fn comparisons(&self) -> impl Iterator<Item = Comparison> {
        let lists = self.events.filters.iter().map(|(name, texts)| Comparison::one_of(name, texts));
        lists.chain(self.records.comparisons.iter().cloned())
    }

    /// It leaves a time in a repeated hour open, since the file's order comes before the option.
    pub(super) fn time_reader<'a>(&self, sample: impl Iterator<Item = &'a str>) -> TimeReader {
        let options = TimeOptions { repeated_hour: None, ..self.events.times.clone() };
        TimeReader::new(&options, sample).in_year(self.records.year)
    }

    /// Returns the names by which a header can be told from a title and from data.
    pub(super) fn sought(&self, nested: bool) -> Sought<'_> {
        let given = |wanted: Option<Field>| {
            let own = self
                .events
                .columns
                .iter()
                .filter(move |it| wanted.is_none_or(|field| it.0 == field));
            own.flat_map(|(_, names)| names.split(['+', ',']))
        };
        let filtered = self.events.filters.iter().map(|(name, _)| name.as_str());
        let filtered = filtered.chain(self.records.comparisons.iter().map(|it| it.column.as_str()));
        // A column's number is no name, and would be found among the data.
        let is_name = |name: &&str| name.parse::<usize>().is_err();
        let own = Field::ALL.into_iter().flat_map(|field| field.names().iter().copied());
        let mut sought = Sought {
            names: own.chain(given(None).chain(filtered).filter(is_name)).collect(),
            time_names: given(Some(Field::Timestamp)).filter(is_name).collect(),
            sheet: self.records.sheet.as_deref(),
            rows: self.rows(),
            nested,
            ..Sought::default()
        };
        if !self.names(Field::Timestamp) {
            sought.usual_names = usual::fields().into_iter().flat_map(usual::names).collect();
            sought.time_names =
                [Field::Timestamp.names(), &usual::names(Field::Timestamp)].concat();
        }
        sought
    }
}
