//! Makes columns of what is inside cells and in the names of folders, and rows of an array's items.

use serde_json::value::RawValue;

use super::Rows;
use crate::FileError;
use crate::error::Problem;
use crate::table::flatten::Flattener;
use crate::table::{MAX_NESTING, Table, too_deep};

impl Table {
    /// JSON in the column `a` gives the columns `a.key`. Each item of the array at `path` is a row,
    /// which also has the cells around the array. A column wins over a partition of its name.
    pub(crate) fn unfolded(
        self,
        partitions: Vec<(String, String)>,
        path: Option<&str>,
    ) -> Result<Self, FileError> {
        let mut row = Flattener::holding(path);
        row.opens_every_cell = true;
        self.rewritten_into(row, move |record, rows| {
            rows.copy(record)?;
            for (column, name) in record.columns().iter().enumerate().take(record.len()) {
                rows.row.open_cell(name, record.get(column))?;
            }
            partitions.iter().try_for_each(|(key, value)| rows.row.fill(key, value))?;
            end_each_item(rows, record.line(), 0)
        })
    }
}

/// Ends the row that is being made, or one for each item if it holds an array on the path.
fn end_each_item(rows: &mut Rows, line: u64, depth: usize) -> Result<(), Problem> {
    let Some(held) = rows.row.take_held() else { return rows.end(line) };
    if depth == MAX_NESTING {
        return Err(too_deep());
    }
    let mut rest = &held.array[1..];
    loop {
        rest = rest.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
        if rest.starts_with(']') {
            return Ok(());
        }
        let mut items = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        let item = items.next().and_then(Result::ok);
        let item = item.ok_or_else(|| format!("the array in {} is broken", held.path))?;
        rest = &rest[items.byte_offset()..];
        held.around.iter().for_each(|(column, text)| rows.row.put(*column, text));
        rows.row.add_item(&held.path, item.get())?;
        end_each_item(rows, line, depth + 1)?;
    }
}
