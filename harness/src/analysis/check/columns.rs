//! Finds the columns of a table that is handed in, by our names or by the user's.

use dwellbench_checker::Layer;
use dwellbench_files::{Record, named_column};

/// This field alone may be left out of a table.
const OPTIONAL: &str = "previous_status";

/// The fields of one table.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub layer: Layer,
    flag: &'static str,
    fields: &'static [&'static str],
}

/// The user's names for some fields of a table.
#[derive(Clone, Debug, Default)]
pub struct ColumnNames(Vec<(&'static str, String)>);

/// Where a field is in a file, if it is there.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub field: &'static str,
    place: Option<usize>,
}

impl Column {
    pub fn of(self, record: Record<'_>) -> &str {
        self.place.map_or("", |place| record.get(place))
    }
}

impl ColumnNames {
    fn of(&self, field: &str) -> Option<&str> {
        self.0.iter().find(|(named, _)| *named == field).map(|(_, name)| name.as_str())
    }
}

impl Layout {
    pub const CHANGES: Self = Self {
        layer: Layer::Changes,
        flag: "--changes-columns",
        fields: &["device_id", "changed_at", OPTIONAL, "status"],
    };
    pub const KEPT: Self = Self {
        layer: Layer::Dedup,
        flag: "--kept-columns",
        fields: &["device_id", "timestamp", "event_id"],
    };
    pub const CURRENT: Self = Self {
        layer: Layer::Current,
        flag: "--current-columns",
        fields: &["device_id", "timestamp", "status", "sensor", "value"],
    };
    pub const ROLLUP: Self = Self {
        layer: Layer::Rollup,
        flag: "--rollup-columns",
        fields: &["device_id", "bin", "sensor", "count", "mean", "min", "max"],
    };

    /// Returns a parser of `FIELD=NAME,...`.
    pub fn parser(self) -> impl Fn(&str) -> Result<ColumnNames, String> + Clone {
        move |text| {
            let mut names = ColumnNames::default();
            for pair in text.split(',') {
                let (field, name) =
                    pair.split_once('=').ok_or("write a field and =, as in device_id=machine")?;
                let field =
                    self.fields.iter().find(|own| **own == field.trim()).ok_or_else(|| {
                        format!(
                            "{field:?} is not a field; the fields are {}",
                            self.fields.join(", ")
                        )
                    })?;
                if names.of(field).is_some() {
                    return Err(format!("{field} is named twice"));
                }
                names.0.push((field, name.trim().to_owned()));
            }
            Ok(names)
        }
    }

    /// Returns the names by which the header can be told from a title.
    pub fn expected_names(self, names: &ColumnNames) -> Vec<&str> {
        let all = self.fields.iter().map(|field| names.of(field).unwrap_or(field));
        // A column's number is no name, and would be found among the data.
        all.filter(|name| name.parse::<usize>().is_err()).collect()
    }

    /// Returns a column for each field, in order.
    pub fn find(self, header: &[String], names: &ColumnNames) -> Result<Vec<Column>, String> {
        let flag = self.flag;
        let find = |&field: &&'static str| {
            let given = names.of(field);
            let place = match (named_column(header, given.unwrap_or(field)), given) {
                (Ok(place), _) => Some(place),
                // JSON without a row has no names either.
                (Err(_), _) if header.is_empty() => None,
                (Err(_), None | Some("")) if field == OPTIONAL => None,
                (Err(why), Some(name)) => return Err(format!("{flag} {field}={name}: {why}")),
                (Err(why), None) => {
                    return Err(format!("{why}; name yours with {flag} {field}=NAME"));
                }
            };
            Ok(Column { field, place })
        };
        self.fields.iter().map(find).collect()
    }
}
