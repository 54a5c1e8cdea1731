//! The flags that say how to read a file of events.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use dwellbench_files::{Comparison, DateOrder, DecimalMark, Encoding, EventOptions, Field};
use dwellbench_files::{RecordOptions, RepeatedHour, TableOptions, TimeOptions};
use dwellbench_proto::MAX_TEXT_BYTES;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

#[derive(Clone, Debug, Default, clap::Parser)]
#[group(skip)]
#[command(next_help_heading = "File options")]
pub struct Flags {
    /// Take a field from this column. A+B joins columns, a.b reaches into JSON, * stands for a
    /// device or a tag, and no NAME means none. Columns with the usual names need no option
    #[arg(long, value_name = "FIELD=NAME", value_parser = field_and_text)]
    column: Vec<(Field, String)>,
    /// Give every row this text in a field
    #[arg(long, value_name = "FIELD=TEXT", value_parser = field_and_text)]
    set: Vec<(Field, String)>,
    /// Give a field this text where its cell or key is missing
    #[arg(long, value_name = "FIELD=TEXT", value_parser = field_and_text)]
    default: Vec<(Field, String)>,
    /// Read only the rows in which this column holds one of these texts, or with != none of them.
    /// <, <=, > and >= compare it with a number or a time
    #[arg(long = "where", value_name = "NAME=A,B")]
    filters: Vec<Comparison>,
    /// Each item of this JSON array is a row, and inherits the keys around it
    #[arg(long, value_name = "PATH")]
    rows: Option<String>,
    /// From this column on, cells are keys and values, and each pair is a row
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..4096))]
    pairs_from: Option<u16>,
    /// The column that says when a row's status ends
    #[arg(long, value_name = "NAME")]
    ended_at: Option<String>,
    /// The status from such an end to the next row [default: UP]
    #[arg(long, value_name = "STATUS", value_parser = status)]
    status_between: Option<String>,
    /// The order of the file, which settles ties [default: what its first rows show]
    #[arg(long, value_name = "ORDER", value_parser = either(ORDERS))]
    order: Option<bool>,
    /// The sheet of a workbook in which several have cells
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// What stands between cells [default: comma, semicolon, pipe or tab, as in the header]
    #[arg(long, value_name = "C", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The first row is data, and the columns are named 1, 2, ...
    #[arg(long)]
    no_header: bool,
    /// The zone of times that name none, such as Europe/Berlin or +01:00 [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone, allow_hyphen_values = true)]
    timezone: Option<TimeZone>,
    /// Which hour is meant when daylight saving repeats one, if the file's order does not show it
    #[arg(long, value_name = "WHICH", value_parser = either(REPEATED_HOURS))]
    repeated_hour: Option<RepeatedHour>,
    /// How to read 01/02/2026
    #[arg(long, value_name = "ORDER", value_parser = either(DATE_ORDERS))]
    date_order: Option<DateOrder>,
    /// A strptime pattern for times of another form, such as '%d.%m.%y %H:%M', or one of epoch-s,
    /// epoch-ms, epoch-us, epoch-ns, dotnet-ticks, filetime, excel-days and wincc
    #[arg(long, value_name = "PATTERN")]
    time_format: Option<String>,
    /// The year of the oldest row, for times that name none
    #[arg(long, value_name = "YEAR", value_parser = clap::value_parser!(i16).range(1900..=2200))]
    year: Option<i16>,
    /// What stands before a number's fraction
    #[arg(long, value_name = "MARK", value_parser = either(DECIMAL_MARKS))]
    decimal: Option<DecimalMark>,
    /// Of text without a byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// Take file options from this file. A flag replaces what it says of the same thing
    #[arg(long, value_name = "FILE.toml")]
    pub options: Option<PathBuf>,
    /// Save the file options that were given, for --options
    #[arg(long, value_name = "FILE.toml")]
    pub save_options: Option<PathBuf>,
}

type Choice<T> = [(&'static str, T); 2];

const REPEATED_HOURS: Choice<RepeatedHour> =
    [("earlier", RepeatedHour::Earlier), ("later", RepeatedHour::Later)];
const ORDERS: Choice<bool> = [("oldest-first", false), ("newest-first", true)];
const DATE_ORDERS: Choice<DateOrder> =
    [("day-first", DateOrder::DayFirst), ("month-first", DateOrder::MonthFirst)];
const DECIMAL_MARKS: Choice<DecimalMark> =
    [("point", DecimalMark::Point), ("comma", DecimalMark::Comma)];

impl Flags {
    pub fn events(&self) -> EventOptions {
        let Self { delimiter, no_header, encoding, decimal, date_order, repeated_hour, .. } = *self;
        let (zone, format) = (self.timezone.clone(), self.time_format.clone());
        EventOptions {
            columns: self.column.clone(),
            constants: self.set.clone(),
            filters: Vec::new(),
            table: TableOptions { delimiter, no_header, encoding },
            times: TimeOptions { zone, date_order, repeated_hour, format },
            decimal,
        }
    }

    pub fn records(&self) -> RecordOptions {
        let mut records = RecordOptions::default();
        records.sheet.clone_from(&self.sheet);
        records.rows.clone_from(&self.rows);
        records.pairs_from = self.pairs_from.and_then(|first| NonZeroUsize::new(first.into()));
        records.ended_at.clone_from(&self.ended_at);
        records.status_between.clone_from(&self.status_between);
        records.defaults.clone_from(&self.default);
        records.comparisons.clone_from(&self.filters);
        (records.newest_first, records.year) = (self.order, self.year);
        records
    }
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

fn status(text: &str) -> Result<String, String> {
    let is_sound = (1..=MAX_TEXT_BYTES).contains(&text.trim().len());
    is_sound.then(|| text.trim().to_owned()).ok_or(format!("write 1 to {MAX_TEXT_BYTES} bytes"))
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
