//! The times and numbers of one table's records.

use std::collections::HashMap;
use std::path::Path;

use dwellbench_proto::FleetTime;

use super::folds::{Folds, Repeated};
use super::mapping::Mapping;
use super::notes::Notes;
use super::options::{Field, Options};
use crate::cell::excerpt;
use crate::{CellError, DateOrder, DecimalMark, NumberReader, Record, RepeatedHour, TimeReader};

/// So many records show whether a file has its newest rows first.
const RECORDS_FOR_ORDER: usize = 10_000;

/// What is known of the hours that daylight saving repeats in this file.
pub(super) enum FoldState<'a> {
    /// The first time in one has the file read once more, by this function.
    Unknown(&'a dyn Fn() -> Result<Folds, String>),
    /// This is that reading.
    Noting(Folds),
    Known(Folds),
}

/// The record that a cell is in.
#[derive(Clone, Copy)]
pub(super) struct Whose<'a> {
    pub(super) device: &'a str,
    pub(super) sensor: &'a str,
    pub(super) line: u64,
}

pub(super) struct CellReaders<'a> {
    pub(super) file: &'a Path,
    /// For timestamps, and for arrivals.
    times: [TimeReader; 2],
    numbers: NumberReader,
    pub(super) folds: FoldState<'a>,
    repeated_hour: Option<RepeatedHour>,
    records: u64,
    /// The first timestamp that could be read, as it was written.
    pub(super) first_time: Option<String>,
    /// Why `--time-format` did not fit the first timestamp that could not be read.
    pub(super) misfit: Option<String>,
    /// A value whose comma or point is taken for a decimal mark, and may mark thousands.
    pub(super) doubtful_mark: Option<String>,
}

/// Also returns a value whose mark is in doubt.
fn number_reader<'a>(
    given: Option<DecimalMark>,
    delimiter: Option<u8>,
    sample: &(impl Iterator<Item = &'a str> + Clone),
) -> (NumberReader, Option<String>) {
    let numbers = NumberReader::new(given, sample.clone());
    if delimiter.is_none() {
        return (numbers.among_stored(sample.clone()), None);
    }
    if numbers.mark().is_some() || delimiter != Some(b';') {
        return (numbers, None);
    }
    // Spreadsheets write semicolons where the comma is taken by numbers. But one that writes 1,200
    // or 1.200 for 1.2 would give 950 three decimals too.
    let is_whole = |text: &str| text != "0" && text.parse::<i64>().is_ok();
    let has_point = |text: &&str| text.contains('.') && text.parse::<f64>().is_ok();
    if sample.clone().any(is_whole) {
        return (numbers, sample.clone().find(has_point).map(str::to_owned));
    }
    match sample.clone().find(|text| text.contains(',')) {
        Some(text) => {
            (NumberReader::new(Some(DecimalMark::Comma), std::iter::empty()), Some(text.to_owned()))
        }
        None => (numbers, None),
    }
}

impl<'a> CellReaders<'a> {
    pub(super) fn new(
        file: &'a Path,
        options: &Options,
        (mapping, first): (&Mapping, &[Record<'_>]),
        delimiter: Option<u8>,
        folds: FoldState<'a>,
    ) -> Self {
        let sample = |field| {
            let columns = mapping.of(field).columns();
            first.iter().flat_map(move |row| columns.iter().map(move |column| row.get(*column)))
        };
        let times = options.time_reader(sample(Field::Timestamp).chain(sample(Field::Arrival)));
        let (numbers, doubtful_mark) =
            number_reader(options.events.decimal, delimiter, &sample(Field::Value));
        Self {
            file,
            times: [times.clone(), times],
            numbers,
            folds,
            repeated_hour: options.events.times.repeated_hour,
            records: 0,
            first_time: None,
            misfit: None,
            doubtful_mark,
        }
    }

    pub(super) fn describe(&self, options: &Options) -> String {
        let zone = options.events.times.zone.as_ref();
        let zone = zone.map_or("UTC", |zone| zone.iana_name().unwrap_or("the given offset"));
        let order = match self.times[0].date_order() {
            Some(DateOrder::DayFirst) => "; day first",
            Some(DateOrder::MonthFirst) => "; month first",
            None => "",
        };
        let comma = self.numbers.mark() == Some(DecimalMark::Comma);
        let numbers = if comma { "\n  numbers    with a decimal comma" } else { "" };
        format!("\n  times      in {zone} unless they name a zone{order}{numbers}")
    }

    /// Says whether the arrivals, or else the timestamps, fall nearly throughout: those of each
    /// device, or of the whole file if no device has two.
    pub(super) fn is_newest_first(&self, mapping: &Mapping, first: &[Record<'_>]) -> bool {
        let field = if mapping.has(Field::Arrival) { Field::Arrival } else { Field::Timestamp };
        let (mut times, mut joined) = (self.times[0].clone(), String::new());
        let (mut latest, mut previous) = (HashMap::new(), None);
        // Each holds the steps back and the steps on.
        let (mut own, mut all) = ([0, 0], [0, 0]);
        for record in first.iter().take(RECORDS_FOR_ORDER) {
            let Ok(Some(time)) = times.read(mapping.of(field).text(record, &mut joined)) else {
                continue;
            };
            let device = mapping.of(Field::DeviceId).text(record, &mut joined).to_owned();
            for (steps, before) in
                [(&mut own, latest.insert(device, time)), (&mut all, previous.replace(time))]
            {
                if let Some(before) = before.filter(|before| *before != time) {
                    steps[usize::from(time > before)] += 1;
                }
            }
        }
        let [back, on] = if own == [0, 0] { all } else { own };
        back >= 2 && back >= 10 * on
    }

    /// Returns the timestamp and the arrival. A row with a time that cannot be read has no timestamp.
    #[inline]
    pub(super) fn times(
        &mut self,
        texts: [&str; 2],
        whose: Whose<'_>,
        notes: &mut Notes,
    ) -> Result<(Option<FleetTime>, Option<FleetTime>), String> {
        self.records += 1;
        if let Some(timestamp) = self.times[0].read_utc_of_same_day(texts[0])
            && self.first_time.is_some()
        {
            let arrival = self.times[1].read_utc_of_same_day(texts[1]);
            if arrival.is_some() || texts[1].is_empty() {
                return Ok((Some(timestamp), arrival));
            }
        }
        match (self.times[0].read(texts[0]), self.times[1].read(texts[1])) {
            (Ok(timestamp), Ok(arrival)) if self.first_time.is_some() => Ok((timestamp, arrival)),
            _ => self.unusual_times(texts, whose, notes),
        }
    }

    #[cold]
    fn unusual_times(
        &mut self,
        texts: [&str; 2],
        whose: Whose<'_>,
        notes: &mut Notes,
    ) -> Result<(Option<FleetTime>, Option<FleetTime>), String> {
        let timestamp = self.time(Field::Timestamp, texts[0], whose);
        let (field, text, arrived) = match (timestamp, self.time(Field::Arrival, texts[1], whose)) {
            (Ok(timestamp), Ok(arrival)) => {
                if timestamp.is_some() {
                    self.first_time.get_or_insert_with(|| texts[0].to_owned());
                }
                return Ok((timestamp, arrival));
            }
            (Err(CellError::Ambiguous(why)), _) | (_, Err(CellError::Ambiguous(why))) => {
                return Err(why);
            }
            (Err(CellError::Unreadable), arrived) => {
                (Field::Timestamp, texts[0], arrived.unwrap_or(None))
            }
            (Ok(_), Err(CellError::Unreadable)) => (Field::Arrival, texts[1], None),
        };
        if self.misfit.is_none() {
            self.misfit = self.times[0].misfit(text);
        }
        let what = || format!("the {field} {} is not a time", excerpt(text));
        notes.unreadable_rows.add(self.file, whose.line, what);
        Ok((None, arrived))
    }

    fn time(
        &mut self,
        field: Field,
        text: &str,
        Whose { device, sensor, .. }: Whose<'_>,
    ) -> Result<Option<FleetTime>, CellError> {
        let reader = &mut self.times[usize::from(field == Field::Arrival)];
        let why = match reader.read(text) {
            Err(why @ CellError::Ambiguous(_)) => why,
            settled => return settled,
        };
        let Some(both) = reader.read_twice(text) else { return Err(why) };
        if let FoldState::Unknown(survey) = self.folds {
            self.folds = FoldState::Known(survey().map_err(CellError::Ambiguous)?);
        }
        let time = Repeated { field, device, sensor, record: self.records, earlier: both[0] };
        let is_later = match &mut self.folds {
            FoldState::Known(folds) => folds.is_later(time),
            FoldState::Noting(folds) => {
                folds.note(time);
                Some(false)
            }
            FoldState::Unknown(_) => None,
        };
        let is_later = is_later.or(self.repeated_hour.map(|hour| hour == RepeatedHour::Later));
        Ok(Some(both[usize::from(is_later.ok_or(why)?)]))
    }

    /// Reads the end of a row that has begun at `start`. In a repeated hour it takes the first
    /// time that is not before the start.
    pub(super) fn end(&self, text: &str, start: FleetTime) -> Result<Option<FleetTime>, CellError> {
        let mut reader = self.times[0].clone();
        let end = reader.read(text).or_else(|why| {
            reader.read_twice(text).map(|both| Some(both[usize::from(both[0] < start)])).ok_or(why)
        })?;
        if end.is_some_and(|end| end < start) { Err(CellError::Unreadable) } else { Ok(end) }
    }

    #[inline]
    pub(super) fn value(
        &mut self,
        text: &str,
        line: u64,
        notes: &mut Notes,
    ) -> Result<Option<f64>, String> {
        self.numbers.read(text).or_else(|error| match error {
            CellError::Ambiguous(why) => Err(why),
            CellError::Unreadable => {
                let what = || format!("{} is not a number", excerpt(text));
                notes.unreadable_values.add(self.file, line, what);
                Ok(None)
            }
        })
    }
}
