//! Reads JSON events as other producers write them. Names and times are read as in a file.

use std::borrow::Cow;
use std::{fmt, iter};

use dwellbench_files::{Field, TimeOptions, TimeReader};
use dwellbench_proto::{FleetTime, MAX_TEXT_BYTES, Row};
use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, Visitor};

pub struct EventReader {
    /// One for each field, since a reader remembers its last day.
    timestamps: TimeReader,
    arrivals: TimeReader,
}

impl Default for EventReader {
    fn default() -> Self {
        let reader = TimeReader::new(&TimeOptions::default(), iter::empty());
        Self { timestamps: reader.clone(), arrivals: reader }
    }
}

impl EventReader {
    /// Hands the event's row to `take`. If it has no arrival, that is `stamp`.
    pub fn read(
        &mut self,
        json: &[u8],
        stamp: FleetTime,
        take: impl FnOnce(&Row<'_>),
    ) -> Result<(), String> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let Event(cells) = serde_json::from_slice(json).map_err(|cause| cause.to_string())?;
        let cell = |field: Field| cells[field as usize].as_ref();
        let [event_id, device_id, kind, status, sensor] =
            [Field::EventId, Field::DeviceId, Field::Kind, Field::Status, Field::Sensor]
                .map(|field| cell(field).map(Cell::text).unwrap_or_default());
        if [&event_id, &device_id, &kind, &status, &sensor]
            .iter()
            .any(|text| text.len() > MAX_TEXT_BYTES)
        {
            return Err(format!("it has a text of more than {MAX_TEXT_BYTES} bytes"));
        }
        let time = |reader: &mut TimeReader, field| {
            let time = cell(field).map_or(Ok(None), |cell| reader.read(cell.text().trim()));
            time.map_err(|_| format!("its {field} is not a time in RFC 3339 or since 1970"))
        };
        take(&Row {
            event_id: &event_id,
            device_id: &device_id,
            timestamp: time(&mut self.timestamps, Field::Timestamp)?,
            arrival: time(&mut self.arrivals, Field::Arrival)?.or(Some(stamp)),
            kind: &kind,
            status: &status,
            sensor: &sensor,
            value: cell(Field::Value).map_or(Ok(None), Cell::number)?,
        });
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a field must be a text, a number, true, false or null")]
enum Cell<'a> {
    Text(#[serde(borrow)] Cow<'a, str>),
    Number(serde_json::Number),
    Flag(bool),
}

impl Cell<'_> {
    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Number(number) => number.to_string().into(),
            Self::Flag(flag) => flag.to_string().into(),
        }
    }

    fn number(&self) -> Result<Option<f64>, &'static str> {
        match self {
            Self::Number(number) => Ok(number.as_f64()),
            cell if cell.text().trim().is_empty() => Ok(None),
            cell => cell.text().trim().parse().map(Some).or(Err("its value is not a number")),
        }
    }
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// By [`Field`].
#[derive(Default)]
struct Event<'a>([Option<Cell<'a>>; 8]);

impl<'de> Deserialize<'de> for Event<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Event<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("one JSON object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(Key(name)) = map.next_key()? {
            let Some(field) = Field::of_column(&name) else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            if let Some(cell) = map.next_value()?
                && self.0[field as usize].replace(cell).is_some()
            {
                return Err(de::Error::custom(format_args!("two of its keys fit {field}")));
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use dwellbench_proto::{Batch, BatchBuilder};

    use super::*;

    const STAMP: FleetTime = FleetTime(7);

    fn read(json: &[u8]) -> Result<Batch, String> {
        let mut rows = BatchBuilder::default();
        EventReader::default().read(json, STAMP, |row| rows.push(row)).map(|()| rows.finish())
    }

    #[test]
    fn an_event_reads_the_same_however_its_producer_spells_it() {
        let (timestamp, arrival) = (Some(FleetTime(1_767_225_600_000_000)), Some(STAMP));
        let row = Row { event_id: "5", device_id: "pé", status: "ON", ..Row::default() };
        let row = Row { timestamp, arrival, value: Some(2.5), ..row };
        for json in [
            r#"{"event_id":"5","device_id":"pé","timestamp":"2026-01-01T00:00:00Z","status":"ON","value":2.5}"#,
            r#"{"EventId":5,"DeviceId":"p\u00e9","Timestamp":1767225600000,"Status":"ON","Temperature":"2.5"}"#,
            "\u{feff}{\"eventId\":\"5\",\"deviceId\":\"pé\",\"timestamp\":\"2026-01-01 01:00:00+0100\",\
             \"status\":\"ON\",\"value\":2.5,\"kind\":null,\"more\":{\"a\":[1]}}\r\n",
        ] {
            assert_eq!(read(json.as_bytes()).unwrap().row(0), row, "{json}");
        }
    }

    #[test]
    fn what_we_write_reads_back_unchanged() {
        for time in [0, -1, 1_767_225_600_123_456, i64::MAX] {
            let (timestamp, arrival) = (Some(FleetTime(time)), Some(FleetTime(time)));
            let row =
                Row { event_id: "\"\n", status: " null", value: Some(0.1 + 0.2), ..Row::default() };
            let (row, mut json) = (Row { timestamp, arrival, ..row }, Vec::new());
            dwellbench_files::JsonKeys::new(|field| field.to_string()).push(&mut json, &row);
            assert_eq!(read(&json).unwrap().row(0), row);
        }
    }

    #[test]
    fn an_unreadable_event_says_why() {
        let long = format!(r#"{{"status":"{}"}}"#, "x".repeat(MAX_TEXT_BYTES + 1));
        for (json, why) in [
            ("", "EOF"),
            ("[1]", "one JSON object"),
            (r#"{"timestamp":"soon"}"#, "timestamp is not a time"),
            (r#"{"value":"hot"}"#, "not a number"),
            (r#"{"value":1,"temperature":2}"#, "two of its keys"),
            (r#"{"status":{}}"#, "must be a text"),
            (&long, "4096 bytes"),
        ] {
            assert!(read(json.as_bytes()).unwrap_err().contains(why), "{json}");
        }
    }
}
