//! Opens a file as a table in which each record is one reading.

use super::mapping::Mapping;
use super::options::Options;
use super::{usual, wide};
use crate::table::{json_in, listed};
use crate::{FileError, Source, Table};

/// Also returns the options by which that table's columns map.
pub(super) fn open(source: &Source, options: &Options) -> Result<(Table, Options), FileError> {
    let rows = options.rows();
    let seek = |nested| Table::seeking(source, &options.events.table, &options.sought(nested));
    let mut table = seek(rows.is_some())?;
    if source.is_member && table.first().columns().is_empty() && !table.has_nested {
        return Ok((table, options.clone()));
    }
    // A file that maps as it is stays as it is, whatever its cells and folders hold.
    let is_plain = rows.is_none() && Mapping::is_plain(table.first().columns(), options);
    if table.has_nested && !is_plain {
        table = seek(true)?;
    }
    if let Some(first) = options.records.pairs_from {
        table = table.by_pairs(first.get() - 1)?;
    }
    let has_partitions = !source.partitions.is_empty() && (source.is_member || !is_plain);
    if rows.is_some() || has_partitions || has_json(&table, is_plain) {
        let partitions = if has_partitions { source.partitions.clone() } else { Vec::new() };
        table = table.unfolded(partitions, rows)?;
    }
    let columns = table.first().columns();
    if let Some(path) = rows.filter(|path| !columns.iter().any(|it| it.starts_with(path))) {
        let mut arrays: Vec<_> =
            columns.iter().filter_map(|it| usual::array_of(it)).map(str::to_owned).collect();
        arrays.dedup();
        let known = if arrays.is_empty() { "none".to_owned() } else { listed(&arrays) };
        let why = format!("--rows: there is no item in an array {path:?}; the arrays are: {known}");
        return Err(FileError::new(source.name(), why));
    }
    wide::lengthen(table, options, source)
}

/// In a table that maps as it is, only JSON that stands in for other rows' objects counts.
fn has_json(table: &Table, is_plain: bool) -> bool {
    let columns = table.first().columns();
    let parents: std::collections::HashSet<_> =
        columns.iter().filter_map(|column| Some(column.split_once('.')?.0)).collect();
    let counts = |column: &usize| !is_plain || parents.contains(columns[*column].as_str());
    let counted: Vec<_> = (0..columns.len()).filter(counts).collect();
    let is_json = |cell| json_in(cell).is_some_and(|it| it.contains('"') || !is_plain);
    !counted.is_empty()
        && table.first().records().any(|row| counted.iter().any(|column| is_json(row.get(*column))))
}
