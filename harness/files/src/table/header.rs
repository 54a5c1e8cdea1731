//! Which row of delimited text names the columns, and with which delimiter. Both follow from the
//! names that the caller looks for.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;

use super::Sought;
use super::block::{Block, Record};
use super::names::{columns_like, is_same_name, letters};

/// The header is among so many rows, and so many below it show whether it is one name short.
const ROWS_LOOKED_AT: usize = 100;
/// The delimiter is judged by this much of the file.
const SAMPLE_BYTES: usize = 64 << 10;
/// In a tie the last wins, because commas also stand in numbers and in titles.
const DELIMITERS: [u8; 4] = *b",;|\t";

/// The delimiter under which some line has most of the expected names; else the one on most lines.
pub(super) fn likely_delimiter(text: &str, sought: &Sought<'_>) -> u8 {
    let expected = &Expected::new(sought);
    let sample = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let lines = sample.split(['\r', '\n']).filter(|line| !line.is_empty()).take(ROWS_LOOKED_AT);
    let fitness = |delimiter: &u8| {
        let delimiter = char::from(*delimiter);
        let lines = lines.clone().filter(|line| line.contains(delimiter));
        let names = |line: &str| line.split(delimiter).map(str::to_owned).collect::<Vec<_>>();
        (lines.clone().map(|line| found_among(&names(line), expected)).max(), lines.count())
    };
    DELIMITERS.into_iter().max_by_key(fitness).filter(|best| fitness(best).1 > 0).unwrap_or(b',')
}

struct Expected<'a> {
    names: &'a [&'a str],
    usual: HashSet<String>,
}

impl<'a> Expected<'a> {
    fn new(sought: &'a Sought<'a>) -> Self {
        let usual = sought.usual_names.iter().map(|name| letters(name).collect()).collect();
        Self { names: &sought.names, usual }
    }
}

/// One name alone may be a title's word or a status, so it counts no more than a usual name.
fn found_among(names: &[String], expected: &Expected<'_>) -> (usize, usize) {
    let own = expected.names.iter().filter(|name| !columns_like(names, name).is_empty()).count();
    let spelled = names.iter().map(|name| letters(name).collect::<String>());
    let usual: HashSet<_> = spelled.filter(|name| expected.usual.contains(name)).collect();
    (if own > 1 { own } else { 0 }, own + usual.len())
}

pub(super) struct Header {
    pub(super) names: Vec<String>,
    line: Option<u64>,
    row_names: bool,
}

impl Header {
    /// Names the columns 1, 2, ...
    pub(super) fn numbered(block: &Block) -> Self {
        let width = block.records().map(|row| row.raw_cells().len()).max().unwrap_or(0);
        let names = (1..=width).map(|column| column.to_string()).collect();
        Self { names, line: None, row_names: false }
    }

    /// Takes the header, and any title above it, out of a file's first block.
    pub(super) fn take(block: &mut Block, sought: &Sought<'_>) -> Self {
        let expected = &Expected::new(sought);
        let fitness = |(index, row): &(usize, Record<'_>)| {
            let names = names_in(*row);
            (found_among(&names, expected), names.len() > 1, Reverse(*index))
        };
        let best = block.records().take(ROWS_LOOKED_AT).enumerate().max_by_key(fitness);
        let Some(best) = best else { return Self::numbered(block) };
        let above: Vec<_> = block.records().take(best.0).collect();
        let earlier =
            above.windows(2).position(|rows| heads_rows(rows[0], rows[1], best.1, sought));
        let (index, header) = earlier.map_or(best, |index| (index, above[index]));
        let (mut names, line) = (names_in(header), header.line());
        let below: Vec<_> = block.records().skip(index + 1).take(ROWS_LOOKED_AT).collect();
        let row_names = has_row_names(names.len(), &below);
        if row_names {
            names.insert(0, String::new());
        }
        block.drop_records(index + 1);
        Self { names, line: Some(line), row_names }
    }
}

/// In joined files a later header may have more of the expected names. A row above it is a header
/// too, and no title, if it has the same time and another of its names, and a time stands below.
fn heads_rows(row: Record<'_>, below: Record<'_>, best: Record<'_>, sought: &Sought<'_>) -> bool {
    let of_best = names_in(best);
    let names = names_in(row).into_iter().enumerate();
    let shared: Vec<_> = names.filter(|(_, it)| !it.is_empty() && of_best.contains(it)).collect();
    let is_time = |name: &str| sought.time_names.iter().any(|time| is_same_name(name, time));
    shared.len() > 1 && shared.iter().any(|(at, name)| is_time(name) && may_be_time(below.get(*at)))
}

/// Every time has four digits, and few names do.
pub(super) fn may_be_time(cell: &str) -> bool {
    cell.bytes().filter(u8::is_ascii_digit).count() >= 4
}

pub(super) fn names_in(row: Record<'_>) -> Vec<String> {
    (0..row.raw_cells().len()).map(|column| row.get(column).to_owned()).collect()
}

/// R writes a unique name before each row, and none above them. A delimiter at the end of each
/// row also makes one cell more, but an empty one.
fn has_row_names(names: usize, rows: &[Record<'_>]) -> bool {
    let mut seen = HashSet::new();
    rows.iter().all(|row| row.raw_cells().len() == names + 1 && seen.insert(row.get(0)))
        && rows.iter().any(|row| row.raw_cells().last().is_some_and(|cell| !cell.trim().is_empty()))
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(line) = self.line else { return f.write_str("no header") };
        let row_names = if self.row_names { ", row names in an unnamed first column" } else { "" };
        write!(f, "header on line {line}{row_names}")
    }
}
