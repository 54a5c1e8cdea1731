//! Rows as Parquet, with times as timestamps and missing cells as nulls.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DataType};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use super::replacement::Replacement;
use crate::FileError;
use crate::error::Problem;

/// The rows of a group are held in memory, since a file has them column by column.
const GROUP_ROWS: usize = 1 << 18;

/// Some rows of a table that can be written as Parquet.
pub trait Chunk: Sized {
    /// How many there are.
    fn rows(&self) -> usize;

    /// The columns, in Parquet's notation.
    #[doc(hidden)]
    fn schema() -> String;

    /// Writes each of those columns.
    #[doc(hidden)]
    fn columns(group: &mut Group<'_, Self>) -> Result<(), Problem>;
}

/// Writes rows as they come. The file is there only after [`finish`](Self::finish).
pub struct ParquetWriter<C> {
    path: PathBuf,
    file: SerializedFileWriter<File>,
    replacement: Replacement,
    chunks: Vec<C>,
    rows: usize,
}

impl<C: Chunk> ParquetWriter<C> {
    /// Replaces whatever is at `path`.
    pub fn create(path: &Path) -> Result<Self, FileError> {
        Self::open(path, "").map_err(|why| FileError::new(path, why))
    }

    /// Adds rows.
    pub fn write(&mut self, chunk: C) -> Result<(), FileError> {
        self.add(chunk).map_err(|why| FileError::new(&self.path, why))
    }

    /// Ends the file.
    pub fn finish(self) -> Result<(), FileError> {
        let path = self.path.clone();
        self.close().map_err(|why| FileError::new(&path, why))
    }

    /// `further` declares the last columns of a chunk, which a file need not have.
    pub(super) fn open(path: &Path, further: &str) -> Result<Self, Problem> {
        let schema = parse_message_type(&format!("message rows {{ {} {further} }}", C::schema()))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_column_dictionary_enabled("event_id".into(), false)
            .build();
        let (file, replacement) = Replacement::begin(path)?;
        let file = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties))?;
        Ok(Self { path: path.to_owned(), file, replacement, chunks: Vec::new(), rows: 0 })
    }

    pub(super) fn add(&mut self, chunk: C) -> Result<(), Problem> {
        self.rows += chunk.rows();
        self.chunks.push(chunk);
        if self.rows < GROUP_ROWS { Ok(()) } else { self.write_group() }
    }

    pub(super) fn close(mut self) -> Result<(), Problem> {
        self.write_group()?;
        self.file.close()?;
        Ok(self.replacement.finish()?)
    }

    fn write_group(&mut self) -> Result<(), Problem> {
        let chunks = std::mem::take(&mut self.chunks);
        let mut group = Group { writer: self.file.next_row_group()?, chunks: &chunks };
        C::columns(&mut group)?;
        group.writer.close()?;
        self.rows = 0;
        Ok(())
    }
}

/// A row group that is being written.
pub struct Group<'a, C> {
    writer: SerializedRowGroupWriter<'a, File>,
    pub(super) chunks: &'a [C],
}

impl<'a, C: Chunk> Group<'a, C> {
    fn cells<T>(&self, cell: impl Fn(&'a C, usize) -> T) -> Vec<T> {
        let rows =
            self.chunks.iter().flat_map(|chunk| (0..chunk.rows()).map(move |row| (chunk, row)));
        rows.map(|(chunk, row)| cell(chunk, row)).collect()
    }

    /// The texts are slices of one allocation.
    pub(super) fn texts(&mut self, cell: impl Fn(&'a C, usize) -> &'a [u8]) -> Result<(), Problem> {
        let texts = self.cells(cell);
        let all = ByteArray::from(texts.concat());
        let slices = texts.iter().scan(0, |end, text| {
            *end += text.len();
            Some(all.slice(*end - text.len(), text.len()))
        });
        self.column::<ByteArrayType>(&slices.collect::<Vec<_>>(), None)
    }

    pub(super) fn required<T: DataType>(
        &mut self,
        cell: impl Fn(&'a C, usize) -> T::T,
    ) -> Result<(), Problem> {
        self.column::<T>(&self.cells(cell), None)
    }

    pub(super) fn optional<T: DataType>(
        &mut self,
        cell: impl Fn(&'a C, usize) -> Option<T::T>,
    ) -> Result<(), Problem> {
        let cells = self.cells(cell);
        let levels: Vec<i16> = cells.iter().map(|cell| cell.is_some().into()).collect();
        self.column::<T>(&cells.into_iter().flatten().collect::<Vec<_>>(), Some(&levels))
    }

    /// Writes the next column, if the file has another.
    pub(super) fn column<T: DataType>(
        &mut self,
        values: &[T::T],
        levels: Option<&[i16]>,
    ) -> Result<(), Problem> {
        if let Some(mut column) = self.writer.next_column()? {
            column.typed::<T>().write_batch(values, levels, None)?;
            column.close()?;
        }
        Ok(())
    }
}
