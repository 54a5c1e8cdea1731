//! Tables that are made from another table's records.

mod reverse;
mod unfold;

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use super::block::{Block, Flaw, Record};
use super::flatten::Flattener;
use super::{Decoder, Table};
use crate::FileError;
use crate::error::Problem;

/// The columns are chosen by the first block, so it is as large as that of a file.
const FIRST_BYTES: usize = 4 << 20;
const NEXT_BYTES: usize = 512 << 10;

/// Where the rows of a rewritten table go.
pub(crate) struct Rows {
    row: Flattener,
    /// The column that each of the old table's has become.
    places: Vec<usize>,
    /// That of the record being rewritten, until the first of its rows has taken it.
    flaw: Flaw,
    full_at: usize,
    blocks: SyncSender<Block>,
}

impl Rows {
    /// Sets a cell of the row that is being made. A new name makes a new column.
    pub(crate) fn set(&mut self, name: &str, text: &str) -> Result<(), Problem> {
        self.row.set(name, text)
    }

    /// Gives the new table all columns of the old one, in the same order.
    fn copy(&mut self, record: Record<'_>) -> Result<(), Problem> {
        for name in &record.columns()[self.places.len()..] {
            let mut place = self.row.column_named(name)?;
            if self.places.contains(&place) {
                place = self.row.add_column(name)?;
            }
            self.places.push(place);
        }
        for (column, place) in self.places.iter().enumerate().take(record.len()) {
            self.row.put(*place, record.get(column));
        }
        Ok(())
    }

    pub(crate) fn end(&mut self, line: u64) -> Result<(), Problem> {
        self.row.block.end_row_with(line, std::mem::replace(&mut self.flaw, Flaw::None));
        self.row.begin();
        if self.row.block.text.len() >= self.full_at || self.row.is_full() {
            self.full_at = NEXT_BYTES;
            self.blocks.send(self.row.take_block())?;
        }
        Ok(())
    }
}

impl Table {
    /// Returns the table of the rows that `rewrite` makes of each record, on a thread of its own.
    pub(crate) fn rewritten(
        self,
        rewrite: impl FnMut(Record<'_>, &mut Rows) -> Result<(), Problem> + Send + 'static,
    ) -> Result<Self, FileError> {
        self.rewritten_into(Flattener::default(), rewrite)
    }

    fn rewritten_into(
        self,
        row: Flattener,
        mut rewrite: impl FnMut(Record<'_>, &mut Rows) -> Result<(), Problem> + Send + 'static,
    ) -> Result<Self, FileError> {
        let (sender, blocks) = sync_channel(1);
        let mut rows = Rows {
            row,
            places: Vec::new(),
            flaw: Flaw::None,
            full_at: FIRST_BYTES,
            blocks: sender,
        };
        self.replaced(|mut table| {
            let writing = thread::spawn(move || {
                while let Some(block) = table.next_block()? {
                    for record in block.records() {
                        let line = record.line();
                        rows.flaw = Flaw::cut_if(record.overflows());
                        match record.broken() {
                            Some(reason) => rows.row.block.end_broken_row(line, reason),
                            None => rewrite(record, &mut rows)
                                .map_err(|why| format!("line {line}: {why}"))?,
                        }
                    }
                }
                Ok(rows.blocks.send(rows.row.take_block())?)
            });
            Ok(Rewritten { blocks, writing: Some(writing) })
        })
    }

    fn replaced<D: Decoder + 'static>(
        self,
        decoder: impl FnOnce(Self) -> Result<D, Problem>,
    ) -> Result<Self, FileError> {
        let (path, format, delimiter) = (self.path.clone(), self.format.clone(), self.delimiter);
        let begun = decoder(self).and_then(|mut decoder| Ok((decoder.next_block()?, decoder)));
        let (first, decoder) = begun.map_err(|why| FileError::new(&path, why))?;
        let (first, decoder) = (Some(first.unwrap_or_default()), Box::new(decoder));
        Ok(Self { path, decoder, first, format, delimiter, has_nested: false })
    }

    /// From the column `first` on, counted from 0, cells are keys and values. Each pair becomes a
    /// row, after the cells before the first.
    pub(crate) fn by_pairs(self, first: usize) -> Result<Self, FileError> {
        let name = |column: usize| self.first().columns().get(column).cloned();
        let names: Vec<_> =
            (0..first + 2).map(|at| name(at).unwrap_or_else(|| (at + 1).to_string())).collect();
        self.rewritten(move |record, rows| {
            // Pairs need no column's name, so every cell is read.
            rows.flaw = Flaw::None;
            for key in (first..record.len()).step_by(2).filter(|key| !record.get(*key).is_empty()) {
                for (name, column) in names.iter().zip((0..first).chain([key, key + 1])) {
                    rows.set(name, record.get(column))?;
                }
                rows.end(record.line())?;
            }
            Ok(())
        })
    }
}

struct Rewritten {
    blocks: Receiver<Block>,
    writing: Option<JoinHandle<Result<(), Problem>>>,
}

impl Decoder for Rewritten {
    fn next_block(&mut self) -> Result<Option<Block>, Problem> {
        let block = self.blocks.recv().ok();
        if let Some(writing) = self.writing.take_if(|_| block.is_none()) {
            writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(block)
    }
}
