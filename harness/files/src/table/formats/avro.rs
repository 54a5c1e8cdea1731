//! Avro's object container files, such as those of Event Hubs Capture, as JSON Lines.

use std::collections::HashMap;
use std::io::{self, BufReader};

use apache_avro::Schema;
use apache_avro::types::Value as Avro;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::time_text::{self, DAY_US, Form};
use super::widened;
use crate::table::bytes::{Stream, piped};

/// Of one block, unpacked. Writers end a block at well under 1 MiB.
const MAX_BLOCK_BYTES: usize = 64 << 20;

/// The digits after the point of each decimal field, by the names that lead to it.
type Scales = HashMap<Vec<String>, usize>;

/// Each record is one line.
pub(in crate::table) fn as_json_lines(file: Stream) -> io::Result<Stream> {
    apache_avro::util::max_allocation_bytes(MAX_BLOCK_BYTES);
    piped(|out| {
        let damaged = |cause| format!("the Avro file cannot be read: {cause}");
        let reader = apache_avro::Reader::new(BufReader::new(file)).map_err(damaged)?;
        let mut scales = Scales::new();
        find_scales(&mut Vec::new(), reader.writer_schema(), &mut scales);
        for record in reader {
            let record = json(&mut Vec::new(), record.map_err(damaged)?, &scales);
            serde_json::to_writer(&mut *out, &record)?;
            out.write_all(b"\n")?;
        }
        Ok(())
    })
}

fn find_scales(path: &mut Vec<String>, schema: &Schema, scales: &mut Scales) {
    match schema {
        Schema::Decimal(decimal) => drop(scales.insert(path.clone(), decimal.scale)),
        Schema::Union(union) => {
            union.variants().iter().for_each(|it| find_scales(path, it, scales));
        }
        Schema::Array(array) => find_scales(path, &array.items, scales),
        Schema::Record(record) => {
            for field in &record.fields {
                path.push(field.name.clone());
                find_scales(path, &field.schema, scales);
                path.pop();
            }
        }
        _ => {}
    }
}

/// The schema describes a named record only where it first occurs, so elsewhere the field's name
/// decides, if it has one scale.
fn scale_at(path: &[String], scales: &Scales) -> Option<usize> {
    scales.get(path).copied().or_else(|| {
        let namesakes = scales.iter().filter(|(other, _)| other.last() == path.last());
        let mut found = namesakes.map(|(_, scale)| *scale);
        let first = found.next()?;
        found.all(|scale| scale == first).then_some(first)
    })
}

fn json(path: &mut Vec<String>, value: Avro, scales: &Scales) -> Value {
    let time = |micros: i64, form| {
        let mut text = String::new();
        time_text::push(micros, form, &mut text);
        Value::String(text)
    };
    let entry = |(name, value): (String, Avro)| {
        path.push(name);
        let value = json(path, value, scales);
        (path.pop().unwrap_or_default(), value)
    };
    match value {
        Avro::Record(fields) => fields.into_iter().map(entry).collect(),
        Avro::Map(entries) => {
            let sorted: std::collections::BTreeMap<_, _> = entries.into_iter().collect();
            sorted.into_iter().map(entry).collect()
        }
        Avro::Array(items) => items.into_iter().map(|item| json(path, item, scales)).collect(),
        Avro::Union(_, value) => json(path, *value, scales),
        Avro::Bytes(bytes) | Avro::Fixed(_, bytes) => String::from_utf8(bytes)
            .unwrap_or_else(|binary| BASE64_STANDARD.encode(binary.as_bytes()))
            .into(),
        Avro::Float(number) => widened(number).into(),
        Avro::Double(number) => number.into(),
        Avro::BigDecimal(number) => number.to_string().into(),
        Avro::Decimal(number) => match scale_at(path, scales) {
            Some(0) => num_bigint::BigInt::from(number).to_string().into(),
            Some(scale) => format!("{}e-{scale}", num_bigint::BigInt::from(number)).into(),
            None => "a decimal of unknown scale".into(),
        },
        Avro::Date(days) => time(i64::from(days).saturating_mul(DAY_US), Form::Date),
        Avro::TimeMillis(millis) => time(i64::from(millis) * 1000, Form::TimeOfDay),
        Avro::TimeMicros(micros) => time(micros, Form::TimeOfDay),
        Avro::TimestampMillis(millis) => time(millis.saturating_mul(1000), Form::Utc),
        Avro::TimestampMicros(micros) => time(micros, Form::Utc),
        Avro::TimestampNanos(nanos) => time(nanos.div_euclid(1000), Form::Utc),
        Avro::LocalTimestampMillis(millis) => time(millis.saturating_mul(1000), Form::Local),
        Avro::LocalTimestampMicros(micros) => time(micros, Form::Local),
        Avro::LocalTimestampNanos(nanos) => time(nanos.div_euclid(1000), Form::Local),
        plain => plain.try_into().unwrap_or_default(),
    }
}
