//! A table of text cells, whatever the file's format. Nothing here knows about events.

mod block;
mod bytes;
mod flatten;
mod folder;
mod formats;
mod guard;
mod header;
mod later_headers;
mod names;
mod reshape;
mod source;
mod text;

use std::path::PathBuf;

use encoding_rs::Encoding;

pub use self::block::{Block, Record};
pub(crate) use self::flatten::json_in;
pub(crate) use self::folder::{delta_table_above, part_of_delta};
use self::formats::{Delimited, Json, LineProtocol, Parquet, avro, workbook};
pub(crate) use self::names::{columns_like, listed};
pub use self::names::{is_same_name, named_column};
pub(crate) use self::reshape::Rows;
use self::source::Content;
pub use self::source::Source;
use self::text::Text;
use crate::FileError;
use crate::error::Problem;

/// The most bytes in one line, or one JSON object.
const MAX_LINE_BYTES: usize = 1 << 20;
/// The most bytes in a JSON document that `--rows` takes apart.
const MAX_DOCUMENT_BYTES: usize = 128 << 20;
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

/// What the caller looks for in a table.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sought<'a> {
    /// The header is the row that has most of them.
    pub(crate) names: Vec<&'a str>,
    /// These count too, unless a row has two of the others.
    pub(crate) usual_names: Vec<&'a str>,
    /// A row further down that repeats the header's name among these is a header too.
    pub(crate) time_names: Vec<&'a str>,
    pub(crate) sheet: Option<&'a str>,
    /// The array at this path stays one cell, for [`Table::unfolded`].
    pub(crate) rows: Option<&'a str>,
    /// Whether to read Parquet's lists and maps, which is slow.
    pub(crate) nested: bool,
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
    /// Whether lists or maps were left out.
    pub(crate) has_nested: bool,
}

impl Table {
    /// Opens a table in any format. The header of delimited text or of a sheet is the row that has
    /// most of the `expected` names; what stands above it is a title.
    pub fn open(
        source: &Source,
        options: &TableOptions,
        expected: &[&str],
    ) -> Result<Self, FileError> {
        Self::seeking(source, options, &Sought { names: expected.to_vec(), ..Sought::default() })
    }

    pub(crate) fn seeking(
        source: &Source,
        options: &TableOptions,
        sought: &Sought<'_>,
    ) -> Result<Self, FileError> {
        Self::decode(source, options, sought).map_err(|why| FileError::new(source.name(), why))
    }

    fn decode(
        source: &Source,
        options: &TableOptions,
        sought: &Sought<'_>,
    ) -> Result<Self, Problem> {
        let (mut delimiter, mut has_nested) = (None, false);
        let may_be_lines = options.delimiter.is_none() && !options.no_header;
        let (mut decoder, format): (Box<dyn Decoder>, _) = match source.open(options.encoding)? {
            Content::Parquet(file) => {
                let parquet = Parquet::open(file, sought.nested)?;
                has_nested = parquet.leaves_out_nested;
                (Box::new(parquet), "Parquet".into())
            }
            Content::Avro(stream) => {
                let text = Text::open(avro::as_json_lines(stream)?, None)?;
                (Box::new(Json::new(text, sought.rows)), "Avro".into())
            }
            Content::Workbook(archive) => {
                let (sheet, csv) = workbook::as_csv(archive, sought.sheet)?;
                let options = TableOptions { delimiter: Some(b','), ..options.clone() };
                let (decoder, header) = Delimited::open(Text::open(csv, None)?, &options, sought)?;
                (Box::new(decoder), format!("the sheet {sheet:?} of a workbook, {header}"))
            }
            Content::Text(text) if Json::fits(source.name(), text.rest()) => {
                let json = Json::new(text, sought.rows);
                let format = json.format().to_owned();
                (Box::new(json), format)
            }
            Content::Text(text) if may_be_lines && LineProtocol::fits(text.rest()) => {
                (Box::new(LineProtocol::new(text)), "InfluxDB's line protocol".into())
            }
            Content::Text(text) => {
                let (decoder, header) = Delimited::open(text, options, sought)?;
                let between = char::from(*delimiter.insert(decoder.delimiter));
                (Box::new(decoder), format!("text with {between:?} between cells, {header}"))
            }
        };
        let first = Some(decoder.next_block()?.unwrap_or_default());
        Ok(Self { path: source.name().to_owned(), decoder, first, format, delimiter, has_nested })
    }

    /// How the file was understood, such as `text with ';' between cells, header on line 3`.
    pub fn format(&self) -> &str {
        &self.format
    }

    /// What stands between cells, in delimited text.
    pub fn delimiter(&self) -> Option<u8> {
        self.delimiter
    }

    /// Shows the first block, before the table is read.
    pub(crate) fn first(&self) -> &Block {
        self.first.as_ref().expect("the table has not been read")
    }

    fn next_block(&mut self) -> Result<Option<Block>, Problem> {
        self.first.take().map_or_else(|| self.decoder.next_block(), |first| Ok(Some(first)))
    }
}

impl Iterator for Table {
    type Item = Result<Block, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_block().map_err(|problem| FileError::new(&self.path, problem)).transpose()
    }
}

fn too_many_columns() -> Problem {
    format!("there are more than {MAX_COLUMNS} columns, which is the limit").into()
}

fn too_deep() -> Problem {
    format!("the nesting is deeper than the limit of {MAX_NESTING}").into()
}
