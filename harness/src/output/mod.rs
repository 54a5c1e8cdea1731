//! The terminal: results go to standard output, progress and warnings to standard error.
//!
//! Colour is dropped for pipes and under `NO_COLOR`. A reader that has left, as `head` does, is
//! no error.

mod progress;

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

use anstyle::Style;
use dwellbench_report::terminal::{BAD, UNSURE, harmless, paint};

use crate::error::{Error, Result};
pub use dwellbench_report::format;
pub use progress::Progress;

thread_local! {
    static CAUGHT: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Prints a line of results. Users' text in it must have been made [`harmless`].
pub fn print(text: impl Display) {
    writeln!(anstream::stdout().lock(), "{text}").ok();
}

/// Prints whole lines of data, and says whether they are still being read. A file or a pipe gets
/// them exactly, and a terminal nothing that would steer it.
pub fn rows(lines: &str) -> Result<bool> {
    let mut out = io::stdout().lock();
    let written = if out.is_terminal() {
        lines.lines().try_for_each(|line| writeln!(out, "{}", harmless(line)))
    } else {
        out.write_all(lines.as_bytes())
    };
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Error::Input(format!("cannot write to standard output: {error}"))),
        Ok(()) => Ok(true),
    }
}

/// Tells the user something beside the results.
pub fn note(message: impl Display) {
    writeln!(anstream::stderr().lock(), "{}", harmless_lines(message)).ok();
}

/// A good warning gives the observation, the likely cause and the flag to try.
pub fn warn(message: impl Display) {
    CAUGHT.with_borrow_mut(|caught| match caught {
        Some(warnings) => warnings.push(message.to_string()),
        None => labelled(UNSURE, "warning:", message),
    });
}

/// Returns the warnings that `work` raises on this thread, and does not print them.
pub fn catching_warnings<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let outer = CAUGHT.replace(Some(Vec::new()));
    (work(), CAUGHT.replace(outer).unwrap_or_default())
}

pub fn error(message: impl Display) {
    labelled(BAD, "error:", message);
}

fn labelled(style: Style, label: &str, message: impl Display) {
    let (label, message) = (paint(style, label), harmless_lines(message));
    writeln!(anstream::stderr().lock(), "{label} {message}").ok();
}

fn harmless_lines(text: impl Display) -> String {
    text.to_string().lines().map(harmless).collect::<Vec<_>>().join("\n")
}
