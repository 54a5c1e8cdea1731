//! InfluxDB's line protocol. The columns are `measurement`, `time`, and the tags and fields.

use influxdb_line_protocol::{FieldValue, ParsedLine, parse_lines};

use crate::cell::excerpt;
use crate::error::Problem;
use crate::table::Decoder;
use crate::table::block::Block;
use crate::table::flatten::Flattener;
use crate::table::text::Text;

pub(in crate::table) struct LineProtocol {
    text: Text,
    row: Flattener,
}

/// `influx_inspect export` also writes comments and a statement.
fn is_point(line: &str) -> bool {
    !line.is_empty() && !line.starts_with('#') && !line.starts_with("CREATE DATABASE ")
}

fn parsed(line: &str) -> Option<ParsedLine<'_>> {
    parse_lines(line).next()?.ok()
}

impl LineProtocol {
    pub(in crate::table) fn fits(start: &str) -> bool {
        let first = start.lines().map(str::trim).find(|line| is_point(line));
        first.and_then(parsed).is_some_and(|point| point.timestamp.is_some())
    }

    pub(in crate::table) fn new(text: Text) -> Self {
        Self { text, row: Flattener::default() }
    }
}

fn add(point: &ParsedLine<'_>, row: &mut Flattener) -> Result<(), Problem> {
    row.set("measurement", &point.series.measurement)?;
    row.set("time", &point.timestamp.map(|time| time.to_string()).unwrap_or_default())?;
    point.series.tag_set.iter().flatten().try_for_each(|(key, text)| row.set(key, text))?;
    point.field_set.iter().try_for_each(|(key, value)| match value {
        FieldValue::String(text) => row.set(key, text),
        FieldValue::I64(number) => row.set(key, &number.to_string()),
        FieldValue::U64(number) => row.set(key, &number.to_string()),
        FieldValue::F64(number) => row.set(key, &number.to_string()),
        FieldValue::Boolean(truth) => row.set(key, &truth.to_string()),
    })
}

impl Decoder for LineProtocol {
    fn next_block(&mut self) -> Result<Option<Block>, Problem> {
        while !self.row.is_full() {
            let Some(end) = self.text.rest().find('\n') else {
                if !self.row.block.rows.is_empty() {
                    break;
                }
                if self.text.ended {
                    return Ok(None);
                }
                self.text.advance()?;
                continue;
            };
            self.text.check_length(end)?;
            let (text, line) = (self.text.rest()[..end].trim(), self.text.line);
            self.row.begin();
            if let Some(point) = parsed(text) {
                add(&point, &mut self.row).map_err(|why| format!("line {line}: {why}"))?;
                self.row.block.end_row(line);
            } else if is_point(text) {
                let reason = format!("{} is not in the line protocol", excerpt(text));
                self.row.block.end_broken_row(line, &reason);
            }
            self.text.consume(end + 1);
        }
        Ok(Some(self.row.take_block()))
    }
}
