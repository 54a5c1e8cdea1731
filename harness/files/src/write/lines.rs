//! Lines of CSV, put together in memory with no allocation per cell.

use dwellbench_proto::FleetTime;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;

use crate::cell::{GUARD, needs_guard};

/// Every cell is followed by a comma, which [`end`](Self::end) turns into the line's end.
#[derive(Debug, Default)]
pub struct CsvLines(pub(super) Vec<u8>);

impl CsvLines {
    /// Starts with the line that names the columns.
    pub(super) fn with_header(header: &str) -> Self {
        Self(format!("{header}\n").into_bytes())
    }

    #[inline]
    pub(super) fn text(&mut self, text: &str) -> &mut Self {
        // Without an early exit the compiler can look at many bytes at once.
        let quoted =
            text.bytes().fold(false, |any, byte| any | matches!(byte, b',' | b'"' | b'\n' | b'\r'));
        if quoted {
            self.0.push(b'"');
        }
        if needs_guard(text) {
            self.0.push(GUARD as u8);
        }
        if quoted {
            self.0.extend_from_slice(text.replace('"', "\"\"").as_bytes());
            self.cell("\"")
        } else {
            self.cell(text)
        }
    }

    pub(super) fn time(&mut self, micros: i64) -> &mut Self {
        self.time_as(Some(FleetTime(micros)), &DateTimePrinter::new())
    }

    #[inline]
    pub(super) fn time_as(&mut self, time: Option<FleetTime>, form: &DateTimePrinter) -> &mut Self {
        if let Some(time) = time {
            push_time(&mut self.0, time, form);
        }
        self.cell("")
    }

    pub(super) fn count(&mut self, count: u64) -> &mut Self {
        self.cell(itoa::Buffer::new().format(count))
    }

    #[inline]
    pub(super) fn number(&mut self, number: Option<f64>) -> &mut Self {
        match number {
            Some(number) => self.cell(zmij::Buffer::new().format(number)),
            None => self.cell(""),
        }
    }

    #[inline]
    pub(super) fn end(&mut self) {
        self.0.pop();
        self.0.push(b'\n');
    }

    #[inline]
    fn cell(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self.0.push(b',');
        self
    }
}

/// Appends a time in RFC 3339, or as [`FleetTime`] shows one that no calendar reaches.
#[inline]
pub(super) fn push_time(out: &mut Vec<u8>, time: FleetTime, printer: &DateTimePrinter) {
    let outcome = Timestamp::from_microsecond(time.0)
        .and_then(|timestamp| printer.print_timestamp(&timestamp, &mut *out));
    if outcome.is_err() {
        out.extend_from_slice(time.to_string().as_bytes());
    }
}
