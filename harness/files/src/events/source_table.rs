//! A table in the user's database whose columns give the fields, as those of a file would.

use std::path::Path;

use dwellbench_proto::FleetTime;

use super::comparison::Comparison;
use super::filter::Bound;
use super::mapping::{Mapping, Origin};
use super::options::{EventOptions, Field, Options, RecordOptions};
use crate::{FileError, Source};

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
    /// Compares a text, read as a number, with `bound`. The result may be null.
    fn compare_number(&self, text: &str, operator: &str, bound: f64) -> String {
        format!("cast({text} as double) {operator} {bound:?}")
    }
    /// Does the same for a time.
    fn compare_time(&self, text: &str, operator: &str, bound: FleetTime) -> String {
        format!("cast({text} as timestamp) {operator} timestamp '{bound}'")
    }
}

/// An existing table, and which of its columns gives which field.
#[derive(Debug)]
pub struct SourceTable {
    name: String,
    mapping: Mapping,
    /// That of each filter, if it is one of order.
    bounds: Vec<Option<Bound>>,
}

impl SourceTable {
    /// A field that `options` say nothing about comes from the column of its own name.
    pub fn new(name: &str, options: &EventOptions) -> Result<Self, String> {
        Self::with_records(name, options, &RecordOptions::default())
    }

    /// Does the same, and also takes the comparisons of `records`.
    pub fn with_records(
        name: &str,
        events: &EventOptions,
        records: &RecordOptions,
    ) -> Result<Self, String> {
        let mut options = Options { events: events.clone(), records: records.clone() };
        let own = Field::ALL.into_iter().filter(|field| !options.names(*field));
        let own: Vec<_> = own.map(|field| (field, field.to_string())).collect();
        options.events.columns.extend(own);
        let named = options.events.columns.iter().flat_map(|(field, names)| {
            names.split(move |c| c == '+' || c == ',' && *field == Field::Value).map(str::to_owned)
        });
        let filtered = options.comparisons().map(|comparison| comparison.column);
        let mut columns: Vec<_> =
            named.chain(filtered).map(|name| name.trim().to_owned()).collect();
        columns.sort();
        columns.dedup();
        columns.retain(|name| !name.is_empty());
        refuse_reshaping(&options)?;
        Self::of(name, Mapping::of_names(&columns, &options)?, &options)
    }

    /// The table has the columns of this file, and they map as the file's do.
    pub fn like(name: &str, file: &Path, options: &EventOptions) -> Result<Self, FileError> {
        Self::like_with_records(name, file, options, &RecordOptions::default())
    }

    /// Does the same, and also takes the comparisons and the sheet of `records`.
    pub fn like_with_records(
        name: &str,
        file: &Path,
        events: &EventOptions,
        records: &RecordOptions,
    ) -> Result<Self, FileError> {
        let options = Options { events: events.clone(), records: records.clone() };
        let problem = |why| FileError::new(file, why);
        refuse_reshaping(&options).map_err(problem)?;
        let first = Source::all_in(file)?.into_iter().next();
        let (table, _) =
            super::open::open(&first.ok_or_else(|| problem("it is empty".into()))?, &options)?;
        Mapping::new(table.first(), &options)
            .and_then(|it| Self::of(name, it, &options))
            .map_err(problem)
    }

    fn of(name: &str, mapping: Mapping, options: &Options) -> Result<Self, String> {
        if mapping.end.is_some() {
            return Err(no_script_for("a log with start and end"));
        }
        let bound =
            |(_, comparison): &(_, Comparison)| Bound::of(comparison, &options.events.times);
        let bounds = mapping.filters.iter().map(bound).collect::<Result<_, _>>()?;
        Ok(Self { name: name.to_owned(), mapping, bounds })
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
        let joined = |parts: &[String]| join(parts, "/", syntax);
        let text = |field| {
            let is_time = matches!(field, Field::Timestamp | Field::Arrival);
            self.text(self.mapping.of(field), is_time, syntax)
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
        let condition = |((origin, comparison), bound): (&(Origin, Comparison), &Option<Bound>)| {
            let text = self.text(origin, matches!(bound, Some(Bound::Time(_))), syntax);
            // As in a file, a whole number may be stored as floating point.
            let spellings = comparison.operands.iter().flat_map(|text| {
                [Some(text.clone()), text.parse::<i64>().is_ok().then(|| format!("{text}.0"))]
            });
            let texts: Vec<_> = spellings.flatten().map(|it| syntax.literal(&it)).collect();
            match (*bound, comparison.operator) {
                (Some(Bound::Number(bound)), operator) => {
                    syntax.compare_number(&text, operator, bound)
                }
                (Some(Bound::Time(bound)), operator) => syntax.compare_time(&text, operator, bound),
                (None, "=") => format!("{text} in ({})", texts.join(", ")),
                (None, _) => format!("not({text} in ({}))", texts.join(", ")),
            }
        };
        let conditions: Vec<_> =
            self.mapping.filters.iter().zip(&self.bounds).map(condition).collect();
        (!conditions.is_empty()).then(|| conditions.join(" and "))
    }

    fn text(&self, origin: &Origin, is_time: bool, syntax: &impl Syntax) -> String {
        let cell = |column: &usize| syntax.cell(&self.path(*column), is_time);
        match origin {
            Origin::Nowhere => syntax.literal(""),
            Origin::Constant(text) => syntax.literal(text),
            Origin::Column(column) => cell(column),
            Origin::Joined(columns) => {
                let between = if is_time { " " } else { "/" };
                join(&columns.iter().map(cell).collect::<Vec<_>>(), between, syntax)
            }
        }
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

fn join(parts: &[String], between: &str, syntax: &impl Syntax) -> String {
    let parted = parts.iter().flat_map(|part| [syntax.literal(between), part.clone()]);
    syntax.concat(&parted.skip(1).collect::<Vec<_>>())
}

fn refuse_reshaping(options: &Options) -> Result<(), String> {
    let RecordOptions { pairs_from, ended_at, defaults, .. } = &options.records;
    let reshaping = [
        (options.rows().is_some(), "--rows"),
        (pairs_from.is_some(), "--pairs-from"),
        (ended_at.as_ref().is_some_and(|name| !name.is_empty()), "--ended-at"),
        (!defaults.is_empty(), "--default"),
        (options.events.columns.iter().any(|(_, name)| name.contains('*')), "a * in --column"),
    ];
    reshaping.iter().find(|(is_given, _)| *is_given).map_or(Ok(()), |it| Err(no_script_for(it.1)))
}

fn no_script_for(what: &str) -> String {
    format!(
        "a script cannot follow {what}. Make a view of the table with one reading in each row, and \
         name that with --source"
    )
}
