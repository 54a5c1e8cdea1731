//! Headers further down in delimited text, as in joined files and in InfluxDB's tables.

use std::collections::HashMap;
use std::sync::Arc;

use memchr::memmem;

use super::block::{Block, Cell, Flaw, Record, RowEnd};
use super::header::{may_be_time, names_in};
use super::names::is_same_name;
use super::{MAX_COLUMNS, too_many_columns};
use crate::error::Problem;

/// InfluxDB writes these rows above each header.
const ANNOTATIONS: [&str; 3] = ["#group", "#datatype", "#default"];

/// Puts the cells below another header into the columns of the same names.
pub(super) struct LaterHeaders {
    /// Those of the first header, then the new ones of later headers.
    columns: Arc<[String]>,
    first_width: usize,
    /// The column of the time, whose name marks a header.
    time: Option<usize>,
    /// The column of each cell, unless they are in the first header's order.
    places: Option<Vec<usize>>,
}

impl LaterHeaders {
    pub(super) fn new(columns: Vec<String>, time_names: &[&str]) -> Self {
        let find = |name: &&str| columns.iter().position(|column| is_same_name(column, name));
        let time = time_names.iter().find_map(find);
        Self { first_width: columns.len(), columns: columns.into(), time, places: None }
    }

    /// Also gives the block its columns.
    pub(super) fn apply(&mut self, block: &mut Block) -> Result<(), Problem> {
        let marked = self.time.filter(|time| {
            memmem::find(block.text.as_bytes(), self.columns[*time].as_bytes()).is_some()
        });
        if marked.is_some() || self.places.is_some() {
            let (mut cells, mut rows) = (Vec::new(), Vec::new());
            for record in block.records() {
                if marked.is_some_and(|time| self.is_header(record, time)) {
                    self.adopt(&names_in(record))?;
                } else if marked.is_none() || !ANNOTATIONS.contains(&record.get(0)) {
                    self.place(record.cells(), &mut cells)?;
                    let named = self.places.as_ref().map_or(self.first_width, Vec::len);
                    let flaw = Flaw::cut_if(record.goes_past(named));
                    rows.push(RowEnd { cells: cells.len(), line: record.line(), flaw });
                }
            }
            (block.cells, block.rows) = (cells, rows);
        }
        block.columns = Arc::clone(&self.columns);
        Ok(())
    }

    fn is_header(&self, record: Record<'_>, time: usize) -> bool {
        let cells = (0..record.len()).map(|column| record.get(column));
        let has = |name: &String| cells.clone().any(|cell| cell == name);
        let is_unknown_time = |cell| may_be_time(cell) && !self.columns.iter().any(|it| it == cell);
        has(&self.columns[time])
            && (!cells.clone().any(is_unknown_time)
                || self.columns[..self.first_width].iter().all(has))
    }

    fn adopt(&mut self, names: &[String]) -> Result<(), Problem> {
        let first = &self.columns[..self.first_width];
        // R's header lacks the first name.
        if names == first || first[0].is_empty() && names == &first[1..] {
            self.places = None;
            return Ok(());
        }
        let mut columns = self.columns.to_vec();
        let mut known: HashMap<_, _> = self.columns.iter().zip(0..columns.len()).rev().collect();
        let place = |name| {
            *known.entry(name).or_insert_with(|| {
                columns.push(name.clone());
                columns.len() - 1
            })
        };
        self.places = Some(names.iter().map(place).collect());
        self.columns = columns.into();
        if self.columns.len() > MAX_COLUMNS { Err(too_many_columns()) } else { Ok(()) }
    }

    fn place(&self, own: &[Cell], cells: &mut Vec<Cell>) -> Result<(), Problem> {
        /// Short rows below a wide header would otherwise take any amount of memory.
        const MAX_BLOCK_CELLS: usize = 1 << 25;
        let Some(places) = &self.places else {
            cells.extend_from_slice(own);
            return Ok(());
        };
        let start = cells.len();
        for (cell, place) in own.iter().zip(places) {
            cells.resize(cells.len().max(start + place + 1), Cell::default());
            cells[start + place] = *cell;
        }
        if cells.len() > MAX_BLOCK_CELLS {
            return Err("its headers name too many different columns; split the file".into());
        }
        Ok(())
    }
}
