//! A window of decoded text that moves through a file.

use std::io::Read;
use std::mem;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::MAX_LINE_BYTES;
use crate::error::Problem;

/// The first window is all that is known when the columns are chosen, so it is large.
const FIRST_BYTES: usize = 4 << 20;
/// Later ones stay in cache from the read to the batch.
const NEXT_BYTES: usize = 512 << 10;

pub(super) struct Text {
    reader: Box<dyn Read + Send>,
    window: String,
    used: usize,
    /// The start of a character that the window's end cut in two.
    cut: Vec<u8>,
    /// The window reaches the end of the file, and a line end has been added to it.
    pub(super) ended: bool,
    /// The line on which the rest begins.
    pub(super) line: u64,
    pub(super) max_row_bytes: usize,
}

impl Text {
    pub(super) fn open(
        bytes: impl Read + Send + 'static,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, Problem> {
        let reader = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes);
        let (window, cut) = Default::default();
        let (reader, max_row_bytes) = (Box::new(reader), MAX_LINE_BYTES);
        let mut text = Self { reader, window, used: 0, cut, ended: false, line: 1, max_row_bytes };
        text.read(Vec::new(), FIRST_BYTES)?;
        if text.window.bytes().take(2).any(|byte| byte == 0) {
            return Err("this is not UTF-8 text; if it is UTF-16, add --encoding utf-16le".into());
        }
        Ok(text)
    }

    /// What has been read and not used.
    #[inline]
    pub(super) fn rest(&self) -> &str {
        &self.window[self.used..]
    }

    #[inline]
    pub(super) fn consume(&mut self, bytes: usize) {
        let used = &self.window.as_bytes()[self.used..self.used + bytes];
        self.consume_to_line(bytes, self.line + line_ends(used));
    }

    /// Does the same for a caller that has counted the lines.
    #[inline]
    pub(super) fn consume_to_line(&mut self, bytes: usize, line: u64) {
        (self.used, self.line) = (self.used + bytes, line);
    }

    pub(super) fn replace_rest(&mut self, text: &str) {
        self.window.replace_range(self.used.., text);
    }

    /// Reads on, when the rest is less than a row. Returns the old window, so that a block can
    /// keep it without a copy.
    pub(super) fn advance(&mut self) -> Result<String, Problem> {
        self.check_length(self.rest().len())?;
        // A long row is parsed anew after each read, so the window doubles.
        let more = self.rest().len().min(self.max_row_bytes - self.rest().len()).max(NEXT_BYTES);
        let mut bytes = Vec::with_capacity(self.rest().len() + more + 8);
        bytes.extend_from_slice(self.rest().as_bytes());
        let old = mem::take(&mut self.window);
        self.read(bytes, more)?;
        Ok(old)
    }

    /// Refuses a row of so many bytes, if they are too many.
    #[inline]
    pub(super) fn check_length(&self, bytes: usize) -> Result<(), Problem> {
        if bytes <= self.max_row_bytes {
            return Ok(());
        }
        let (line, limit) = (self.line, self.max_row_bytes >> 20);
        let may_hold_rows = self.max_row_bytes == MAX_LINE_BYTES && self.rest().starts_with('{');
        let advice = if may_hold_rows {
            " If it holds an array of rows, name that with --rows KEY"
        } else {
            ""
        };
        Err(format!(
            "line {line}: the row is longer than the limit of {limit} MiB; is a quote or a \
             bracket left open?{advice}"
        )
        .into())
    }

    fn read(&mut self, mut bytes: Vec<u8>, more: usize) -> Result<(), Problem> {
        bytes.append(&mut self.cut);
        if !self.ended && (&mut self.reader).take(more as u64).read_to_end(&mut bytes)? < more {
            self.ended = true;
            bytes.push(b'\n');
        }
        let last_start = bytes.iter().rev().take(4).position(|byte| byte & 0xc0 != 0x80);
        if let Some(back) = last_start.filter(|back| !bytes[bytes.len() - 1 - back].is_ascii()) {
            self.cut = bytes.split_off(bytes.len() - 1 - back);
        }
        self.used = 0;
        self.window = String::from_utf8(bytes).map_err(|error| {
            let line = self.line + line_ends(&error.as_bytes()[..error.utf8_error().valid_up_to()]);
            format!("line {line} is not UTF-8; name the encoding, as in --encoding windows-1252")
        })?;
        Ok(())
    }
}

#[inline]
fn line_ends(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
