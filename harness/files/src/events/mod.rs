//! Rows from tables.

mod cells;
mod comparison;
mod convert;
mod delivery;
mod doubts;
mod ends;
mod filter;
mod folds;
mod mapping;
mod notes;
mod open;
mod options;
mod resolve;
mod source_table;
mod usual;
mod wide;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use dwellbench_proto::Batch;

use self::cells::FoldState;
pub use self::comparison::Comparison;
use self::convert::{Converter, Output};
pub use self::delivery::{Delivered, Delivery};
use self::doubts::Watch;
pub use self::doubts::is_copy;
use self::folds::Folds;
pub use self::notes::{Notes, Troubles};
use self::options::Options;
pub use self::options::{EventOptions, Field, RecordOptions};
pub use self::source_table::{ColumnPath, SourceTable, Syntax};
use crate::ahead::ahead;
use crate::table::{delta_table_above, part_of_delta};
use crate::{FileError, Source, Table};

/// A file in which so many rows have no readable time, and none has, is not read to its end.
const HOPELESS_ROWS: u64 = 1000;

/// Files of events, which are read as one, in the order given.
#[derive(Debug)]
pub struct EventFiles {
    sources: Vec<Source>,
    options: Options,
}

impl EventFiles {
    /// `-` is standard input. A folder or a zip archive stands for the files in it.
    pub fn open(paths: &[PathBuf], options: EventOptions) -> Result<Self, FileError> {
        let all: Vec<_> =
            paths.iter().map(|path| Source::all_in(path)).collect::<Result<_, _>>()?;
        let options = Options { events: options, records: RecordOptions::default() };
        Ok(Self { sources: all.into_iter().flatten().collect(), options })
    }

    /// Says how records become readings, where one is not simply the other.
    #[must_use]
    pub fn with_records(mut self, records: RecordOptions) -> Self {
        self.options.records = records;
        self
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
                let mut out = Output::default();
                let mut send = |batch| sender.send(batch).is_ok();
                for source in &self.sources {
                    if !self.read_file(source, &mut out, &mut send)? {
                        break;
                    }
                }
                out.finish(&self.options);
                out.batches.drain(..).all(send);
                Ok::<_, FileError>(out.notes)
            });
            let mut watch = Watch::default();
            for batch in batches {
                watch.see(&batch);
                if !take(batch)? {
                    return Ok(None);
                }
            }
            let notes = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok(Some(Notes { watch: Arc::new(watch), ..notes }.summed_up()))
        })
    }

    /// Says whether `send` wants more.
    fn read_file(
        &self,
        source: &Source,
        out: &mut Output,
        send: impl FnMut(Batch) -> bool,
    ) -> Result<bool, FileError> {
        let file = source.name();
        let problem = |why| FileError::new(file, why);
        let (table, options) = open::open(source, &self.options)?;
        let format = table.format().to_owned();
        if table.first().columns().is_empty() {
            if let Some(row) = table.first().records().find(|row| row.broken().is_some()) {
                let (line, cause) = (row.line(), row.broken().unwrap_or_default());
                let why =
                    format!("there are no rows in it, read as {format}; line {line}: {cause}");
                return Err(problem(why));
            }
            // Event Hubs Capture writes a file for each window, with or without events.
            let why = format!("there are no rows in it, read as {format}");
            return if source.is_member { Ok(true) } else { Err(problem(why)) };
        }
        let survey = || self.find_folds(source).map_err(|error| error.problem().to_owned());
        let mut converter =
            Converter::new(file, &options, &table, FoldState::Unknown(&survey), &mut out.notes)
                .map_err(problem)?;
        let wanted = convert(table, &mut converter, out, send)?;
        out.notes.understand(source, format!("{format}{}", converter.describe()));
        if out.notes.first_time.is_none() {
            out.notes.first_time = converter.cells.first_time;
        }
        if !source.is_member
            && let Some(table) = delta_table_above(file)
        {
            out.notes.doubt_of_file(file, &part_of_delta(&table));
        }
        Ok(wanted)
    }

    fn find_folds(&self, source: &Source) -> Result<Folds, FileError> {
        let ((table, options), mut out) = (open::open(source, &self.options)?, Output::default());
        let noting = FoldState::Noting(Folds::default());
        let mut converter = Converter::new(source.name(), &options, &table, noting, &mut out.notes)
            .map_err(|why| FileError::new(source.name(), why))?;
        convert(table, &mut converter, &mut out, |_| true)?;
        let FoldState::Noting(folds) = converter.cells.folds else { unreachable!("it stays so") };
        Ok(folds)
    }
}

/// Says whether `send` wants more.
fn convert(
    table: Table,
    converter: &mut Converter<'_>,
    out: &mut Output,
    mut send: impl FnMut(Batch) -> bool,
) -> Result<bool, FileError> {
    let (file, before) = (converter.cells.file, out.notes.unreadable_rows.count);
    let table = if converter.is_newest_first { table.reversed()? } else { table };
    let timeless_rows = |converter: &Converter<'_>, notes: &Notes| {
        if converter.cells.first_time.is_some() { 0 } else { notes.unreadable_rows.count - before }
    };
    let wanted = thread::scope(|scope| {
        for block in ahead(scope, table) {
            converter.convert(&block?, out).map_err(|why| FileError::new(file, why))?;
            if timeless_rows(converter, &out.notes) >= HOPELESS_ROWS {
                break;
            }
            if !out.batches.drain(..).all(&mut send) {
                return Ok(false);
            }
        }
        Ok::<_, FileError>(true)
    })?;
    if timeless_rows(converter, &out.notes) > 0 {
        return Err(no_times(file, &out.notes, converter.cells.misfit.as_deref()));
    }
    Ok(wanted)
}

fn no_times(file: &Path, notes: &Notes, misfit: Option<&str>) -> FileError {
    let examples = notes.unreadable_rows.first.join("\n  ");
    let advice = match misfit {
        Some(cause) => &format!("the pattern that was given does not fit ({cause})"),
        None => {
            "name another --column for it, or a date and a clock as in --column \
             timestamp=Date+Time, or its form, as in --time-format '%d.%m.%y %H:%M'"
        }
    };
    FileError::new(file, format!("no row has a time that can be read; {advice}\n  {examples}"))
}
