//! Times as files have them. The usual form has a quick path; jiff reads the others.

use dwellbench_proto::FleetTime;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::CellError;
use super::epoch::{COUNTS, Count, epoch};
use super::layouts::{DATES, SECOND, Shown, below, both_orders, cut, date_in, micros_of};
use super::layouts::{offset_seconds, with_clock};
use crate::cell::is_missing;
use crate::is_same_name;

/// As syslog writes it.
const WITHOUT_YEAR: &str = "%b %e %H:%M:%S%.f";
const HALF_A_YEAR: i64 = 183 * 86_400 * SECOND;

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
    /// A `strptime` pattern that is tried first, or the name of a count such as `filetime`.
    pub format: Option<String>,
}

/// Reads the digits of `08:00:00`.
#[inline(always)]
#[expect(clippy::inline_always, reason = "it is called for each time")]
fn seconds_of_day([h0, h1, m0, m1, s0, s1]: [u8; 6]) -> Option<i64> {
    Some(below(24, h0, h1)? * 3600 + below(60, m0, m1)? * 60 + below(60, s0, s1)?)
}

/// Reads the times of one column.
#[derive(Clone, Debug)]
pub struct TimeReader {
    options: TimeOptions,
    /// The last date in the usual form, and its midnight. Rows mostly share it.
    day: ([u8; 10], i64),
    count: Option<&'static Count>,
    /// The year of times that name none, and the latest such time.
    year: Option<(i16, i64)>,
}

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
        let is_named = |count: &&Count| {
            options.format.as_ref().is_some_and(|name| is_same_name(name, count.name))
        };
        let count = COUNTS.iter().find(is_named);
        options.format = options.format.as_deref().map(as_strptime);
        Self { options, day: (*b"1970-01-01", 0), count, year: None }
    }

    /// Gives the first time that has no year this one. Later times run on into the next.
    pub(crate) fn in_year(self, year: Option<i16>) -> Self {
        Self { year: year.map(|year| (year, i64::MIN)), ..self }
    }

    /// Returns both times that a text can mean, if it is in the hour that daylight saving repeats.
    pub(crate) fn read_twice(&mut self, text: &str) -> Option<[FleetTime; 2]> {
        let given = self.options.repeated_hour;
        let [earlier, later] = [RepeatedHour::Earlier, RepeatedHour::Later].map(|hour| {
            self.options.repeated_hour = Some(hour);
            self.read(text).ok().flatten()
        });
        self.options.repeated_hour = given;
        Some([earlier?, later?]).filter(|_| earlier != later)
    }

    /// Says why the given pattern does not fit a text.
    pub(crate) fn misfit(&self, text: &str) -> Option<String> {
        let format = self.options.format.as_ref().filter(|_| self.count.is_none())?;
        let time = BrokenDownTime::parse(format, text).and_then(|parts| parts.to_datetime());
        time.err().map(|cause| cause.to_string())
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

    /// Reads the commonest form, `2026-01-01T08:00:00.000000Z`, on the day of the time before it.
    /// The fraction may have three digits, or none.
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "it is called for each time")]
    pub(crate) fn read_utc_of_same_day(&self, text: &str) -> Option<FleetTime> {
        let (date, rest) = text.as_bytes().split_first_chunk::<10>()?;
        let &[b'T', h0, h1, b':', m0, m1, b':', s0, s1, ref fraction @ .., b'Z'] = rest else {
            return None;
        };
        let micros = match *fraction {
            [] => 0,
            [b'.', f0, f1, f2] => below(100, f0, f1)? * 10_000 + below(100, f2, b'0')? * 100,
            [b'.', f0, f1, f2, f3, f4, f5] => {
                below(100, f0, f1)? * 10_000 + below(100, f2, f3)? * 100 + below(100, f4, f5)?
            }
            _ => return None,
        };
        let seconds = seconds_of_day([h0, h1, m0, m1, s0, s1])?;
        (*date == self.day.0 && self.options.format.is_none())
            .then(|| FleetTime(self.day.1 + seconds * SECOND + micros))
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
        let seconds = seconds_of_day([*h0, *h1, *m0, *m1, *s0, *s1])?;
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
        if let Some(count) = self.count
            && let Some(micros) = count.read(text)
        {
            return if count.is_local {
                self.place((micros, ""), text)
            } else {
                Ok(FleetTime(micros))
            };
        }
        if let Some((parts, zone)) = self.options.format.as_ref().and_then(|it| parsed(it, text)) {
            return self.of_parts(parts, zone, text);
        }
        if let Some(time) = epoch(text) {
            return Ok(time);
        }
        if text.starts_with(char::is_alphabetic)
            && let Some((parts, zone)) = parsed(WITHOUT_YEAR, text)
        {
            return self.of_parts(parts, zone, text);
        }
        let has_half_day = |(_, rest): &Shown<'_>| {
            let word = rest.split_whitespace().next().unwrap_or_default();
            ["AM", "PM"].iter().any(|half| word.eq_ignore_ascii_case(half))
        };
        let shown = match self.usual(text).filter(|shown| !has_half_day(shown)) {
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

    fn of_parts(
        &mut self,
        mut parts: BrokenDownTime,
        zone: &str,
        text: &str,
    ) -> Result<FleetTime, CellError> {
        match (parts.year(), parts.month()) {
            // `%Y` takes any number of digits, and `%y` would read these two so.
            (Some(year @ 0..100), _) if !text.contains(&format!("{year:04}-")) => {
                let century = if year < 69 { 2000 } else { 1900 };
                parts.set_year(Some(century + year)).or(Err(CellError::Unreadable))?;
            }
            (None, Some(_)) => self.add_year(&mut parts, text)?,
            _ => {}
        }
        if let Ok(time) = parts.to_timestamp() {
            return Ok(cut(time));
        }
        let shown = parts.to_datetime().map_err(|_| CellError::Unreadable)?;
        self.place((micros_of(shown.date(), shown.time()), zone), text)
    }

    /// Takes the year that puts the time nearest to the latest one.
    fn add_year(&mut self, parts: &mut BrokenDownTime, text: &str) -> Result<(), CellError> {
        let Some((year, latest)) = self.year else {
            let advice = "name that of the oldest row, as in --year 2026";
            return Err(CellError::Ambiguous(format!("{text:?} has no year; {advice}")));
        };
        let mut fitting = |year: i16| {
            parts.set_year(Some(year)).ok()?;
            let time = parts.to_datetime().ok()?;
            let shown = micros_of(time.date(), time.time());
            (latest == i64::MIN || (shown - latest).abs() <= HALF_A_YEAR).then_some((year, shown))
        };
        let found = [year, year + 1, year - 1].into_iter().find_map(&mut fitting);
        self.year = self.year.max(Some(found.ok_or(CellError::Unreadable)?));
        Ok(())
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
            (name, zone) if is_abbreviation(name) => {
                abbreviated(name, zone.as_ref(), shown, text)?.seconds().into()
            }
            (offset, _) => offset_seconds(offset).ok_or(CellError::Unreadable)?,
        };
        Ok(FleetTime(shown.saturating_sub(seconds * SECOND)))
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

/// Also takes a pattern in the letters of .NET and Java, such as `yyyyMMddHHmmss`.
fn as_strptime(format: &str) -> String {
    const LETTERS: [(&str, &str); 10] = [
        ("yyyy", "%Y"),
        ("yy", "%y"),
        ("MM", "%m"),
        ("dd", "%d"),
        ("HH", "%H"),
        ("mm", "%M"),
        ("ss", "%S"),
        (".fff", "%.f"),
        (".SSS", "%.f"),
        ("'T'", "T"),
    ];
    if format.contains('%') {
        return format.to_owned();
    }
    LETTERS.iter().fold(format.to_owned(), |format, (theirs, ours)| format.replace(theirs, ours))
}

/// Returns the parts of a text that fits, and the name of its zone if the pattern ends with `%Z`.
fn parsed<'a>(format: &str, text: &'a str) -> Option<(BrokenDownTime, &'a str)> {
    let Some(before_zone) = format.strip_suffix("%Z") else {
        return Some((BrokenDownTime::parse(format, text).ok()?, ""));
    };
    let (parts, used) = BrokenDownTime::parse_prefix(before_zone, text).ok()?;
    Some((parts, text.get(used..)?))
}

fn is_abbreviation(name: &str) -> bool {
    (3..=5).contains(&name.len())
        && name.ends_with('T')
        && name.bytes().all(|it| it.is_ascii_uppercase())
}

/// An abbreviation means something only within a zone, where it also settles a repeated hour.
fn abbreviated(
    name: &str,
    zone: Option<&TimeZone>,
    shown: i64,
    text: &str,
) -> Result<Offset, CellError> {
    let near = [0, HALF_A_YEAR / 2, -HALF_A_YEAR / 2, HALF_A_YEAR, -HALF_A_YEAR].into_iter();
    let mut near =
        near.filter_map(|step| Timestamp::from_microsecond(shown.saturating_add(step)).ok());
    let found = near.find_map(|time| {
        let info = zone?.to_offset_info(time);
        (info.abbreviation() == name).then(|| info.offset())
    });
    found.ok_or_else(|| {
        CellError::Ambiguous(format!(
            "{text:?} ends with an abbreviation, and those are not unique; name a zone that uses \
             {name}, as --timezone Europe/Berlin does for CET and CEST"
        ))
    })
}
