//! Which column gives which field.

use std::{fmt, hint};

use super::comparison::Comparison;
use super::options::{Field, Options};
use super::resolve::{self, Origins};
use crate::table::{listed, named_column};
use crate::{Block, Record};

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
    #[expect(clippy::inline_always, reason = "calling it for each cell costs 5% of reading CSV")]
    #[inline(always)]
    pub(super) fn text<'a>(&'a self, record: &Record<'a>, joined: &'a mut String) -> &'a str {
        match self {
            Self::Column(column) => record.get(*column),
            Self::Nowhere => "",
            Self::Constant(text) => {
                hint::cold_path();
                text
            }
            Self::Joined(columns) => {
                hint::cold_path();
                join(columns, record, joined)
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

/// A join of nothing but empty cells is empty, like the cell of a single column.
fn join<'a>(columns: &[usize], record: &Record<'_>, room: &'a mut String) -> &'a str {
    room.clear();
    room.extend(columns.iter().flat_map(|column| ["/", record.get(*column)]));
    if room.len() == columns.len() { "" } else { &room[1..] }
}

/// The options, resolved against the columns of one table.
#[derive(Debug)]
pub(super) struct Mapping {
    pub(super) columns: Vec<String>,
    /// By field. Several value columns are `Joined`, and are read one by one.
    pub(super) origins: Origins,
    pub(super) filters: Vec<(Origin, Comparison)>,
    /// The column that says when a status ends.
    pub(super) end: Option<usize>,
    /// The fields that a usual name has mapped.
    by_usual_name: Vec<Field>,
}

impl Mapping {
    /// Says whether the options and the fields' own names give all that a reading needs.
    pub(super) fn is_plain(columns: &[String], options: &Options) -> bool {
        let origins = resolve::plainly(columns, options).ok().filter(resolve::is_complete);
        origins
            .is_some_and(|origins| Self::of_origins(origins, Vec::new(), columns, options).is_ok())
    }

    /// It goes by the columns and the cells of a table's first block.
    pub(super) fn new(first: &Block, options: &Options) -> Result<Self, String> {
        Self::partial(first, options)?.checked(options)
    }

    /// It goes by the options alone.
    pub(super) fn of_names(columns: &[String], options: &Options) -> Result<Self, String> {
        Self::of_origins(resolve::plainly(columns, options)?, Vec::new(), columns, options)?
            .checked(options)
    }

    /// It may lack the timestamp and the device.
    pub(super) fn partial(first: &Block, options: &Options) -> Result<Self, String> {
        let mut origins = resolve::plainly(first.columns(), options)?;
        let is_plain = resolve::is_complete(&origins) && options.rows().is_none();
        let mapped = if is_plain {
            Vec::new()
        } else {
            resolve::by_usual_names(&mut origins, first, options)
        };
        Self::of_origins(origins, mapped, first.columns(), options)
    }

    /// Returns the mapping for a block with further columns. What a usual name has mapped stays.
    pub(super) fn grown(&self, block: &Block, options: &Options) -> Result<Self, String> {
        let mut origins = resolve::plainly(block.columns(), options)?;
        let mut mapped = self.by_usual_name.clone();
        for field in Field::ALL {
            let origin = &mut origins[field as usize];
            if mapped.contains(&field) || *origin == Origin::Nowhere {
                origin.clone_from(self.of(field));
            }
        }
        if options.rows().is_none() && !(mapped.is_empty() && resolve::is_complete(&origins)) {
            mapped.extend(resolve::by_usual_names(&mut origins, block, options));
        }
        Self::of_origins(origins, mapped, block.columns(), options)
    }

    fn of_origins(
        origins: Origins,
        by_usual_name: Vec<Field>,
        columns: &[String],
        options: &Options,
    ) -> Result<Self, String> {
        let filter = |comparison: Comparison| {
            let field = comparison.column.parse::<Field>().map(|field| &origins[field as usize]);
            let field = field.ok().filter(|origin| **origin != Origin::Nowhere);
            let is_exact = columns.iter().any(|column| column == comparison.column.trim());
            match (named_column(columns, &comparison.column), field) {
                (Ok(column), field) if is_exact || field.is_none() => {
                    Ok((Origin::Column(column), comparison))
                }
                (_, Some(origin)) => Ok((origin.clone(), comparison)),
                (named, None) => Err(format!("--where: {}", named.err().unwrap_or_default())),
            }
        };
        let filters = options.comparisons().map(filter).collect::<Result<_, _>>()?;
        let end = match options.records.ended_at.as_deref().map(str::trim) {
            Some("") => None,
            Some(name) => {
                Some(named_column(columns, name).map_err(|why| format!("--ended-at: {why}"))?)
            }
            None => resolve::end_beside(&origins[Field::Timestamp as usize], columns)
                .filter(|_| by_usual_name.contains(&Field::Timestamp)),
        };
        Ok(Self { columns: columns.to_vec(), origins, filters, end, by_usual_name })
    }

    fn checked(self, options: &Options) -> Result<Self, String> {
        match [Field::Timestamp, Field::DeviceId].into_iter().find(|field| !self.has(*field)) {
            Some(field) => Err(resolve::lacks(field, &self.columns, options)),
            None => Ok(self),
        }
    }

    #[inline]
    pub(super) fn of(&self, field: Field) -> &Origin {
        &self.origins[field as usize]
    }

    #[inline]
    pub(super) fn has(&self, field: Field) -> bool {
        !matches!(self.of(field), Origin::Nowhere)
    }

    pub(super) fn is_unused(&self, column: usize) -> bool {
        let mut origins = self.origins.iter().chain(self.filters.iter().map(|(origin, _)| origin));
        self.end != Some(column) && origins.all(|origin| !origin.columns().contains(&column))
    }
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
        let unused: Vec<_> = (0..self.columns.len()).filter(|it| self.is_unused(*it)).collect();
        if !unused.is_empty() {
            write!(f, "\n  {:<10} {}", "not used", names(&unused))?;
        }
        Ok(())
    }
}
