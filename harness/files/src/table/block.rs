//! Some rows of a table, as spans of one text.

use std::ops::Range;
use std::sync::Arc;
use std::{iter, mem};

use dwellbench_proto::prefetch;

use crate::cell::{meaning, unpadded};

/// Where a cell is in its block's text.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cell(u32, u32);

impl Cell {
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "a block is far below 4 GiB")]
    pub(super) fn at(start: usize, end: usize) -> Self {
        Self(start as u32, end as u32)
    }

    pub(super) fn span(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }

    pub(super) fn to_bytes(self) -> [u8; 8] {
        (u64::from(self.0) << 32 | u64::from(self.1)).to_le_bytes()
    }

    #[expect(clippy::cast_possible_truncation, reason = "it takes the lower half")]
    pub(super) fn from_bytes(bytes: [u8; 8]) -> Self {
        let both = u64::from_le_bytes(bytes);
        Self((both >> 32) as u32, both as u32)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RowEnd {
    /// One past its last cell.
    pub(super) cells: usize,
    pub(super) line: u64,
    pub(super) flaw: Flaw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    None,
    /// It is no row of the table, and its one cell says why.
    Broken,
    /// It was made of a row that had something in a cell that no column names.
    Cut,
}

impl Flaw {
    /// In the order of their numbers.
    pub(super) const ALL: [Self; 3] = [Self::None, Self::Broken, Self::Cut];

    pub(super) fn cut_if(has_more_cells: bool) -> Self {
        if has_more_cells { Self::Cut } else { Self::None }
    }
}

/// Some rows of a table.
#[derive(Debug, Default)]
pub struct Block {
    pub(super) columns: Arc<[String]>,
    pub(super) text: String,
    pub(super) cells: Vec<Cell>,
    pub(super) rows: Vec<RowEnd>,
    /// The format has a null of its own, so `NA` and a leading apostrophe are letters.
    pub(super) typed: bool,
}

/// One row of a table.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    block: &'a Block,
    cells: &'a [Cell],
    end: &'a RowEnd,
}

impl Block {
    /// The names of the columns. In JSON, a later block can have more at the end.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Every row that is not blank.
    #[inline]
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> + Clone {
        let (mut ends, mut start) = (self.rows.iter(), 0);
        // Through `filter`, each record would be passed in memory.
        iter::from_fn(
            #[inline(always)]
            move || loop {
                let end = ends.next()?;
                let cells = &self.cells[mem::replace(&mut start, end.cells)..end.cells];
                let record = Record { block: self, cells, end };
                if !record.is_blank() {
                    return Some(record);
                }
            },
        )
    }

    /// Blanks the first so many records.
    pub(super) fn drop_records(&mut self, count: usize) {
        let end = self.records().take(count).last().map_or(0, |record| record.end.cells);
        self.cells[..end].fill(Cell::default());
    }

    /// Adds text that is not in the block yet.
    #[inline]
    pub(super) fn store(&mut self, text: &str) -> Cell {
        self.text.push_str(text);
        Cell::at(self.text.len() - text.len(), self.text.len())
    }

    /// Makes a row of the cells since the last one.
    #[inline]
    pub(super) fn end_row(&mut self, line: u64) {
        self.end_row_with(line, Flaw::None);
    }

    #[inline]
    pub(super) fn end_row_with(&mut self, line: u64, flaw: Flaw) {
        self.rows.push(RowEnd { cells: self.cells.len(), line, flaw });
    }

    /// Where the cells of the row that is being read begin.
    #[inline]
    pub(super) fn row_start(&self) -> usize {
        self.rows.last().map_or(0, |row| row.cells)
    }

    /// Puts the reason why it cannot be read in place of the row that is being read.
    pub(super) fn end_broken_row(&mut self, line: u64, reason: &str) {
        self.cells.truncate(self.row_start());
        let cell = self.store(reason);
        self.cells.push(cell);
        self.end_row_with(line, Flaw::Broken);
    }
}

impl<'a> Record<'a> {
    /// The line on which the row begins; in Parquet and Avro, its number.
    pub fn line(&self) -> u64 {
        self.end.line
    }

    #[inline]
    fn is_blank(&self) -> bool {
        let first = self.cells.first().and_then(|cell| self.block.text.as_bytes().get(cell.span()));
        !first.and_then(<[u8]>::first).is_some_and(u8::is_ascii_graphic)
            && self.raw_cells().all(|cell| unpadded(cell).is_empty())
    }

    /// Starts to load the rows that follow, which another thread has written.
    #[inline]
    pub(crate) fn prefetch_next(&self) {
        let start = self.cells.first().map_or(0, |cell| cell.span().start);
        let text = self.block.text.as_ptr().wrapping_add(start);
        (16..19).for_each(|line| prefetch::line(text.wrapping_add(line * 64)));
        prefetch::line(self.cells.as_ptr().wrapping_add(64));
    }

    /// Why the row has no cells to read, if so.
    #[inline]
    pub fn broken(&self) -> Option<&'a str> {
        (self.end.flaw == Flaw::Broken).then(|| self.raw(self.cells[0]))
    }

    /// A cell without its padding; empty if it is missing or the row is too short.
    #[expect(clippy::inline_always, reason = "it is called for each cell")]
    #[inline(always)]
    pub fn get(&self, column: usize) -> &'a str {
        match self.cells.get(column) {
            Some(cell) if self.block.typed => unpadded(self.raw(*cell)),
            Some(cell) => meaning(self.raw(*cell)),
            None => "",
        }
    }

    /// Returns how many cells it has, which may be more or fewer than there are columns.
    pub(crate) fn len(&self) -> usize {
        self.cells.len()
    }

    pub(crate) fn columns(&self) -> &'a [String] {
        &self.block.columns
    }

    pub(super) fn cells(&self) -> &'a [Cell] {
        self.cells
    }

    /// Whether the row has something in a cell that no column names.
    #[inline]
    pub(crate) fn overflows(&self) -> bool {
        self.end.flaw == Flaw::Cut || self.goes_past(self.block.columns.len())
    }

    /// Whether it has something in a cell after the first so many.
    #[inline]
    pub(super) fn goes_past(&self, cells: usize) -> bool {
        let mut extra = cells..self.cells.len();
        !extra.is_empty() && extra.any(|column| !self.get(column).is_empty())
    }

    pub(super) fn flaw(&self) -> Flaw {
        self.end.flaw
    }

    #[inline]
    pub(super) fn raw_cells(self) -> impl ExactSizeIterator<Item = &'a str> {
        self.cells.iter().map(move |cell| self.raw(*cell))
    }

    #[inline]
    fn raw(&self, Cell(start, end): Cell) -> &'a str {
        &self.block.text[start as usize..end as usize]
    }
}
