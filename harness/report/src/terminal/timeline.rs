//! A timeline in characters.

use crate::timeline::{Fault, faults, ticks};
use anstyle::{AnsiColor, Style};
use dwellbench_proto::FleetTime;
use dwellbench_record::{Stretch, Timeline};

use super::{BAD, DIM, Table, harmless, paint};

/// With the names of the lanes, they fit a line of 100.
const COLUMNS: usize = 78;
const NAME_CHARS: usize = 16;
/// For the statuses in turn. The fills tell them apart where there is no colour.
const FILLS: [(char, AnsiColor); 6] = [
    ('░', AnsiColor::Green),
    ('▒', AnsiColor::Blue),
    ('█', AnsiColor::Yellow),
    ('▓', AnsiColor::Magenta),
    ('▄', AnsiColor::Cyan),
    ('▀', AnsiColor::White),
];

/// The name of the last lane, and what the marks mean.
const SIMULATED_KEY: (&str, &str) = (
    "wrong",
    "· a reading   ! a flap   F a false change   M missed   U unseen   P a phantom change",
);
const RECORDED_KEY: (&str, &str) =
    ("retracted", "· a reading   ! a reading that the dwell hid   R a change that was taken back");

/// A row of characters, each of which stands for an equal part of the window.
struct Lane<'a> {
    timeline: &'a Timeline,
    cells: [(char, Style); COLUMNS],
}

pub fn drawing(timeline: &Timeline) -> String {
    let blank = || Lane { timeline, cells: [(' ', Style::new()); COLUMNS] };
    let mut table = Table::new("<<");
    let mut axis = blank();
    for (time, name) in ticks(timeline) {
        axis.write(time, &format!("|{name}"));
    }
    table.row(["UTC".to_owned(), axis.shown()]);
    if !timeline.is_recorded() {
        let truth = blank().filled(timeline.episodes.iter().map(|episode| &episode.stretch));
        table.row(["really".to_owned(), truth.shown()]);
    }
    for (nth, readings) in timeline.readings.iter().enumerate() {
        let (mut lane, (_, style)) = (blank(), fill(nth));
        timeline.times(&readings.right_ms).for_each(|at| lane.mark(at, at, ('·', style)));
        timeline.times(&readings.flaps_ms).for_each(|at| lane.mark(at, at, ('!', BAD)));
        let name = format!("read {}", harmless(&readings.status));
        table.row([crate::format::shortened(&name, NAME_CHARS), lane.shown()]);
    }
    let mut offline = blank();
    timeline.outages.iter().for_each(|(down, back)| offline.mark(*down, *back, ('─', DIM)));
    table.row(["offline".to_owned(), offline.shown()]);
    let output = blank().filled(timeline.changes.iter().map(|change| &change.stretch));
    table.row(["reported".to_owned(), output.shown()]);
    let mut wrong = blank();
    for Fault { name, from, .. } in faults(timeline) {
        let letter = name.chars().next().unwrap_or('?').to_ascii_uppercase();
        wrong.mark(from, from, (letter, BAD));
    }
    let (name, key) = if timeline.is_recorded() { RECORDED_KEY } else { SIMULATED_KEY };
    table.row([name.to_owned(), wrong.shown()]);

    let statuses = timeline.readings.iter().enumerate().map(|(nth, readings)| {
        let (symbol, style) = fill(nth);
        format!("{} {}", paint(style, symbol), harmless(&readings.status))
    });
    let statuses = statuses.collect::<Vec<_>>().join("   ");
    format!("{table}\n\n  {statuses}\n  {}", paint(DIM, key))
}

fn fill(status: usize) -> (char, Style) {
    let (symbol, colour) = FILLS[status % FILLS.len()];
    (symbol, colour.on_default())
}

impl Lane<'_> {
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a share of few")]
    fn column(&self, time: FleetTime) -> usize {
        ((self.timeline.share(time) * COLUMNS as f64) as usize).min(COLUMNS - 1)
    }

    fn mark(&mut self, from: FleetTime, to: FleetTime, cell: (char, Style)) {
        let columns = self.column(from)..=self.column(to);
        self.cells[columns].fill(cell);
    }

    /// Leaves out a text that would run over the edge.
    fn write(&mut self, at: FleetTime, text: &str) {
        let start = self.column(at);
        let cells = self.cells.get_mut(start..start + text.chars().count()).unwrap_or_default();
        cells.iter_mut().zip(text.chars()).for_each(|(cell, symbol)| *cell = (symbol, DIM));
    }

    /// The short ones go on last, so that each shows in at least one column.
    fn filled<'s>(mut self, stretches: impl Iterator<Item = &'s Stretch>) -> Self {
        let mut stretches: Vec<_> = stretches.collect();
        stretches.sort_by_key(|stretch| stretch.length());
        for Stretch { from, to, status } in stretches.into_iter().rev() {
            let place = self.timeline.readings.iter().position(|known| known.status == *status);
            self.mark(*from, *to, fill(place.unwrap_or(0)));
        }
        self
    }

    fn shown(&self) -> String {
        let runs = self.cells.chunk_by(|a, b| a.1 == b.1);
        runs.map(|run| paint(run[0].1, run.iter().map(|cell| cell.0).collect::<String>())).collect()
    }
}
