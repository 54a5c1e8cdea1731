//! Times and numbers.

use dwellbench_files::{CellError, DateOrder, DecimalMark, NumberReader, RepeatedHour};
use dwellbench_files::{EventOptions, TimeOptions, TimeReader};
use jiff::tz::TimeZone;

use crate::support::rows;

fn time(options: &TimeOptions, text: &str) -> Result<String, CellError> {
    let time = TimeReader::new(options, [text].into_iter()).read(text)?;
    Ok(time.map(|time| time.to_string()).unwrap_or_default())
}

fn is_ambiguous<T>(result: &Result<T, CellError>, option: &str) -> bool {
    matches!(result, Err(CellError::Ambiguous(why)) if why.contains(option))
}

#[test]
fn every_spelling_of_an_instant_reads_the_same() {
    let whole = "2026-01-25T14:30:00Z; 2026-01-25 14:30:00; 2026-01-25t14:30z; 2026-01-25 14:30:00 UTC; \
        2026-01-25T15:30:00+01:00; 2026-01-25T20:00:00+0530; 2026-01-25 09:30:00-05; \
        2026-01-25 15:30:00.0000000 +01:00; 2026/01/25 14:30; 25.01.2026 14:30:00; 25/01/2026 14:30; \
        1/25/2026 2:30:00 PM; 1/25/2026, 2:30:00.000 PM; 25 Jan 2026 14:30; 2026-01-25/14:30:00; \
        20260125T143000Z; 2026-01-25T15:30:00+01:00[Europe/Paris]; 1769351400; 1769351400000; \
        1769351400000000; 1769351400000000999; 1769351400.0; 1.7693514e9; 1.7693514E+12";
    let fractional = "2026-01-25T14:30:00.123456999999Z; 2026-01-25 14:30:00,123456; \
        1769351400.123456999; 1769351400123,456; 1769351400123456999";
    for (spellings, instant) in
        [(whole, "2026-01-25T14:30:00Z"), (fractional, "2026-01-25T14:30:00.123456Z")]
    {
        for text in spellings.split("; ") {
            assert_eq!(time(&TimeOptions::default(), text), Ok(instant.to_owned()), "{text}");
        }
    }
}

#[test]
fn the_size_of_an_epoch_number_tells_its_unit() {
    let read = |text| time(&TimeOptions::default(), text).unwrap();
    assert_eq!(read("99999999999"), "5138-11-16T09:46:39Z");
    for text in ["100000000000", "100000000000000", "100000000000000000"] {
        assert_eq!(read(text), "1973-03-03T09:46:40Z");
    }
    assert_eq!(read("-0.5"), "1969-12-31T23:59:59.5Z");
    assert_eq!(read("1969-12-31T23:59:59.9999999Z"), "1969-12-31T23:59:59.999999Z");
}

#[test]
fn what_is_no_time_is_unreadable() {
    let texts = [
        "soon",
        "2026-02-30T00:00:00Z",
        "2026-01-01T24:00:00Z",
        "2026-01-01T08:00:00 local",
        "01/02/26",
        "08:00:00",
        "1e99",
    ];
    for text in texts {
        assert_eq!(time(&TimeOptions::default(), text), Err(CellError::Unreadable), "{text}");
    }
}

#[test]
fn day_or_month_first_is_never_guessed() {
    let mut options = TimeOptions::default();
    assert!(is_ambiguous(&time(&options, "01/02/2026 08:00"), "--date-order"));
    let mut proven = TimeReader::new(&options, ["01/02/2026", "13/02/2026"].into_iter());
    assert_eq!(proven.read("01/02/2026").unwrap().unwrap().to_string(), "2026-02-01T00:00:00Z");
    options.date_order = Some(DateOrder::MonthFirst);
    assert_eq!(time(&options, "01/02/2026 08:00").unwrap(), "2026-01-02T08:00:00Z");
    options.format = Some("%y%m%d %H%M".to_owned());
    assert_eq!(time(&options, "260201 0800").unwrap(), "2026-02-01T08:00:00Z");
}

#[test]
fn a_zone_applies_to_times_that_name_none_and_its_repeated_hour_needs_an_option() {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").ok();
    let mut options = TimeOptions { zone, ..TimeOptions::default() };
    assert_eq!(time(&options, "2026-07-01 12:00:00").unwrap(), "2026-07-01T10:00:00Z");
    assert_eq!(time(&options, "2026-07-01 12:00:00Z").unwrap(), "2026-07-01T12:00:00Z");
    assert_eq!(time(&options, "2026-03-29 02:30:00"), Err(CellError::Unreadable));
    assert!(is_ambiguous(&time(&options, "2026-10-25 02:30:00"), "--repeated-hour"));
    options.repeated_hour = Some(RepeatedHour::Earlier);
    assert_eq!(time(&options, "2026-10-25 02:30:00").unwrap(), "2026-10-25T00:30:00Z");
    options.repeated_hour = Some(RepeatedHour::Later);
    assert_eq!(time(&options, "2026-10-25 02:30:00").unwrap(), "2026-10-25T01:30:00Z");
}

#[test]
fn a_number_that_fits_both_decimal_marks_follows_its_file() {
    let read = |mark, other: &str, text| NumberReader::new(mark, [other].into_iter()).read(text);
    for text in ["-1234.5", "-1234,5", "-1,234.5", "-1.234,5", "\u{2212}1\u{a0}234,5", "-1.2345e3"]
    {
        assert_eq!(read(None, "", text), Ok(Some(-1234.5)), "{text}");
    }
    assert!(is_ambiguous(&read(None, "7", "1,234"), "--decimal"));
    assert_eq!(read(None, "0,5", "1,234"), Ok(Some(1.234)));
    assert_eq!(read(None, "0,5", "1.234"), Ok(Some(1234.0)));
    assert_eq!(read(None, "0.5", "1,234"), Ok(Some(1234.0)));
    assert_eq!(read(Some(DecimalMark::Comma), "0.5", "1,234"), Ok(Some(1.234)));
    assert_eq!(read(None, "", "1,2,3"), Err(CellError::Unreadable));
}

#[test]
fn a_time_reads_the_same_after_another_of_its_day_as_alone() {
    let fractions = ["", ".5", ".123", ".12x", ",123", ".000001", ".999999", ".12345:", ".1234567"];
    let clocks = ["00:00:00", "23:59:59", "24:00:00", "12:60:00", "23:59:60", "1/:00:00"];
    for day in ["2026-01-25", "2026-01-26", "2026-02-30"] {
        for (clock, fraction) in clocks.iter().flat_map(|it| fractions.map(|part| (it, part))) {
            let text = format!("{day}T{clock}{fraction}Z");
            let alone = time(&TimeOptions::default(), &text).unwrap_or_default();
            let file = format!("device;time;status\na;2026-01-25T00:00:00Z;ON\nb;{text};ON\n");
            let read = rows(file, EventOptions::default());
            assert!(read.contains(&format!("2|b|{alone}||ON||")), "{text}: {read:?}");
        }
    }
}
