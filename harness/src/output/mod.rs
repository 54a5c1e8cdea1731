//! The terminal: results go to standard output, progress and warnings to standard error.
//!
//! Colour is dropped for pipes and under `NO_COLOR`. A reader that has left, as `head` does, is
//! no error.

mod progress;
mod table;

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use dwellbench_report::{Cell, Tone};

pub use dwellbench_report::format;
pub use progress::Progress;
pub use table::{Table, wrap};

const WIDTH: usize = 100;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const UNSURE: Style = AnsiColor::Yellow.on_default().bold();

/// Prints a line of results. Users' text in it must have been made [`harmless`].
pub fn print(text: impl Display) {
    writeln!(anstream::stdout().lock(), "{text}").ok();
}

/// Tells the user something beside the results.
pub fn note(message: impl Display) {
    writeln!(anstream::stderr().lock(), "{}", harmless_lines(message)).ok();
}

/// A good warning gives the observation, the likely cause and the flag to try.
pub fn warn(message: impl Display) {
    labelled(UNSURE, "warning:", message);
}

pub fn error(message: impl Display) {
    labelled(BAD, "error:", message);
}

fn labelled(style: Style, label: &str, message: impl Display) {
    let (label, message) = (paint(style, label), harmless_lines(message));
    writeln!(anstream::stderr().lock(), "{label} {message}").ok();
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn style(tone: impl Into<Tone>) -> Style {
    match tone.into() {
        Tone::Plain => Style::new(),
        Tone::Dim => DIM,
        Tone::Good => GOOD,
        Tone::Unsure => UNSURE,
        Tone::Bad => BAD,
    }
}

/// A cell that the report shares, made harmless.
pub fn painted(cell: &Cell) -> String {
    if cell.text.is_empty() { String::new() } else { paint(style(cell.tone), harmless(&cell.text)) }
}

/// Text in lines that fit a terminal, made harmless.
pub fn prose(style: Style, text: &str) -> String {
    paint(style, wrapped(text, ""))
}

/// As [`prose`], with each line indented.
pub fn wrapped(text: &str, indent: &str) -> String {
    let lines = wrap_words(&harmless(text), WIDTH - indent.len());
    lines.iter().map(|line| format!("{indent}{line}")).collect::<Vec<_>>().join("\n")
}

/// Lines of at most `width` characters, but for a longer word.
pub fn wrap_words(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => {
                line.extend([" ", word]);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// Spells out the characters that would steer a terminal or reorder what it shows.
pub fn harmless(text: impl Display) -> String {
    let mut shown = String::new();
    for c in text.to_string().chars() {
        if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

fn harmless_lines(text: impl Display) -> String {
    text.to_string().lines().map(harmless).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out_and_other_text_stays() {
        assert_eq!(harmless("pümpe\x1b[2J\n\u{202e}"), "pümpe\\u{1b}[2J\\n\\u{202e}");
    }
}
