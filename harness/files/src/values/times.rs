//! Times as files have them. The usual form has a quick path; jiff reads the others.

use dwellbench_proto::FleetTime;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::CellError;
use super::epoch::epoch;
use crate::cell::is_missing;

const SECOND: i64 = 1_000_000;

/// Dates that mean the same everywhere.
const DATES: [&str; 7] =
    ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%Y.%m.%d"];
/// Longest first, since what follows a clock is taken for its zone.
const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// How to read `01/02/2026`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// The first of February.
    DayFirst,
    /// The second of January.
    MonthFirst,
}

/// Which of the two hours is meant when the clocks go back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RepeatedHour {
    /// In summer time.
    Earlier,
    /// In winter time.
    Later,
}

/// What a time's text may leave open.
#[derive(Clone, Debug, Default)]
pub struct TimeOptions {
    /// Of times that name none; UTC by default.
    pub zone: Option<TimeZone>,
    /// By default, what the file's first rows prove.
    pub date_order: Option<DateOrder>,
    /// By default such a time is refused.
    pub repeated_hour: Option<RepeatedHour>,
    /// A `strptime` pattern that is tried first.
    pub format: Option<String>,
}

/// Reads the times of one column.
#[derive(Clone, Debug)]
pub struct TimeReader {
    options: TimeOptions,
    /// The last date in the usual form, and its midnight. Rows mostly share it.
    day: ([u8; 10], i64),
}

/// What a clock on the wall showed, in microseconds since it showed 1970, and the text after it.
type Shown<'a> = (i64, &'a str);

impl TimeReader {
    /// If no order of day and month is given, it is that of the first date in the sample that
    /// fits only one.
    pub fn new<'a>(options: &TimeOptions, sample: impl Iterator<Item = &'a str>) -> Self {
        let mut options = options.clone();
        let mut doubtful =
            sample.filter(|text| text.bytes().take(3).any(|b| matches!(b, b'/' | b'-')));
        options.date_order = options.date_order.or_else(|| {
            doubtful.find_map(|text| match both_orders(text) {
                (Some(_), None) => Some(DateOrder::DayFirst),
                (None, Some(_)) => Some(DateOrder::MonthFirst),
                _ => None,
            })
        });
        Self { options, day: (*b"1970-01-01", 0) }
    }

    /// The order that was given or found.
    pub fn date_order(&self) -> Option<DateOrder> {
        self.options.date_order
    }

    /// The time in a cell; `None` if it is missing.
    #[inline]
    pub fn read(&mut self, text: &str) -> Result<Option<FleetTime>, CellError> {
        match self.usual(text).filter(|_| self.options.format.is_none()) {
            Some((shown, "Z")) => Ok(Some(FleetTime(shown))),
            Some(shown) => self.place(shown, text).or_else(|_| self.unusual(text)).map(Some),
            None if is_missing(text) || text == "NaT" => Ok(None),
            None => self.unusual(text).map(Some),
        }
    }

    /// `2026-01-01T08:00:00`, with `T` or a space and any number of fraction digits.
    #[inline]
    fn usual<'a>(&mut self, text: &'a str) -> Option<Shown<'a>> {
        let (date, rest) = text.as_bytes().split_first_chunk::<10>()?;
        let [b'T' | b' ', h0, h1, b':', m0, m1, b':', s0, s1, rest @ ..] = rest else {
            return None;
        };
        if *date != self.day.0 {
            self.day = (*date, micros_of(text.get(..10)?.parse().ok()?, Time::midnight()));
        }
        let seconds =
            below(24, *h0, *h1)? * 3600 + below(60, *m0, *m1)? * 60 + below(60, *s0, *s1)?;
        let (mut micros, mut used) = (0, 19);
        if let [b'.' | b',', fraction @ ..] = rest {
            let places = [100_000, 10_000, 1000, 100, 10, 1];
            used += 1;
            for (index, digit) in fraction.iter().take_while(|b| b.is_ascii_digit()).enumerate() {
                micros += i64::from(digit - b'0') * places.get(index).unwrap_or(&0);
                used += 1;
            }
        }
        Some((self.day.1 + seconds * SECOND + micros, &text[used..]))
    }

    fn unusual(&mut self, text: &str) -> Result<FleetTime, CellError> {
        if let Some(parts) =
            self.options.format.as_ref().and_then(|f| BrokenDownTime::parse(f, text).ok())
        {
            if let Ok(time) = parts.to_timestamp() {
                return Ok(cut(time));
            }
            let shown = parts.to_datetime().map_err(|_| CellError::Unreadable)?;
            return self.place((micros_of(shown.date(), shown.time()), ""), text);
        }
        if let Some(time) = epoch(text) {
            return Ok(time);
        }
        let shown = match self.usual(text) {
            Some(shown) => Some(shown),
            None => self.date(text)?.map(|(date, rest)| with_clock(date, rest)),
        };
        match shown.map_or(Err(CellError::Unreadable), |shown| self.place(shown, text)) {
            // The count in which we write a time that no calendar reaches.
            Err(CellError::Unreadable) if text.ends_with("us") => {
                text.parse().or(Err(CellError::Unreadable))
            }
            Err(CellError::Unreadable) => text.parse().map(cut).or(Err(CellError::Unreadable)),
            placed => placed,
        }
    }

    fn date<'a>(&self, text: &'a str) -> Result<Option<(Date, &'a str)>, CellError> {
        if let Some(date) = date_in(&DATES, text) {
            return Ok(Some(date));
        }
        match (both_orders(text), self.options.date_order) {
            ((date, _), Some(DateOrder::DayFirst)) | ((_, date), Some(DateOrder::MonthFirst)) => {
                Ok(date)
            }
            ((None, None), None) => Ok(None),
            ((day_first, month_first), None) if day_first == month_first => Ok(day_first),
            _ => Err(CellError::Ambiguous(format!(
                "the first rows do not show whether dates like {text:?} have the day or the month \
                 first; add --date-order day-first or --date-order month-first"
            ))),
        }
    }

    /// Takes the zone's offset off what the clock showed.
    fn place(&self, (shown, zone): Shown<'_>, text: &str) -> Result<FleetTime, CellError> {
        let seconds = match (zone.trim_start(), &self.options.zone) {
            ("Z" | "z" | "UTC" | "GMT", _) | ("", None) => 0,
            ("", Some(zone)) => self.offset_in(zone, shown, text)?.seconds().into(),
            (offset, _) => offset_seconds(offset).ok_or(CellError::Unreadable)?,
        };
        Ok(FleetTime(shown - seconds * SECOND))
    }

    fn offset_in(&self, zone: &TimeZone, shown: i64, text: &str) -> Result<Offset, CellError> {
        let shown = Timestamp::from_microsecond(shown).map_err(|_| CellError::Unreadable)?;
        let offset = zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(shown)).offset();
        match (offset, self.options.repeated_hour) {
            (AmbiguousOffset::Unambiguous { offset }, _)
            | (AmbiguousOffset::Fold { before: offset, .. }, Some(RepeatedHour::Earlier))
            | (AmbiguousOffset::Fold { after: offset, .. }, Some(RepeatedHour::Later)) => {
                Ok(offset)
            }
            (AmbiguousOffset::Fold { .. }, None) => Err(CellError::Ambiguous(format!(
                "{text:?} happens twice, because daylight saving ends; add --repeated-hour earlier \
                 or --repeated-hour later"
            ))),
            (AmbiguousOffset::Gap { .. }, _) => Err(CellError::Unreadable),
        }
    }
}

/// Two digits, if they make a number below the limit.
#[inline]
fn below(limit: i64, tens: u8, ones: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    Some(i64::from(tens) * 10 + i64::from(ones)).filter(|number| ones < 10 && *number < limit)
}

/// `+01:00`, `+0100` or `+01`.
fn offset_seconds(text: &str) -> Option<i64> {
    let (sign, hours, minutes) = match *text.strip_suffix(" UTC").unwrap_or(text).as_bytes() {
        [sign, h0, h1, b':', m0, m1] | [sign, h0, h1, m0, m1] => {
            (sign, below(24, h0, h1)?, below(60, m0, m1)?)
        }
        [sign, h0, h1] => (sign, below(24, h0, h1)?, 0),
        _ => return None,
    };
    let seconds = hours * 3600 + minutes * 60;
    match sign {
        b'+' => Some(seconds),
        b'-' => Some(-seconds),
        _ => None,
    }
}

fn micros_of(date: Date, time: Time) -> i64 {
    let since =
        date.to_datetime(time).duration_since(jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0));
    since.as_secs() * SECOND + i64::from(since.subsec_nanos().div_euclid(1000))
}

fn cut(time: Timestamp) -> FleetTime {
    FleetTime(time.as_second() * SECOND + i64::from(time.subsec_nanosecond().div_euclid(1000)))
}

type DateAndRest<'a> = Option<(Date, &'a str)>;

fn both_orders(text: &str) -> (DateAndRest<'_>, DateAndRest<'_>) {
    (date_in(&["%d/%m/%Y", "%d-%m-%Y"], text), date_in(&["%m/%d/%Y", "%m-%d-%Y"], text))
}

/// A year of two digits could be a day as well, so it needs a format of its own.
fn date_in<'a>(formats: &[&str], text: &'a str) -> DateAndRest<'a> {
    formats.iter().find_map(|format| {
        let (parts, used) = BrokenDownTime::parse_prefix(format, text).ok()?;
        Some((parts.to_date().ok().filter(|date| date.year() >= 1000)?, text.get(used..)?))
    })
}

/// A slash is what joins a date column to a time column.
fn with_clock(date: Date, rest: &str) -> Shown<'_> {
    let clock = rest.trim_start_matches(['T', 't', ' ', ',', '/']);
    let found = CLOCKS.iter().find_map(|format| {
        let (parts, used) = BrokenDownTime::parse_prefix(format, clock).ok()?;
        Some((parts.to_time().ok()?, clock.get(used..)?))
    });
    let (time, zone) = found.unwrap_or((Time::midnight(), rest));
    (micros_of(date, time), zone)
}
