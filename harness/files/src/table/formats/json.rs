//! JSON objects, one after another, in one array or in arrays within it.

use std::mem;
use std::path::Path;

use serde::de::{self, IgnoredAny};

use crate::cell::excerpt;
use crate::error::Problem;
use crate::table::block::Block;
use crate::table::flatten::Flattener;
use crate::table::text::Text;
use crate::table::{Decoder, MAX_DOCUMENT_BYTES, MAX_NESTING, too_deep};

/// A fault this near the window's end may be a word that the end cut in two.
const NEAR_THE_END: usize = 64 << 10;

pub(in crate::table) struct Json {
    text: Text,
    is_array: bool,
    /// How many arrays have begun and not ended.
    open_arrays: usize,
    /// The window has been through [`without_non_finite`].
    blanked: bool,
    row: Flattener,
}

impl Json {
    pub(in crate::table) fn fits(path: &Path, start: &str) -> bool {
        let mut marks = start.chars().filter(|c| !c.is_whitespace());
        matches!(
            (marks.next(), marks.next()),
            (Some('{'), Some('"' | '}')) | (Some('['), Some('{' | '[' | ']'))
        ) || path.extension().is_some_and(|ending| ending == "jsonl" || ending == "ndjson")
    }

    /// The array at the path `rows` stays one cell.
    pub(in crate::table) fn new(mut text: Text, rows: Option<&str>) -> Self {
        let is_array = text.rest().trim_start().starts_with('[');
        if rows.is_some() {
            text.max_row_bytes = MAX_DOCUMENT_BYTES;
        }
        Self { text, is_array, open_arrays: 0, blanked: false, row: Flattener::holding(rows) }
    }

    pub(in crate::table) fn format(&self) -> &'static str {
        if self.is_array { "a JSON array" } else { "JSON Lines" }
    }

    /// Says whether there is more in the window.
    fn skip_to_object(&mut self) -> Result<bool, Problem> {
        let rest = self.text.rest();
        let is_gap = |c: char| {
            c.is_whitespace() || matches!(c, ',' | ']' | '\u{feff}') || c == '[' && self.is_array
        };
        let gap = &rest[..rest.len() - rest.trim_start_matches(is_gap).len()];
        for mark in gap.bytes() {
            self.open_arrays += usize::from(mark == b'[');
            self.open_arrays = self.open_arrays.saturating_sub(usize::from(mark == b']'));
            if self.open_arrays > MAX_NESTING {
                return Err(too_deep());
            }
        }
        let more = gap.len() < rest.len();
        self.text.consume(gap.len());
        Ok(more)
    }

    /// Goes a step on, or says that the window ends within the next row.
    fn read_row(&mut self) -> Result<bool, Problem> {
        let (rest, line) = (self.text.rest(), self.text.line);
        let mut parser = serde_json::Deserializer::from_str(rest);
        self.row.begin();
        let read = match de::Deserializer::deserialize_map(&mut parser, &mut self.row) {
            Ok(()) => {
                self.row.block.end_row(line);
                parser.into_iter::<IgnoredAny>().byte_offset()
            }
            Err(error) => {
                if let Some(limit) = self.row.past_limit.take() {
                    return Err(format!("line {line}: {limit}").into());
                }
                if !self.text.ended && (error.is_eof() || rest.len() < NEAR_THE_END) {
                    return Ok(false);
                }
                if !mem::replace(&mut self.blanked, true) {
                    self.text.replace_rest(&without_non_finite(rest));
                    return Ok(true);
                }
                if self.is_array {
                    return Err(broken_array(line, &error));
                }
                let Some(end) = rest.find('\n') else { return Ok(false) };
                let reason = format!("{} is not a whole JSON object", excerpt(&rest[..end]));
                self.row.block.end_broken_row(line, &reason);
                end
            }
        };
        self.text.check_length(read)?;
        self.text.consume(read);
        Ok(true)
    }
}

/// Python writes a missing value as `NaN`, which JSON does not have. This makes it `null`.
fn without_non_finite(json: &str) -> String {
    let mut mended = String::with_capacity(json.len());
    let (mut rest, mut in_string, mut escaped) = (json, false, false);
    while let Some(next) = rest.chars().next() {
        let words = if in_string { &[][..] } else { &["NaN", "Infinity", "-Infinity"] };
        if let Some(after) = words.iter().find_map(|word| rest.strip_prefix(word)) {
            mended.push_str("null");
            rest = after;
            continue;
        }
        in_string = next != '\n' && in_string != (next == '"' && !escaped);
        escaped = next == '\\' && !escaped;
        mended.push(next);
        rest = &rest[next.len_utf8()..];
    }
    mended
}

/// Unlike a broken line, a broken array gives no place at which to go on.
fn broken_array(line: u64, error: &serde_json::Error) -> Problem {
    let reason = error.to_string();
    let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
    format!("line {}: the JSON array is broken: {reason}", line + error.line().max(1) as u64 - 1)
        .into()
}

impl Decoder for Json {
    fn next_block(&mut self) -> Result<Option<Block>, Problem> {
        while !self.row.is_full() {
            if self.skip_to_object()? && self.read_row()? {
                continue;
            }
            if !self.row.block.rows.is_empty() {
                break;
            }
            if self.text.ended && self.open_arrays > 0 {
                return Err("the JSON array is never closed; is the file cut short?".into());
            }
            if self.text.ended {
                return Ok(None);
            }
            self.text.advance()?;
            self.blanked = false;
        }
        Ok(Some(self.row.take_block()))
    }
}
