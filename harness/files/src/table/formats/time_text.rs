//! The text of a time that a format holds as a number of microseconds.

use dwellbench_proto::FleetTime;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::Offset;

pub(super) const DAY_US: i64 = 86_400_000_000;
const PRINTER: DateTimePrinter = DateTimePrinter::new();

#[derive(Clone, Copy)]
pub(super) enum Form {
    Utc,
    /// It is written without a zone, so that `--timezone` applies to it.
    Local,
    Date,
    TimeOfDay,
}

pub(super) fn push(micros: i64, form: Form, out: &mut String) {
    let print = |time: DateTime| match form {
        Form::Utc => PRINTER.print_datetime(&time, &mut *out).map(|()| out.push('Z')),
        Form::Local => PRINTER.print_datetime(&time, &mut *out),
        Form::Date => PRINTER.print_date(&time.date(), &mut *out),
        Form::TimeOfDay => PRINTER.print_time(&time.time(), &mut *out),
    };
    let time = Timestamp::from_microsecond(micros).map(|time| Offset::UTC.to_datetime(time));
    if time.and_then(print).is_err() {
        out.push_str(&FleetTime(micros).to_string());
    }
}
