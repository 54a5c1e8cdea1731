//! An overview as the terminal shows it, in at most 100 columns.

use anstyle::Style;

use super::{Group, Kind, Overview};
use crate::terminal::{BOLD, DIM, Table, UNSURE, WIDTH, harmless, paint, width, wrap_words};
use crate::{Cell, format};

pub fn render(overview: &Overview) -> String {
    let groups = overview.scenarios.iter().map(|group| lines(group, overview.kind).join("\n"));
    groups.collect::<Vec<_>>().join("\n\n")
}

fn lines(group: &Group, kind: Kind) -> Vec<String> {
    let mut lines = fitted(BOLD, &group.title(), 0);
    for warning in &group.warnings {
        lines.extend(fitted(UNSURE, &format!("! {}", format::capitalized(warning)), 2));
    }
    lines.extend(table(group.table(kind)));
    lines.extend(group.legend().into_iter().flat_map(|text| fitted(DIM, text, 2)));
    if kind == Kind::Trend && !group.changes().is_empty() {
        lines.push(String::new());
        lines.extend(group.changes().iter().flat_map(|text| fitted(Style::new(), text, 2)));
    }
    for (title, named) in group.details() {
        lines.extend([String::new(), paint(BOLD, title)]);
        for (name, texts) in named {
            lines.extend(fitted(Style::new(), &name, 2));
            lines.extend(texts.iter().flat_map(|text| fitted(Style::new(), text, 4)));
        }
    }
    lines
}

/// A name that does not fit beside its figures stands on a line of its own above them.
fn table(mut table: crate::Table) -> Vec<String> {
    let names: Vec<Cell> = table.rows.iter_mut().map(|row| std::mem::take(&mut row[0])).collect();
    let without_names = Table::from(&table).to_string().lines().map(width).max().unwrap_or(0);
    let room = (WIDTH + table.header[0].len()).saturating_sub(without_names);
    let mut above = Vec::new();
    for (row, name) in table.rows.iter_mut().zip(names) {
        let fits = width(&harmless(&name.text)) <= room;
        above.push(if fits { Vec::new() } else { fitted(Style::new(), &name.text, 2) });
        row[0] = if fits { name } else { Cell::default() };
    }
    let mut rows: Vec<_> = Table::from(&table).to_string().lines().map(str::to_owned).collect();
    let figures = rows.split_off(rows.len() - above.len());
    for (name, row) in above.into_iter().zip(figures) {
        rows.extend(name.into_iter().chain([row]));
    }
    rows
}

/// Wraps text, and breaks a word that is longer than a line, such as a URL.
fn fitted(style: Style, text: &str, indent: usize) -> Vec<String> {
    let pieces = |line: String| {
        let letters: Vec<_> = line.chars().collect();
        letters.chunks(WIDTH - indent).map(String::from_iter).collect::<Vec<_>>()
    };
    let lines = wrap_words(&harmless(text), WIDTH - indent).into_iter().flat_map(pieces);
    lines.map(|line| " ".repeat(indent) + &paint(style, line)).collect()
}
