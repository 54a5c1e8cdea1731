//! Renders results as text for a terminal, with the sentences and tables of the HTML report.

pub mod capacity;
pub mod check;
pub mod mistakes;
pub mod profile;
pub mod run;
pub mod sweep;
mod table;
pub mod timeline;

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

pub(crate) use self::table::width;
pub use self::table::{Table, wrap};
use crate::{Cell, Exhibit, Tone};

pub(crate) const WIDTH: usize = 100;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const UNSURE: Style = AnsiColor::Yellow.on_default().bold();

pub fn exhibit(Exhibit { title, aside, table, after }: Exhibit) -> String {
    let shown = section(&title, &aside, &Table::from(&table));
    after.iter().fold(shown, |shown, line| format!("{shown}\n  {}", harmless(line)))
}

/// A title with an aside, over a table.
pub fn section(title: &str, aside: &str, table: &Table) -> String {
    let title = paint(BOLD, harmless(title));
    if aside.is_empty() {
        return format!("{title}\n{table}");
    }
    format!("{title}{}\n{table}", paint(DIM, format_args!(" ({})", harmless(aside))))
}

/// A title over indented lines, if there are any.
pub fn list(title: &str, lines: &[String]) -> Option<String> {
    let lines: Vec<_> = lines.iter().map(harmless).collect();
    (!lines.is_empty()).then(|| format!("{title}\n  {}", lines.join("\n  ")))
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

/// Returns lines of at most `width` characters, but for a longer word.
pub fn wrap_words(text: &str, width: usize) -> Vec<String> {
    table::fill_lines(text.split(' '), width)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out_and_other_text_stays() {
        assert_eq!(harmless("pümpe\x1b[2J\n\u{202e}"), "pümpe\\u{1b}[2J\\n\\u{202e}");
    }
}
