//! A table of text cells, whatever the file's format. Nothing here knows about events.

mod block;
mod delimited;
mod flatten;
mod guard;
mod header;
mod json;
mod names;
mod parquet;
mod source;
mod text;

use std::path::PathBuf;

use encoding_rs::Encoding;

pub use self::block::{Block, Record};
pub(crate) use self::names::{columns_like, listed};
pub use self::names::{is_same_name, named_column};
use self::source::Content;
pub use self::source::Source;
use crate::FileError;
use crate::error::Problem;

/// The most bytes in one line, or one JSON object.
const MAX_LINE_BYTES: usize = 1 << 20;
/// The most columns in a table.
const MAX_COLUMNS: usize = 4096;
/// The most levels of JSON objects and arrays within one row.
const MAX_NESTING: usize = 32;

/// What a file cannot say about itself.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    /// Between the cells of delimited text; by default it is detected.
    pub delimiter: Option<u8>,
    /// The first row is data, and the columns are named 1, 2, ...
    pub no_header: bool,
    /// Of text without a byte-order mark; UTF-8 by default.
    pub encoding: Option<&'static Encoding>,
}

/// Turns one format into blocks, the last of which may have no rows.
trait Decoder: Send {
    fn next_block(&mut self) -> Result<Option<Block>, Problem>;
}

/// An open table: an iterator over its blocks of rows, of which there is at least one.
pub struct Table {
    path: PathBuf,
    decoder: Box<dyn Decoder>,
    first: Option<Block>,
    format: String,
    delimiter: Option<u8>,
}

impl Table {
    /// Opens CSV and its kin, JSON, JSON Lines or Parquet. The header of delimited text is the
    /// row that has most of the `expected` names; what stands above it is a title.
    pub fn open(
        source: &Source,
        options: &TableOptions,
        expected: &[&str],
    ) -> Result<Self, FileError> {
        Self::decode(source, options, expected).map_err(|why| FileError::new(source.name(), why))
    }

    fn decode(source: &Source, options: &TableOptions, expected: &[&str]) -> Result<Self, Problem> {
        let mut delimiter = None;
        let (mut decoder, format): (Box<dyn Decoder>, _) = match source.open(options.encoding)? {
            Content::Parquet(file) => (Box::new(parquet::Parquet::open(file)?), "Parquet".into()),
            Content::Text(text) if json::is_json(source.name(), text.rest()) => {
                let json = json::Json::new(text);
                let format = json.format().to_owned();
                (Box::new(json), format)
            }
            Content::Text(text) => {
                let (decoder, format) = delimited::Delimited::open(text, options, expected)?;
                delimiter = Some(decoder.delimiter);
                (Box::new(decoder), format)
            }
        };
        let first = Some(decoder.next_block()?.unwrap_or_default());
        Ok(Self { path: source.name().to_owned(), decoder, first, format, delimiter })
    }

    /// How the file was understood, such as `text with ';' between cells, header on line 3`.
    pub fn format(&self) -> &str {
        &self.format
    }

    /// What stands between cells, in delimited text.
    pub fn delimiter(&self) -> Option<u8> {
        self.delimiter
    }
}

impl Iterator for Table {
    type Item = Result<Block, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        let block = self.first.take().map(Ok).or_else(|| self.decoder.next_block().transpose())?;
        Some(block.map_err(|problem| FileError::new(&self.path, problem)))
    }
}

fn too_many_columns() -> Problem {
    format!("there are more than {MAX_COLUMNS} columns, which is the limit").into()
}
