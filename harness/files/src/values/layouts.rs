//! The parts of a time's text: dates, clocks and offsets.

use dwellbench_proto::FleetTime;
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;

pub(super) const SECOND: i64 = 1_000_000;

/// Dates that mean the same everywhere.
pub(super) const DATES: [&str; 7] =
    ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%Y.%m.%d"];
/// Longest first, since what follows a clock is taken for its zone.
const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// What a clock on the wall showed, in microseconds since it showed 1970, and the text after it.
pub(super) type Shown<'a> = (i64, &'a str);

/// Two digits, if they make a number below the limit.
#[inline]
pub(super) fn below(limit: i64, tens: u8, ones: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    Some(i64::from(tens) * 10 + i64::from(ones)).filter(|number| ones < 10 && *number < limit)
}

/// `+01:00`, `+0100` or `+01`.
pub(super) fn offset_seconds(text: &str) -> Option<i64> {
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

pub(super) fn micros_of(date: Date, time: Time) -> i64 {
    let since =
        date.to_datetime(time).duration_since(jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0));
    since.as_secs() * SECOND + i64::from(since.subsec_nanos().div_euclid(1000))
}

pub(super) fn cut(time: Timestamp) -> FleetTime {
    FleetTime(time.as_second() * SECOND + i64::from(time.subsec_nanosecond().div_euclid(1000)))
}

pub(super) type DateAndRest<'a> = Option<(Date, &'a str)>;

pub(super) fn both_orders(text: &str) -> (DateAndRest<'_>, DateAndRest<'_>) {
    (date_in(&["%d/%m/%Y", "%d-%m-%Y"], text), date_in(&["%m/%d/%Y", "%m-%d-%Y"], text))
}

/// A year of two digits could be a day as well, so it needs a format of its own.
pub(super) fn date_in<'a>(formats: &[&str], text: &'a str) -> DateAndRest<'a> {
    formats.iter().find_map(|format| {
        let (parts, used) = BrokenDownTime::parse_prefix(format, text).ok()?;
        Some((parts.to_date().ok().filter(|date| date.year() >= 1000)?, text.get(used..)?))
    })
}

/// A slash is what joins a date column to a time column.
pub(super) fn with_clock(date: Date, rest: &str) -> Shown<'_> {
    let clock = rest.trim_start_matches(['T', 't', ' ', ',', '/']);
    let found = CLOCKS.iter().find_map(|format| {
        let (parts, used) = BrokenDownTime::parse_prefix(format, clock).ok()?;
        Some((parts.to_time().ok()?, clock.get(used..)?))
    });
    let (time, zone) = found.unwrap_or((Time::midnight(), rest));
    (micros_of(date, time), zone)
}
