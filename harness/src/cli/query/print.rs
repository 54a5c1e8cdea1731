//! Prints rows as CSV on standard output. Each function returns whether that is still being read.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};

use dwellbench_files::{ResultRow, csv_line};
use dwellbench_report::terminal::harmless;

use crate::error::{Error, Result};

pub fn table<Row: ResultRow>(rows: &[Row]) -> Result<bool> {
    lines([Row::HEADER.to_owned()].into_iter().chain(rows.iter().map(csv_line)))
}

pub fn more<Row: ResultRow>(rows: &[Row]) -> Result<bool> {
    lines(rows.iter().map(csv_line))
}

/// A file or a pipe gets the text as it is; a terminal must not be steered by it.
fn lines(mut lines: impl Iterator<Item = String>) -> Result<bool> {
    let (is_terminal, mut out) = (io::stdout().is_terminal(), BufWriter::new(io::stdout().lock()));
    let written = lines
        .try_for_each(|line| writeln!(out, "{}", if is_terminal { harmless(line) } else { line }));
    match written.and_then(|()| out.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Error::Input(format!("cannot write to standard output: {error}"))),
    }
}
