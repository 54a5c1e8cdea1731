//! Columns that line up.

use std::fmt;

use anstream::adapter::strip_str;

use super::{DIM, harmless, paint, painted};

/// An indented table without rules. Cells may be painted.
#[derive(Debug)]
pub struct Table {
    alignment: &'static str,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// `alignment` has a `<` (left) or a `>` (right) for each column. The last holds for the rest.
    pub fn new(alignment: &'static str) -> Self {
        Self { alignment, rows: Vec::new() }
    }

    pub fn header<T: fmt::Display>(&mut self, titles: impl IntoIterator<Item = T>) {
        self.row(titles.into_iter().map(|title| paint(DIM, title)));
    }

    pub fn row<T: Into<String>>(&mut self, cells: impl IntoIterator<Item = T>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    fn column_width(&self, column: usize) -> usize {
        self.rows.iter().filter_map(|row| row.get(column)).map(|c| width(c)).max().unwrap_or(0)
    }
}

/// A header with two lines in any name takes two rows.
impl From<&crate::Table> for Table {
    fn from(shared: &crate::Table) -> Self {
        let mut table = Self::new(shared.alignment);
        let names = || shared.header.iter().map(|name| name.split_once('\n').unwrap_or(("", name)));
        if names().any(|(upper, _)| !upper.is_empty()) {
            table.header(names().map(|(upper, _)| harmless(upper)));
        }
        if !shared.header.is_empty() {
            table.header(names().map(|(_, lower)| harmless(lower)));
        }
        for row in &shared.rows {
            table.row(row.iter().map(painted));
        }
        table
    }
}

/// Joins phrases with commas into lines of at most so many columns, and never breaks one.
pub fn wrap(phrases: &[String], columns: usize) -> Vec<String> {
    let last = phrases.len().saturating_sub(1);
    let with_commas = phrases[..last].iter().map(|phrase| format!("{phrase},"));
    fill_lines(with_commas.chain(phrases.last().cloned()), columns)
}

/// Joins words with spaces into lines of at most so many columns.
pub(super) fn fill_lines(words: impl Iterator<Item: AsRef<str>>, columns: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        let word = word.as_ref();
        match lines.last_mut() {
            Some(line) if width(line) + width(word) < columns => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// Returns the columns that some text takes, which may be painted.
pub(crate) fn width(cell: &str) -> usize {
    strip_str(cell).map(|part| part.chars().count()).sum()
}

/// Without a line break at the end.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widths: Vec<_> = (0..columns).map(|at| self.column_width(at)).collect();
        let sides = self.alignment.chars().chain(self.alignment.chars().last().into_iter().cycle());
        let line = |row: &Vec<String>| {
            let mut line = String::new();
            for ((cell, side), column) in row.iter().zip(sides.clone()).zip(&widths) {
                let padding = " ".repeat(column - width(cell));
                let (before, after) = if side == '>' { (&padding, cell) } else { (cell, &padding) };
                line.extend(["  ", before, after]);
            }
            line.trim_end().to_owned()
        };
        f.write_str(&self.rows.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}
