//! CSV and its kin.

use csv_core::ReadRecordResult;

use crate::error::Problem;
use crate::table::block::{Block, Cell};
use crate::table::header::{Header, likely_delimiter, may_be_time};
use crate::table::later_headers::LaterHeaders;
use crate::table::text::Text;
use crate::table::{Decoder, MAX_COLUMNS, MAX_LINE_BYTES, Sought, TableOptions, too_many_columns};

pub(in crate::table) struct Delimited {
    text: Text,
    pub(in crate::table) delimiter: u8,
    headers: LaterHeaders,
    first: Option<Block>,
}

impl Delimited {
    /// Also says where the header is.
    pub(in crate::table) fn open(
        text: Text,
        options: &TableOptions,
        sought: &Sought<'_>,
    ) -> Result<(Self, String), Problem> {
        if text.rest().trim().is_empty() {
            return Err("the file is empty".into());
        }
        let delimiter = options.delimiter.unwrap_or_else(|| likely_delimiter(text.rest(), sought));
        let headers = LaterHeaders::new(Vec::new(), &[]);
        let mut decoder = Self { text, delimiter, headers, first: None };
        let mut first = decoder.next_block()?.unwrap_or_default();
        let (header, time_names) = if options.no_header {
            (Header::numbered(&first), &[][..])
        } else {
            (Header::take(&mut first, sought), &sought.time_names[..])
        };
        let described = header.to_string();
        decoder.headers = LaterHeaders::new(header.names, time_names);
        decoder.headers.apply(&mut first)?;
        decoder.first = Some(first);
        Ok((decoder, described))
    }

    /// Without quotes, cells are the spans between delimiters, and nothing needs copying.
    fn split_plain(&mut self, block: &mut Block) -> Result<(), Problem> {
        let bytes = self.text.rest().as_bytes();
        let (mut line, mut row_start, mut start) = (self.text.line, 0, 0);
        for at in cell_ends(bytes, self.delimiter) {
            block.cells.push(Cell::at(start, at));
            start = at + 1;
            if bytes[at] != self.delimiter {
                if block.cells.len() - block.row_start() > MAX_COLUMNS {
                    return Err(too_many_columns());
                }
                if at - row_start > MAX_LINE_BYTES {
                    break;
                }
                block.end_row(line);
                line += u64::from(bytes[at] == b'\n');
                row_start = start;
            }
        }
        self.text.consume_to_line(row_start, line);
        block.text = self.text.advance()?;
        Ok(())
    }

    fn split_quoted(&mut self, block: &mut Block) -> Result<(), Problem> {
        let mut parser = csv_core::ReaderBuilder::new().delimiter(self.delimiter).build();
        let mut unquoted = vec![0; self.text.rest().len()];
        let mut ends = vec![0; MAX_COLUMNS];
        let mut filled = 0;
        loop {
            let rest = self.text.rest();
            self.text.consume(rest.len() - rest.trim_start_matches(['\r', '\n']).len());
            let rest = self.text.rest().as_bytes();
            let (result, read, written, cells) =
                parser.read_record(rest, &mut unquoted[filled..], &mut ends);
            match result {
                ReadRecordResult::Record => self.text.check_length(read)?,
                ReadRecordResult::OutputEndsFull => return Err(too_many_columns()),
                _ if self.text.ended && !rest.is_empty() => {
                    return Err(format!("line {}: a quote is never closed", self.text.line).into());
                }
                _ => break,
            }
            if has_stray_quote(&rest[..read - 1], self.delimiter) {
                let line = self.text.line;
                let advice = "remove it, or double it and put its cell in quotes";
                return Err(format!(
                    "line {line}: a stray quote makes one cell of the rows below it; {advice}"
                )
                .into());
            }
            let starts = std::iter::once(&0).chain(&ends);
            let spans = starts.zip(&ends[..cells]);
            block.cells.extend(spans.map(|(start, end)| Cell::at(filled + start, filled + end)));
            block.end_row(self.text.line);
            self.text.consume(read);
            filled += written;
        }
        unquoted.truncate(filled);
        block.text = String::from_utf8(unquoted)?;
        self.text.advance().map(drop)
    }
}

/// Says whether a record is really several rows, in which a quote of one was closed by a quote of
/// another. That quote then stands in the middle of a cell, or else the lines all look like rows.
fn has_stray_quote(record: &[u8], delimiter: u8) -> bool {
    if memchr::memchr(b'\n', record).is_none() {
        return false;
    }
    let (mut is_quoted, mut spans_lines, mut before) = (false, false, delimiter);
    let mut bytes = record.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' if !is_quoted => (is_quoted, spans_lines) = (before == delimiter, false),
            b'"' if bytes.next_if_eq(&b'"').is_some() => {}
            b'"' if spans_lines
                && bytes.clone().find(|it| *it != b' ').is_some_and(|it| it != delimiter) =>
            {
                return true;
            }
            b'"' => is_quoted = false,
            b'\n' => spans_lines = true,
            _ => {}
        }
        before = byte;
    }
    are_rows(&String::from_utf8_lossy(record), delimiter.into())
}

/// Says whether all lines have as many cells as the first, and a time in the same one.
fn are_rows(text: &str, delimiter: char) -> bool {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let mut rows = lines.map(|line| line.split(delimiter).map(may_be_time).collect::<Vec<_>>());
    let (Some(mut has_time), mut count) = (rows.next(), 1) else { return false };
    for row in rows {
        if row.len() != has_time.len() {
            return false;
        }
        has_time.iter_mut().zip(row).for_each(|(so_far, here)| *so_far &= here);
        count += 1;
    }
    count > 1 && has_time.len() > 1 && has_time.contains(&true)
}

/// Returns the place of each delimiter and line break. Cells are so short that a search for each
/// would mostly be starting up, so 64 bytes are tested at once, and give a bit each.
#[inline]
fn cell_ends(bytes: &[u8], delimiter: u8) -> impl Iterator<Item = usize> {
    /// It moves the lowest bit of each byte of a word into the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let ends_in = move |chunk: &[u8]| {
        let mut is_end = [0; 64];
        for (is_end, &byte) in is_end.iter_mut().zip(chunk) {
            *is_end =
                u8::from(byte == delimiter) | u8::from(byte == b'\n') | u8::from(byte == b'\r');
        }
        let words = is_end.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        words.rev().fold(0, |bits, word| bits << 8 | word.wrapping_mul(GATHER) >> 56)
    };
    let (mut chunks, mut start, mut bits) = (bytes.chunks(64).enumerate(), 0, 0_u64);
    std::iter::from_fn(move || {
        while bits == 0 {
            let (number, chunk) = chunks.next()?;
            (start, bits) = (64 * number, ends_in(chunk));
        }
        let at = start + bits.trailing_zeros() as usize;
        bits &= bits - 1;
        Some(at)
    })
}

impl Decoder for Delimited {
    fn next_block(&mut self) -> Result<Option<Block>, Problem> {
        if self.first.is_some() || self.text.ended && self.text.rest().is_empty() {
            return Ok(self.first.take());
        }
        let mut block = Block::default();
        block.cells.reserve(self.text.rest().len() / 12);
        if memchr::memchr(b'"', self.text.rest().as_bytes()).is_some() {
            self.split_quoted(&mut block)?;
        } else {
            self.split_plain(&mut block)?;
        }
        self.headers.apply(&mut block)?;
        Ok(Some(block))
    }
}
