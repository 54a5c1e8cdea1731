//! Columns that line up.

use std::fmt;

use anstream::adapter::strip_str;

use super::{DIM, paint};

/// An indented table without rules. Cells may be painted.
#[derive(Debug)]
pub struct Table {
    alignment: &'static str,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// `alignment` has a `<` (left) or a `>` (right) for each column.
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

/// Joins phrases with commas into lines of at most so many columns, and never breaks one.
pub fn wrap(phrases: &[String], columns: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for (nth, phrase) in phrases.iter().enumerate() {
        let phrase = if nth + 1 < phrases.len() { format!("{phrase},") } else { phrase.clone() };
        match lines.last_mut() {
            Some(line) if width(line) + width(&phrase) < columns => line.extend([" ", &phrase]),
            _ => lines.push(phrase),
        }
    }
    lines
}

fn width(cell: &str) -> usize {
    strip_str(cell).map(|part| part.chars().count()).sum()
}

/// Without a line break at the end.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: Vec<_> = (0..self.alignment.len()).map(|at| self.column_width(at)).collect();
        let line = |row: &Vec<String>| {
            let mut line = String::new();
            for ((cell, side), column) in row.iter().zip(self.alignment.chars()).zip(&widths) {
                let padding = " ".repeat(column - width(cell));
                line.extend(if side == '>' {
                    ["  ", &padding, cell]
                } else {
                    ["  ", cell, &padding]
                });
            }
            line.trim_end().to_owned()
        };
        f.write_str(&self.rows.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}
