//! A table from its last row to its first.

use std::ops::Range;
use std::sync::Arc;

use crate::FileError;
use crate::error::Problem;
use crate::spill::Spool;
use crate::table::block::{Block, Cell, Flaw, RowEnd};
use crate::table::{Decoder, Table};

#[derive(Default)]
struct Reversed {
    spool: Spool,
    /// Where the text, the cells and the rows of each block are.
    blocks: Vec<[Range<u64>; 3]>,
    columns: Arc<[String]>,
    typed: bool,
}

impl Table {
    /// Reads the whole table first.
    pub(crate) fn reversed(self) -> Result<Self, FileError> {
        self.replaced(|mut table| {
            let mut reversed = Reversed::default();
            while let Some(block) = table.next_block()? {
                reversed.add(&block)?;
            }
            Ok(reversed)
        })
    }
}

impl Reversed {
    fn add(&mut self, block: &Block) -> Result<(), FileError> {
        let (mut cells, mut rows) = (Vec::new(), Vec::new());
        for record in block.records().collect::<Vec<_>>().into_iter().rev() {
            cells.extend(record.cells().iter().map(|cell| cell.to_bytes()));
            let row = [cells.len() as u64, record.line(), record.flaw() as u64];
            rows.extend(row.map(u64::to_le_bytes));
        }
        let parts = [block.text.as_bytes(), cells.as_flattened(), rows.as_flattened()];
        let [text, cells, rows] = parts.map(|bytes| self.spool.append(bytes));
        self.blocks.push([text?, cells?, rows?]);
        (self.columns, self.typed) = (Arc::clone(&block.columns), block.typed);
        Ok(())
    }
}

impl Decoder for Reversed {
    fn next_block(&mut self) -> Result<Option<Block>, Problem> {
        let Some(places) = self.blocks.pop() else { return Ok(None) };
        let [text, cells, rows] = places.map(|place| {
            let mut bytes = Vec::new();
            self.spool.read(place, &mut bytes);
            bytes
        });
        let row = |numbers: &[[u8; 8]; 3]| {
            let [cells, line, flaw] = numbers.map(u64::from_le_bytes);
            let [cells, flaw] = [cells, flaw].map(|it| usize::try_from(it).expect("it was one"));
            RowEnd { cells, line, flaw: Flaw::ALL[flaw] }
        };
        Ok(Some(Block {
            columns: Arc::clone(&self.columns),
            text: String::from_utf8(text)?,
            cells: cells.as_chunks().0.iter().map(|bytes| Cell::from_bytes(*bytes)).collect(),
            rows: rows.as_chunks().0.as_chunks().0.iter().map(row).collect(),
            typed: self.typed,
        }))
    }
}
