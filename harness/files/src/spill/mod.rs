//! Holds more rows than memory does: what is past a budget goes to a temporary file.

mod batches;
mod rows;
mod sort;

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;

use tempfile::SpooledTempFile;

pub use self::batches::BatchStore;
pub use self::rows::{RowStore, StoredRows};
pub use self::sort::RowSorter;
use crate::FileError;

/// Each store and each sorter holds so much in memory. A command has at most four at a time.
const BUDGET_BYTES: usize = if cfg!(test) { 4 << 10 } else { 64 << 20 };

/// Bytes that are added at the end and read from anywhere. The file has no name, so it goes when
/// the process does.
#[derive(Debug)]
pub(crate) struct Spool {
    file: Mutex<SpooledTempFile>,
    length: u64,
}

impl Default for Spool {
    fn default() -> Self {
        Self { file: SpooledTempFile::new(BUDGET_BYTES).into(), length: 0 }
    }
}

impl Spool {
    /// Returns where the bytes are.
    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<Range<u64>, FileError> {
        let file = self.file.get_mut().expect("no reader panics");
        let start = self.length;
        file.seek(SeekFrom::Start(start)).and_then(|_| file.write_all(bytes)).map_err(no_room)?;
        self.length += bytes.len() as u64;
        Ok(start..self.length)
    }

    /// Adds the bytes of `range` to `into`.
    pub(crate) fn read(&self, range: Range<u64>, into: &mut Vec<u8>) {
        let (start, length) = (into.len(), usize::try_from(range.end - range.start));
        into.resize(start + length.expect("the range was in memory once"), 0);
        let mut file = self.file.lock().expect("no reader panics");
        file.seek(SeekFrom::Start(range.start))
            .and_then(|_| file.read_exact(&mut into[start..]))
            .expect("a temporary file can be read back");
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
fn no_room(cause: io::Error) -> FileError {
    let advice = "set TMPDIR to a folder with more room";
    let problem = format!("cannot keep the rows that do not fit in memory: {cause}; {advice}");
    FileError::new(&std::env::temp_dir(), problem)
}
