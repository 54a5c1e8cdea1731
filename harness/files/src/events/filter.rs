//! Which records `--where` lets in.

use dwellbench_proto::FleetTime;

use super::comparison::Comparison;
use super::mapping::{Mapping, Origin};
use super::options::Options;
use crate::cell::excerpt;
use crate::{Block, CellError, NumberReader, Record, TimeOptions, TimeReader};

/// What a comparison of order compares with.
#[derive(Clone, Copy, Debug)]
pub(super) enum Bound {
    Number(f64),
    Time(FleetTime),
}

impl Bound {
    /// Returns `None` unless the comparison is one of order. A time is in the file's zone.
    pub(super) fn of(comparison: &Comparison, times: &TimeOptions) -> Result<Option<Self>, String> {
        let Some(text) = comparison.operands.first().filter(|_| comparison.is_of_order()) else {
            return Ok(None);
        };
        if let Ok(number) = text.parse::<f64>()
            && number.is_finite()
        {
            return Ok(Some(Self::Number(number)));
        }
        let time = TimeReader::new(times, std::iter::empty()).read(text).ok().flatten();
        time.map(|time| Some(Self::Time(time))).ok_or_else(|| {
            let (operator, text) = (comparison.operator, excerpt(text));
            format!("--where: {operator} takes a number or a time such as 2026-01-31, not {text}")
        })
    }
}

enum Test {
    Among,
    Number(f64, NumberReader),
    Time(FleetTime, TimeReader),
}

/// What a filter makes of a record.
#[derive(PartialEq)]
pub(super) enum Verdict {
    In,
    Out,
    /// It is left out, since this cell is not of the kind that it is compared with.
    Incomparable(String),
}

pub(super) struct Filter {
    tests: Vec<(Origin, Comparison, Test)>,
    joined: String,
}

impl Filter {
    pub(super) fn new(mapping: &Mapping, options: &Options, first: &Block) -> Result<Self, String> {
        let test = |(origin, comparison): &(Origin, Comparison)| {
            let cells = |row| origin.columns().iter().map(move |column| Record::get(&row, *column));
            let sample = first.records().flat_map(cells);
            let test = match Bound::of(comparison, &options.events.times)? {
                None => Test::Among,
                Some(Bound::Number(bound)) => {
                    Test::Number(bound, NumberReader::new(options.events.decimal, sample))
                }
                Some(Bound::Time(bound)) => Test::Time(bound, options.time_reader(sample)),
            };
            Ok((origin.clone(), comparison.clone(), test))
        };
        let tests = mapping.filters.iter().map(test).collect::<Result<_, String>>()?;
        Ok(Self { tests, joined: String::new() })
    }

    #[inline]
    pub(super) fn judge(&mut self, record: &Record<'_>) -> Result<Verdict, String> {
        if self.tests.is_empty() { Ok(Verdict::In) } else { self.compare(record) }
    }

    /// A missing cell meets no comparison of order.
    #[inline(never)]
    fn compare(&mut self, record: &Record<'_>) -> Result<Verdict, String> {
        for (origin, comparison, test) in &mut self.tests {
            let cell = origin.text(record, &mut self.joined);
            let order = match test {
                Test::Among if is_among(cell, comparison) == (comparison.operator == "=") => {
                    continue;
                }
                Test::Among => return Ok(Verdict::Out),
                Test::Number(bound, numbers) => {
                    numbers.read(cell).map(|number| number?.partial_cmp(bound))
                }
                Test::Time(bound, times) => times
                    .read(cell)
                    .or_else(|error| times.read_twice(cell).map(|both| Some(both[0])).ok_or(error))
                    .map(|time| Some(time?.cmp(bound))),
            };
            match order {
                Ok(Some(order)) if comparison.allows(order) => {}
                Ok(_) => return Ok(Verdict::Out),
                Err(CellError::Ambiguous(why)) => return Err(why),
                Err(CellError::Unreadable) => {
                    let (cell, bound) = (excerpt(cell), &comparison.operands[0]);
                    return Ok(Verdict::Incomparable(format!("{cell} is not like {bound}")));
                }
            }
        }
        Ok(Verdict::In)
    }

    /// Returns the column, from 1, of a key that the record also has further along its line.
    pub(super) fn key_further_along(&self, record: &Record<'_>) -> Option<usize> {
        self.tests.iter().find_map(|(origin, comparison, _)| {
            let Origin::Column(first) = *origin else { return None };
            let mut keys = (first + 2..record.len()).step_by(2);
            let is_wanted =
                |key| comparison.operator == "=" && is_among(record.get(key), comparison);
            keys.any(is_wanted).then_some(first + 1)
        })
    }
}

/// A column of whole numbers with a gap is often saved as floating point.
fn is_among(cell: &str, comparison: &Comparison) -> bool {
    comparison
        .operands
        .iter()
        .any(|text| matches!(cell.strip_prefix(text.as_str()), Some("" | ".0")))
}
