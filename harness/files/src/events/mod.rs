//! Rows from tables.

mod convert;
mod delivery;
mod ids;
mod mapping;
mod notes;
mod options;
mod source_table;

use std::path::{Path, PathBuf};
use std::thread;

use dwellbench_proto::Batch;

use self::convert::{Converter, Output};
pub use self::delivery::{Delivered, Delivery};
use self::ids::IdWatch;
pub use self::notes::{Notes, Troubles};
pub use self::options::{EventOptions, Field};
pub use self::source_table::{ColumnPath, SourceTable, Syntax};
use crate::ahead::ahead;
use crate::{FileError, Source, Table};

/// A file in which so many rows have no readable time, and none has, is not read to its end.
const HOPELESS_ROWS: u64 = 1000;

/// Files of events, which are read as one, in the order given.
#[derive(Debug)]
pub struct EventFiles {
    sources: Vec<Source>,
    options: EventOptions,
}

impl EventFiles {
    /// `-` is standard input.
    pub fn open(paths: &[PathBuf], options: EventOptions) -> Result<Self, FileError> {
        let sources = paths.iter().map(|path| Source::new(path)).collect::<Result<_, _>>()?;
        Ok(Self { sources, options })
    }

    /// Hands `take` every row in file order, until it returns `false`. Decoding, converting and
    /// `take` each have a thread.
    fn read<E: From<FileError>>(
        &self,
        mut take: impl FnMut(Batch) -> Result<bool, E>,
    ) -> Result<Option<Notes>, E> {
        thread::scope(|scope| {
            let (sender, batches) = std::sync::mpsc::sync_channel(8);
            let reader = scope.spawn(move || {
                let (mut out, mut ids) = (Output::default(), IdWatch::default());
                for source in &self.sources {
                    let wanted = self.read_file(source, &mut out, |batch| {
                        ids.watch(&batch);
                        sender.send(batch).is_ok()
                    })?;
                    if !wanted {
                        break;
                    }
                }
                out.notes.doubts.extend(ids.doubts());
                Ok::<_, FileError>(out.notes)
            });
            for batch in batches {
                if !take(batch)? {
                    return Ok(None);
                }
            }
            Ok(Some(reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
        })
    }

    /// Says whether `send` wants more.
    fn read_file(
        &self,
        source: &Source,
        out: &mut Output,
        mut send: impl FnMut(Batch) -> bool,
    ) -> Result<bool, FileError> {
        let file = source.name();
        let problem = |why| FileError::new(file, why);
        let mut table = Table::open(source, &self.options.table, &self.options.expected_names())?;
        let first = table.next().transpose()?.unwrap_or_default();
        let format = table.format().to_owned();
        if first.columns().is_empty() {
            return Err(problem(format!("there are no rows in it, read as {format}")));
        }
        let mut converter =
            Converter::new(file, &self.options, &first, table.delimiter()).map_err(problem)?;
        let before = out.notes.unreadable_rows.count;
        let wanted = thread::scope(|scope| {
            for block in std::iter::once(Ok(first)).chain(ahead(scope, table)) {
                converter.convert(&block?, out).map_err(problem)?;
                if !converter.read_any_time()
                    && out.notes.unreadable_rows.count - before >= HOPELESS_ROWS
                {
                    break;
                }
                if !out.batches.drain(..).all(&mut send) {
                    return Ok(false);
                }
            }
            Ok::<_, FileError>(true)
        })?;
        if !converter.read_any_time() && out.notes.unreadable_rows.count > before {
            return Err(no_times(file, &out.notes));
        }
        out.notes.understood.push(format!("{}: {format}{}", file.display(), converter.describe()));
        if !converter.mapping.has(Field::Status) && !converter.mapping.has(Field::Value) {
            let advice = "no column gives status or value; name one with --column status=NAME";
            out.notes.doubts.push(format!("{}: {advice}", file.display()));
        }
        Ok(wanted)
    }
}

fn no_times(file: &Path, notes: &Notes) -> FileError {
    let examples = notes.unreadable_rows.first.join("\n  ");
    let advice = "name another --column for it, or its form, as in --time-format '%d.%m.%y %H:%M'";
    FileError::new(file, format!("no row has a time that can be read; {advice}\n  {examples}"))
}
