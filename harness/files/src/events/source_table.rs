//! A table in the user's database whose columns give the fields, as those of a file would.

use super::mapping::{Mapping, Origin};
use super::options::{EventOptions, Field};
use crate::{FileError, Source, Table};

/// A column, or a value inside its JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ColumnPath {
    /// The name of the column.
    pub column: String,
    /// These keys lead from its JSON to the value. A plain column has none.
    pub keys: Vec<String>,
}

/// How a query language spells the expressions that read a table. Each gives text that is never null.
pub trait Syntax {
    /// Reads a cell. `is_time` is for languages in which a time's text depends on its column's zone.
    fn cell(&self, path: &ColumnPath, is_time: bool) -> String;
    /// Writes a constant.
    fn literal(&self, text: &str) -> String;
    /// Joins texts.
    fn concat(&self, parts: &[String]) -> String;
}

/// An existing table, and which of its columns gives which field.
#[derive(Debug)]
pub struct SourceTable {
    name: String,
    mapping: Mapping,
}

impl SourceTable {
    /// A field that `options` say nothing about comes from the column of its own name.
    pub fn new(name: &str, options: &EventOptions) -> Result<Self, String> {
        let given =
            |field| options.columns.iter().chain(&options.constants).any(|it| it.0 == field);
        let own = Field::ALL.into_iter().filter(|field| !given(*field));
        let own = own.map(|field| (field, field.to_string()));
        let options = EventOptions {
            columns: own.chain(options.columns.clone()).collect(),
            ..options.clone()
        };
        let named = options.columns.iter().flat_map(|(field, names)| {
            names.split(move |c| c == '+' || c == ',' && *field == Field::Value)
        });
        let filtered = options.filters.iter().map(|(name, _)| name.as_str());
        let mut columns: Vec<_> =
            named.chain(filtered).map(|name| name.trim().to_owned()).collect();
        columns.sort();
        columns.dedup();
        columns.retain(|name| !name.is_empty());
        Ok(Self { name: name.to_owned(), mapping: Mapping::new(&columns, &options)? })
    }

    /// The table has the columns of this file, and they map as the file's do.
    pub fn like(
        name: &str,
        file: &std::path::Path,
        options: &EventOptions,
    ) -> Result<Self, FileError> {
        let mut table =
            Table::open(&Source::new(file)?, &options.table, &options.expected_names())?;
        let first = table.next().transpose()?.unwrap_or_default();
        let mapping =
            Mapping::new(first.columns(), options).map_err(|why| FileError::new(file, why))?;
        Ok(Self { name: name.to_owned(), mapping })
    }

    /// Returns the name of the table.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns whether a column or a constant gives this field.
    pub fn has(&self, field: Field) -> bool {
        self.mapping.has(field)
    }

    /// Returns a line for each field, which says where it comes from.
    pub fn describe(&self) -> String {
        self.mapping.to_string()
    }

    /// Returns the text of each field, in the order of [`Field`]. A record that has several values
    /// gives one row for each.
    pub fn rows(&self, syntax: &impl Syntax) -> Vec<[String; 8]> {
        let joined = |parts: &[String]| {
            let slashed = parts.iter().flat_map(|part| [syntax.literal("/"), part.clone()]);
            syntax.concat(&slashed.skip(1).collect::<Vec<_>>())
        };
        let text = |field| {
            let is_time = matches!(field, Field::Timestamp | Field::Arrival);
            let cell = |column: &usize| syntax.cell(&self.path(*column), is_time);
            match self.mapping.of(field) {
                Origin::Nowhere => syntax.literal(""),
                Origin::Constant(text) => syntax.literal(text),
                Origin::Column(column) => cell(column),
                Origin::Joined(columns) => joined(&columns.iter().map(cell).collect::<Vec<_>>()),
            }
        };
        let Origin::Joined(values) = self.mapping.of(Field::Value) else {
            return vec![Field::ALL.map(text)];
        };
        let row = |value: &usize| {
            let name = syntax.literal(&self.mapping.columns[*value]);
            Field::ALL.map(|field| match field {
                Field::Value => syntax.cell(&self.path(*value), false),
                Field::EventId | Field::Sensor if self.has(field) => {
                    joined(&[text(field), name.clone()])
                }
                Field::Sensor => name.clone(),
                _ => text(field),
            })
        };
        values.iter().map(row).collect()
    }

    /// Returns the condition that lets a record in, if `--where` gives any. Both KQL and SQL spell
    /// it alike.
    pub fn condition(&self, syntax: &impl Syntax) -> Option<String> {
        let condition = |(column, texts): &(usize, Vec<String>)| {
            let texts: Vec<_> = texts.iter().map(|text| syntax.literal(text)).collect();
            format!("{} in ({})", syntax.cell(&self.path(*column), false), texts.join(", "))
        };
        let conditions: Vec<_> = self.mapping.filters.iter().map(condition).collect();
        (!conditions.is_empty()).then(|| conditions.join(" and "))
    }

    /// A dot leads into JSON, unless the whole name stands in double quotes.
    fn path(&self, column: usize) -> ColumnPath {
        let name = &self.mapping.columns[column];
        if let Some(whole) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
            return ColumnPath { column: whole.to_owned(), keys: Vec::new() };
        }
        let mut parts = name.split('.').map(str::to_owned);
        ColumnPath { column: parts.next().unwrap_or_default(), keys: parts.collect() }
    }
}
