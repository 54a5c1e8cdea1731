//! What reading has to tell the user.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use dwellbench_proto::{FleetTime, Pipeline};

use super::doubts::Watch;
use super::options::Field;
use crate::Source;

/// So many of a kind are shown with their lines.
const SHOWN: usize = 5;
/// Any fleet sends a few rows with an empty field.
const USUAL_DIRT_ONE_IN: u64 = 100;
const WITHOUT_ID: &str = "If the file leaves out a counter that is zero, add --default event_id=0. If it \
                          has no ids, add --dedup-key timestamp or --column event_id=";

/// Rows with the same kind of trouble.
#[derive(Clone, Debug, Default)]
pub struct Troubles {
    /// How many there are.
    pub count: u64,
    /// The first few, each with its file and line.
    pub first: Vec<String>,
}

impl Troubles {
    #[cold]
    pub(super) fn add(&mut self, file: &Path, line: u64, what: impl FnOnce() -> String) {
        self.count += 1;
        if self.first.len() < SHOWN {
            self.first.push(format!("{}: line {line}: {}", file.display(), what()));
        }
    }

    fn warning(&self, what: &str) -> Option<String> {
        let more = if self.count > SHOWN as u64 { "\n  ..." } else { "" };
        (self.count > 0)
            .then(|| format!("{what}: {}\n  {}{more}", self.count, self.first.join("\n  ")))
    }
}

/// How the files were understood, and what was wrong with them.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// For each file, its format and where each field came from. Those of a folder share one.
    pub understood: Vec<String>,
    /// Whether some file has event ids. Without them no row is a copy of another.
    pub has_ids: bool,
    /// Rows that `--where` left out.
    pub left_out: u64,
    /// Rows that could not be read. They are delivered without a timestamp, and so are malformed.
    pub unreadable_rows: Troubles,
    /// Values that could not be read. Their rows are delivered without them.
    pub unreadable_values: Troubles,
    pub(super) overflowing: Troubles,
    pub(super) incomplete: Troubles,
    pub(super) without_id: Troubles,
    pub(super) incomparable: Troubles,
    pub(super) further_keys: Troubles,
    pub(super) endless: Troubles,
    /// A status that is written both with and without `.0`.
    pub(super) respelled: Option<String>,
    /// The first timestamp, as it was written.
    pub(super) first_time: Option<String>,
    /// A column that is named like a status, and is not read.
    pub(super) status_like: Option<String>,
    pub(super) doubts: Vec<String>,
    /// How files were understood: the first such file, how many followed it, and the text.
    pub(super) readings: Vec<(String, u64, String)>,
    pub(super) watch: Arc<Watch>,
}

impl Notes {
    /// All that the user should look into, if the rows go through the default pipeline.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings_under(&Pipeline::default())
    }

    /// All that the user should look into, if the rows go through this pipeline.
    pub fn warnings_under(&self, pipeline: &Pipeline) -> Vec<String> {
        let needs_ids = pipeline.row_rules().iter().any(|(_, rules)| rules.dedup_key.has_id());
        let are_many = |rows: &Troubles| rows.count * USUAL_DIRT_ONE_IN > self.watch.rows;
        let troubles = [
            self.unreadable_rows.warning("rows that could not be read, and count as malformed"),
            self.incomplete
                .warning("rows that lack a device or a timestamp, and count as malformed")
                .filter(|_| are_many(&self.incomplete)),
            self.without_id
                .warning("rows whose event_id is empty, and that count as malformed")
                .filter(|_| needs_ids && are_many(&self.without_id))
                .map(|warning| format!("{warning}\n  {WITHOUT_ID}")),
            self.unreadable_values.warning("values that could not be read, and count as missing"),
            self.overflowing.warning("rows with more cells than the header has names"),
            self.incomparable.warning("rows that --where could not compare, and left out"),
            self.further_keys
                .warning("rows that --where left out, though they have its text further along"),
            self.endless.warning("rows whose end could not be read, and that last until the next"),
            self.respelled
                .as_ref()
                .map(|code| format!("the statuses \"{code}\" and \"{code}.0\" count as one")),
        ];
        let all = troubles.into_iter().flatten().chain(self.doubts.iter().cloned());
        all.chain(self.watch.doubts(self, pipeline)).collect()
    }

    /// Returns the time from the first timestamp to the last, without those that are years from
    /// the rest.
    pub fn sound_period(&self) -> Option<Range<FleetTime>> {
        self.watch.months.period()
    }

    /// The texts are the event id, the device, the timestamp and the arrival.
    #[cold]
    pub(super) fn add_incomplete(&mut self, file: &Path, line: u64, texts: [&str; 4]) {
        let empty = |field: Field| move || format!("the {field} is empty");
        match texts.map(str::is_empty) {
            // Such as a footer. If it has an arrival, it is a dirty row like any other.
            [_, true, true, true] => {
                let what = || "there is neither a device nor a timestamp".to_owned();
                self.unreadable_rows.add(file, line, what);
            }
            [_, true, ..] => self.incomplete.add(file, line, empty(Field::DeviceId)),
            [_, _, true, _] => self.incomplete.add(file, line, empty(Field::Timestamp)),
            _ => self.without_id.add(file, line, empty(Field::EventId)),
        }
    }

    /// Files mostly share a doubt, so it is told of the first alone.
    pub(super) fn doubt_of_file(&mut self, file: &Path, doubt: &str) {
        if self.doubts.iter().all(|told| !told.ends_with(doubt)) {
            self.doubts.push(format!("{}: {doubt}", file.display()));
        }
    }

    pub(super) fn understand(&mut self, source: &Source, reading: String) {
        match self
            .readings
            .iter_mut()
            .rev()
            .take(SHOWN)
            .find(|it| source.is_member && it.2 == reading)
        {
            Some((_, more, _)) => *more += 1,
            None => self.readings.push((source.name().display().to_string(), 0, reading)),
        }
    }

    pub(super) fn summed_up(mut self) -> Self {
        let told = |(file, more, reading)| match more {
            0 => format!("{file}: {reading}"),
            _ => format!("{file} and {more} more: {reading}"),
        };
        self.understood = self.readings.drain(..).map(told).collect();
        self
    }
}
