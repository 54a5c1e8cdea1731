//! The file options, which every command that reads events shares.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use dwellbench_files::{DateOrder, DecimalMark, Delivered, Encoding, EventFiles, EventOptions};
use dwellbench_files::{Field, FileError, RepeatedHour, TableOptions, TimeOptions};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use crate::analysis::evidence::Conventions;
use crate::output::{self, format};

/// How to read a file of events.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "File options")]
pub struct FileArgs {
    /// Take a field from this column. A+B joins columns, a.b reaches into JSON, and no NAME means
    /// none. Columns that are named like a field need no option
    #[arg(long, value_name = "FIELD=NAME", value_parser = field_and_text)]
    column: Vec<(Field, String)>,
    /// Give every row this text in a field
    #[arg(long, value_name = "FIELD=TEXT", value_parser = field_and_text)]
    set: Vec<(Field, String)>,
    /// Read only the rows in which this column holds one of these texts
    #[arg(long = "where", value_name = "NAME=A,B", value_parser = filter)]
    filters: Vec<(String, Vec<String>)>,
    /// What stands between cells [default: comma, semicolon, pipe or tab, as in the header]
    #[arg(long, value_name = "C", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The first row is data, and the columns are named 1, 2, ...
    #[arg(long)]
    no_header: bool,
    /// The zone of times that name none, such as Europe/Berlin or +01:00 [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone, allow_hyphen_values = true)]
    timezone: Option<TimeZone>,
    /// Which hour is meant when daylight saving repeats one
    #[arg(long, value_name = "WHICH", value_parser = either(REPEATED_HOURS))]
    repeated_hour: Option<RepeatedHour>,
    /// How to read 01/02/2026
    #[arg(long, value_name = "ORDER", value_parser = either(DATE_ORDERS))]
    date_order: Option<DateOrder>,
    /// A strptime pattern for times of another form, such as '%d.%m.%y %H:%M'
    #[arg(long, value_name = "PATTERN")]
    time_format: Option<String>,
    /// What stands before a number's fraction
    #[arg(long, value_name = "MARK", value_parser = either(DECIMAL_MARKS))]
    decimal: Option<DecimalMark>,
    /// Of text without a byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
}

type Choice<T> = [(&'static str, T); 2];

const REPEATED_HOURS: Choice<RepeatedHour> =
    [("earlier", RepeatedHour::Earlier), ("later", RepeatedHour::Later)];
const DATE_ORDERS: Choice<DateOrder> =
    [("day-first", DateOrder::DayFirst), ("month-first", DateOrder::MonthFirst)];
const DECIMAL_MARKS: Choice<DecimalMark> =
    [("point", DecimalMark::Point), ("comma", DecimalMark::Comma)];

impl FileArgs {
    /// The name of a flag that was given, if any was.
    pub fn first_given(&self) -> Option<&'static str> {
        let flags = [
            ("column", !self.column.is_empty()),
            ("set", !self.set.is_empty()),
            ("where", !self.filters.is_empty()),
            ("delimiter", self.delimiter.is_some()),
            ("no-header", self.no_header),
            ("encoding", self.encoding.is_some()),
        ];
        flags
            .into_iter()
            .find_map(|(flag, given)| given.then_some(flag))
            .or(self.first_about_text())
    }

    /// The name of a flag that was given about how times or numbers are written, if any was.
    pub fn first_about_text(&self) -> Option<&'static str> {
        let flags = [
            ("timezone", self.timezone.is_some()),
            ("repeated-hour", self.repeated_hour.is_some()),
            ("date-order", self.date_order.is_some()),
            ("time-format", self.time_format.is_some()),
            ("decimal", self.decimal.is_some()),
        ];
        flags.into_iter().find_map(|(flag, given)| given.then_some(flag))
    }

    pub fn conventions(&self) -> Conventions {
        let times = TimeOptions {
            zone: self.timezone.clone(),
            date_order: self.date_order,
            repeated_hour: self.repeated_hour,
            format: self.time_format.clone(),
        };
        Conventions { times, encoding: self.encoding }
    }

    pub fn options(&self) -> EventOptions {
        let Conventions { times, encoding } = self.conventions();
        let Self { delimiter, no_header, decimal, .. } = *self;
        EventOptions {
            columns: self.column.clone(),
            constants: self.set.clone(),
            filters: self.filters.clone(),
            table: TableOptions { delimiter, no_header, encoding },
            times,
            decimal,
        }
    }

    /// `-` is standard input.
    pub fn open(&self, paths: &[PathBuf]) -> Result<EventFiles, FileError> {
        EventFiles::open(paths, self.options())
    }
}

/// Tells the user how the files were understood, and what was wrong with them.
pub fn explain(delivered: &Delivered) {
    let Delivered { notes, now, .. } = delivered;
    notes.understood.iter().for_each(output::note);
    if notes.left_out > 0 {
        output::note(format_args!("--where left out {}.", format::counted(notes.left_out, "row")));
    }
    if delivered.after_now > 0 {
        let rows = format::counted(delivered.after_now, "row");
        output::note(format_args!("--now left out {rows} with a later arrival."));
    }
    if delivered.sorted {
        output::note("The rows were not in order of arrival, and have been sorted.");
    }
    if !delivered.has_arrivals {
        output::note(format_args!(
            "There are no arrivals: all rows arrive at {now}, in file order, so the lookback and \
             the future check have nothing to go by, and every repeat of an id is a duplicate."
        ));
    }
    notes.warnings().iter().for_each(output::warn);
}

fn either<T: Copy + Send + Sync + 'static>(choice: Choice<T>) -> impl TypedValueParser<Value = T> {
    let [(name, first), (other, second)] = choice;
    PossibleValuesParser::new([name, other])
        .map(move |given| if given == name { first } else { second })
}

fn field_and_text(text: &str) -> Result<(Field, String), String> {
    let (field, text) = text.split_once('=').ok_or("write a field and =, as in status=State")?;
    Ok((field.parse()?, text.to_owned()))
}

fn filter(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (name, texts) = text.split_once('=').ok_or("write a column and =, as in Code=81,82")?;
    Ok((name.to_owned(), texts.split(',').map(str::to_owned).collect()))
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"\\t" | b"tab" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("write one ASCII character other than a quote, or tab"),
    }
}

fn zone(text: &str) -> Result<TimeZone, &'static str> {
    let zone = DateTimeParser::new().parse_time_zone(text);
    zone.or(Err("write a name such as Europe/Berlin, or an offset such as +01:00"))
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("write a name such as windows-1252, utf-16le or shift_jis")
}
