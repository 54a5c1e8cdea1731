//! Numbers with a decimal point or comma, and marks between thousands.

use super::CellError;
use crate::cell::is_missing;

/// What stands before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// Reads the numbers of one file.
#[derive(Clone, Debug)]
pub struct NumberReader {
    mark: Option<DecimalMark>,
    /// Whether some cells hold numbers and not text, and so have a point whatever the mark.
    has_stored_numbers: bool,
    plain: String,
}

impl NumberReader {
    /// The mark decides only what fits both, such as `1,234`. If none is given, it is that of the
    /// first number in the sample that fits only one.
    pub fn new<'a>(mark: Option<DecimalMark>, mut sample: impl Iterator<Item = &'a str>) -> Self {
        let mut reader = Self { mark, has_stored_numbers: false, plain: String::new() };
        reader.mark = mark.or_else(|| sample.find_map(|text| reader.only_mark(text)));
        reader
    }

    /// For a format that can store numbers. It does if one in the sample fits only a point.
    pub(crate) fn among_stored<'a>(mut self, mut sample: impl Iterator<Item = &'a str>) -> Self {
        self.has_stored_numbers = self.mark == Some(DecimalMark::Comma)
            && sample.any(|text| self.only_mark(text) == Some(DecimalMark::Point));
        self
    }

    /// The mark that was given or found.
    pub fn mark(&self) -> Option<DecimalMark> {
        self.mark
    }

    /// The number in a cell; `None` if it is missing.
    #[inline]
    pub fn read(&mut self, text: &str) -> Result<Option<f64>, CellError> {
        if (self.mark != Some(DecimalMark::Comma) || self.has_stored_numbers)
            && let Ok(number) = text.parse::<f64>()
        {
            return Ok(Some(number).filter(|number| !number.is_nan()));
        }
        if is_missing(text) {
            return Ok(None);
        }
        match (self.both_ways(text), self.mark) {
            ((None, None), _) => Err(CellError::Unreadable),
            ((Some(point), Some(comma)), None) if text.contains(',') => {
                Err(CellError::Ambiguous(format!(
                    "{text:?} can be {comma} or {point}; add --decimal comma or --decimal point"
                )))
            }
            ((point, comma), Some(DecimalMark::Comma)) => Ok(comma.or(point)),
            ((point, comma), _) => Ok(point.or(comma)),
        }
    }

    fn only_mark(&mut self, text: &str) -> Option<DecimalMark> {
        match self.both_ways(text) {
            (Some(_), None) => Some(DecimalMark::Point),
            (None, Some(_)) => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    fn both_ways(&mut self, text: &str) -> (Option<f64>, Option<f64>) {
        (self.with_marks(text, '.', ','), self.with_marks(text, ',', '.'))
    }

    fn with_marks(&mut self, text: &str, decimal: char, thousands: char) -> Option<f64> {
        let unsigned = text.strip_prefix(['-', '\u{2212}']);
        let (whole, fraction) = {
            let digits = unsigned.unwrap_or(text);
            digits.split_once(decimal).unwrap_or((digits, ""))
        };
        let mut groups = whole.split(|c: char| c == thousands || c == '\'' || c.is_whitespace());
        let first = groups.next()?;
        self.plain.clear();
        self.plain.push_str(first);
        for group in groups {
            if group.len() != 3 || !(1..=3).contains(&first.len()) || first.starts_with('0') {
                return None;
            }
            self.plain.push_str(group);
        }
        if !fraction.is_empty() {
            self.plain.extend([".", fraction]);
        }
        let size: f64 = self.plain.parse().ok()?;
        Some(if unsigned.is_some() { -size } else { size })
    }
}
