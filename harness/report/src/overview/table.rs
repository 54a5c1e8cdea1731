//! The table and the sentences that every form of an overview shows.

use super::line::{Answers, Highest, Line};
use super::{Group, Kind, grouped};
use crate::{Cell, Table, Tone, format};

const NONE: &str = "-";
/// The length of the date with which an RFC 3339 time begins.
const DATE: usize = 10;

type Column = (&'static str, fn(&Line) -> Option<Cell>);

const DATE_COLUMN: Column = ("date", |line| Some(line.written_at.as_ref()?.get(..DATE)?.into()));
const COLUMNS: [Column; 6] = [
    ("highest\nrate", highest),
    ("rate of\nthe run", |line| Some(format::rate(line.events_per_s?).into())),
    ("p50 until\nvisible", |line| latency(line, line.p50_us)),
    ("p99 until\nvisible", |line| latency(line, line.p99_us)),
    ("CPU\nper row", |line| Some(format::micros(line.cpu_us_per_row?).into())),
    ("answers", |line| Some(answers(line))),
];

impl Group {
    pub(super) fn title(&self) -> String {
        match &self.target {
            Some(target) => {
                let results = format::counted(self.lines.len() as u64, "result");
                format!("{}: {results} of {target}", self.name)
            }
            None => {
                format!("{}: {}", self.name, format::counted(self.lines.len() as u64, "target"))
            }
        }
    }

    /// The first column has the names. A trend leaves out the columns that no line fills.
    pub(super) fn table(&self, kind: Kind) -> Table {
        let mut columns = COLUMNS.to_vec();
        if kind == Kind::Trend {
            columns.insert(0, DATE_COLUMN);
            columns.retain(|(_, cell)| self.lines.iter().any(|line| cell(line).is_some()));
        }
        let first = if self.target.is_some() { "result" } else { "target" };
        let mut table = Table::new("<>", [first].into_iter().chain(columns.iter().map(|it| it.0)));
        for line in &self.lines {
            let cells = columns.iter().map(|(_, cell)| cell(line).unwrap_or(NONE.into()));
            table.row([line.name.as_str().into()].into_iter().chain(cells));
        }
        table
    }

    /// Explains the marks that the table has.
    pub(super) fn legend(&self) -> Vec<&'static str> {
        let any = |highest| self.lines.iter().any(|line| line.highest_is == Some(highest));
        let has_ack = self.lines.iter().any(|line| line.p50_us.is_some() && !line.until_visible);
        let marks = [
            (any(Highest::LowerBound), "≥ The search did not reach the limit of the target."),
            (any(Highest::Unconfirmed), "? No long trial confirmed this rate."),
            (has_ack, "* Only the ack was timed. Rows may become visible much later."),
        ];
        marks.into_iter().filter_map(|(is_used, text)| is_used.then_some(text)).collect()
    }

    /// Says how far each figure has moved between its first result and its last.
    pub(super) fn changes(&self) -> Vec<String> {
        let change = |figure: &Figure| {
            let mut values = self.lines.iter().filter_map(figure.of);
            let (first, last) = (values.next().filter(|it| *it > 0.0)?, values.next_back()?);
            let [from, to] = [first, last].map(|value| figure.unit.show(value));
            let percent = (last / first - 1.0) * 100.0;
            Some(format!("{} went from {from} to {to} ({percent:+.0}%).", figure.name))
        };
        FIGURES.iter().filter_map(change).collect()
    }

    /// Returns the sections that follow the table, each with its title.
    pub(super) fn details(&self) -> impl Iterator<Item = (&'static str, Vec<Detail<'_>>)> {
        let findings = self.detail(|line| &line.findings);
        [
            ("Where the answers differ from the rules", findings),
            ("Notes", self.detail(|it| &it.notes)),
        ]
        .into_iter()
        .filter(|(_, details)| !details.is_empty())
    }

    /// Lines with the same sentences share them.
    fn detail(&self, texts: fn(&Line) -> &[String]) -> Vec<Detail<'_>> {
        let alike = grouped(self.lines.iter().filter(|line| !texts(line).is_empty()), texts);
        let names = |lines: &[&Line]| match lines.len() {
            count @ 2.. if count == self.lines.len() => format!("all {count}"),
            _ => lines.iter().map(|line| line.name.as_str()).collect::<Vec<_>>().join(", "),
        };
        alike.iter().map(|lines| (names(lines), texts(lines[0]))).collect()
    }
}

/// The names of some lines, and what is said of them.
type Detail<'a> = (String, &'a [String]);

/// A figure that is charted, and followed over time.
pub(super) struct Figure {
    pub name: &'static str,
    pub unit: crate::Unit,
    pub of: fn(&Line) -> Option<f64>,
}

/// An ack is kept apart, so that it is never drawn beside a latency until visible.
pub(super) const FIGURES: [Figure; 6] = {
    use crate::Unit::{Micros, Rate};
    [
        Figure { name: "Highest rate", unit: Rate, of: |it| it.highest_per_s },
        Figure { name: "Rate of the run", unit: Rate, of: |it| it.events_per_s },
        Figure {
            name: "p50 until visible",
            unit: Micros,
            of: |it| it.p50_us.filter(|_| it.until_visible),
        },
        Figure {
            name: "p99 until visible",
            unit: Micros,
            of: |it| it.p99_us.filter(|_| it.until_visible),
        },
        Figure {
            name: "p99 of the ack",
            unit: Micros,
            of: |it| it.p99_us.filter(|_| !it.until_visible),
        },
        Figure { name: "CPU per row", unit: Micros, of: |it| it.cpu_us_per_row },
    ]
};

fn highest(line: &Line) -> Option<Cell> {
    let rate = line.highest_per_s.map(format::rate).unwrap_or_default();
    Some(match line.highest_is? {
        Highest::Confirmed => rate.into(),
        Highest::LowerBound => format!("≥ {rate}").into(),
        Highest::Unconfirmed => Tone::Unsure.cell(format!("? {rate}")),
        Highest::NotFound => Tone::Unsure.cell("none"),
    })
}

fn latency(line: &Line, micros: Option<f64>) -> Option<Cell> {
    let time = format::micros(micros?);
    Some(if line.until_visible { time.into() } else { Tone::Unsure.cell(format!("* {time}")) })
}

fn answers(line: &Line) -> Cell {
    match line.answers {
        Answers::Right => Tone::Good.cell("right"),
        Answers::Excused => Tone::Good.cell("excused"),
        Answers::NotChecked => Tone::Unsure.cell("not checked"),
        Answers::Wrong => Tone::Bad.cell("wrong"),
    }
}
