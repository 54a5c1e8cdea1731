//! Which column gives which field.

use std::fmt;

use super::options::{EventOptions, Field};
use crate::Record;
use crate::table::{columns_like, listed, named_column};

/// Where one field's text comes from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Origin {
    #[default]
    Nowhere,
    Constant(String),
    Column(usize),
    Joined(Vec<usize>),
}

impl Origin {
    /// A join of nothing but empty cells is empty, like the cell of a single column.
    #[inline]
    pub(super) fn text<'a>(&'a self, record: &Record<'a>, joined: &'a mut String) -> &'a str {
        match self {
            Self::Column(column) => record.get(*column),
            Self::Nowhere => "",
            Self::Constant(text) => text,
            Self::Joined(columns) => {
                joined.clear();
                joined.extend(columns.iter().flat_map(|column| ["/", record.get(*column)]));
                if joined.len() == columns.len() { "" } else { &joined[1..] }
            }
        }
    }

    /// The columns that it reads.
    pub(super) fn columns(&self) -> &[usize] {
        match self {
            Self::Column(column) => std::slice::from_ref(column),
            Self::Joined(columns) => columns,
            Self::Nowhere | Self::Constant(_) => &[],
        }
    }
}

/// The options, resolved against the columns of one table.
#[derive(Debug)]
pub(super) struct Mapping {
    pub(super) columns: Vec<String>,
    /// By field. Several value columns are `Joined`, and are read one by one.
    pub(super) origins: [Origin; 8],
    pub(super) filters: Vec<(usize, Vec<String>)>,
}

impl Mapping {
    pub(super) fn new(columns: &[String], options: &EventOptions) -> Result<Self, String> {
        let mut origins = <[Origin; 8]>::default();
        for field in Field::ALL {
            origins[field as usize] = origin(field, columns, options)?;
        }
        let filter = |(name, texts): &(String, Vec<String>)| {
            let column = named_column(columns, name).map_err(|why| format!("--where: {why}"))?;
            Ok((column, texts.iter().map(|text| text.trim().to_owned()).collect()))
        };
        let filters = options.filters.iter().map(filter).collect::<Result<_, String>>()?;
        let mapping = Self { columns: columns.to_vec(), origins, filters };
        let lacking = [Field::Timestamp, Field::DeviceId].into_iter().find(|f| !mapping.has(*f));
        lacking.map_or(Ok(mapping), |field| Err(lacks(field, columns)))
    }

    #[inline]
    pub(super) fn of(&self, field: Field) -> &Origin {
        &self.origins[field as usize]
    }

    #[inline]
    pub(super) fn has(&self, field: Field) -> bool {
        !matches!(self.of(field), Origin::Nowhere)
    }

    /// Whether `--where` lets the row in.
    #[inline]
    pub(super) fn admits(&self, record: &Record<'_>) -> bool {
        self.filters.iter().all(|(column, texts)| {
            let cell = record.get(*column);
            texts.iter().any(|text| text == cell)
        })
    }
}

fn lacks(field: Field, columns: &[String]) -> String {
    let other_way = match field {
        Field::DeviceId => ", or add --set device_id=NAME if all rows are of one device",
        _ if columns.len() == 1 => ", or name the --delimiter",
        _ => ", or add --no-header if the first row is data",
    };
    let all = listed(columns);
    format!(
        "no column gives {field}; name one with --column {field}=NAME{other_way}. The columns are {all}"
    )
}

fn origin(field: Field, columns: &[String], options: &EventOptions) -> Result<Origin, String> {
    let given = |all: &'_ [(Field, String)]| -> Vec<String> {
        let own = all.iter().filter(|(named, _)| *named == field);
        own.map(|(_, text)| text.trim().to_owned()).collect()
    };
    let found = match (&given(&options.columns)[..], &given(&options.constants)[..]) {
        ([], []) => by_own_name(field, columns)?,
        ([], [text]) => return Ok(Origin::Constant(text.clone())),
        (names, []) if names.len() == 1 || field == Field::Value => {
            let found = names.iter().map(|names| by_given_names(field, columns, names));
            found.collect::<Result<Vec<_>, _>>()?.concat()
        }
        _ => return Err(format!("{field} is given twice; keep one --column or --set for it")),
    };
    Ok(match found[..] {
        [] => Origin::Nowhere,
        [column] => Origin::Column(column),
        _ => Origin::Joined(found),
    })
}

fn by_own_name(field: Field, columns: &[String]) -> Result<Vec<usize>, String> {
    let found: Vec<_> = field.names().iter().flat_map(|name| columns_like(columns, name)).collect();
    if found.len() < 2 {
        return Ok(found);
    }
    let names = listed(found.iter().map(|column| &columns[*column]));
    Err(format!("the columns {names} all fit {field}; choose with --column {field}=NAME"))
}

fn by_given_names(field: Field, columns: &[String], names: &str) -> Result<Vec<usize>, String> {
    let is_one_name = columns.iter().any(|column| column == names);
    let splits = |c| !is_one_name && (c == '+' || c == ',' && field == Field::Value);
    let parts = names.split(splits).filter(|name| !name.is_empty());
    parts
        .map(|name| named_column(columns, name).map_err(|why| format!("--column {field}: {why}")))
        .collect()
}

/// A line for each field, and one for the columns that are not used.
impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = |columns: &[usize]| listed(columns.iter().map(|column| &self.columns[*column]));
        for field in Field::ALL {
            let origin = match (self.of(field), field) {
                (Origin::Nowhere, Field::EventId) => "none, so nothing is a duplicate".to_owned(),
                (Origin::Nowhere, _) => "none".to_owned(),
                (Origin::Constant(text), _) => format!("always {text:?}"),
                (Origin::Column(column), _) => format!("column {}", names(&[*column])),
                (Origin::Joined(all), Field::Value) => {
                    format!("columns {}, a row each", names(all))
                }
                (Origin::Joined(all), _) => format!("columns {}, joined", names(all)),
            };
            write!(f, "\n  {field:<10} {origin}")?;
        }
        let filtered = self.filters.iter().map(|(column, _)| column);
        let used: Vec<_> = self.origins.iter().flat_map(Origin::columns).chain(filtered).collect();
        let unused: Vec<_> = (0..self.columns.len()).filter(|c| !used.contains(&c)).collect();
        if !unused.is_empty() {
            write!(f, "\n  {:<10} {}", "not used", names(&unused))?;
        }
        Ok(())
    }
}
