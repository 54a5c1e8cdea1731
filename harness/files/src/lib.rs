//! Reads and writes the files of dwellbench.
//!
//! Reading has two stages. A [`Table`] is text cells from any format, and [`TimeReader`] and
//! [`NumberReader`] read such cells. [`EventFiles`] builds on them, and delivers rows in order of
//! arrival. [`EventWriter`] and [`write_results`] write files that read back unchanged.

mod ahead;
mod cell;
mod devices;
mod error;
mod events;
mod spill;
mod table;
mod text_file;
mod values;
mod write;

pub use cell::spreadsheet_text;
pub use devices::{DeviceFile, DeviceLine};
pub use encoding_rs::Encoding;
pub use error::FileError;
#[doc(hidden)]
pub use events::is_copy;
pub use events::{ColumnPath, Comparison, RecordOptions, SourceTable, Syntax};
pub use events::{Delivered, Delivery, EventFiles, EventOptions, Field, Notes, Troubles};
#[doc(hidden)]
pub use spill::{BatchStore, RowSorter, RowStore, StoredRows};
pub use table::{Block, Record, Source, Table, TableOptions, is_same_name, named_column};
#[doc(hidden)]
pub use text_file::read_text;
pub use values::{CellError, DateOrder, DecimalMark, NumberReader, RepeatedHour};
pub use values::{TimeOptions, TimeReader};
pub use write::{
    Chunk, EventWriter, JsonKeys, ParquetWriter, ResultRow, TableCsv, TruthRow, csv_line,
    json_bytes, write_results, write_table,
};
#[doc(hidden)]
pub use write::{DELTA_LOG, remove_unfinished_files, write_delta_log, write_whole};
