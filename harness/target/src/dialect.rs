//! The names that a pipeline has for fields, and that a run has for its devices there.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use dwellbench_files::JsonKeys;
use dwellbench_proto::Row;

use crate::unique_name;

const EVENT_FIELDS: [&str; 8] =
    ["event_id", "device_id", "timestamp", "arrival", "kind", "status", "sensor", "value"];
const ANSWER_FIELDS: [&str; 8] =
    ["changed_at", "previous_status", "retracted", "bin", "count", "mean", "min", "max"];

/// `FIELD:NAME,FIELD:NAME`. An empty name leaves the field out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldNames(BTreeMap<&'static str, String>);

impl FieldNames {
    /// Returns a warning if a name looks like a path into nested JSON, which it is not.
    pub fn caveat(&self) -> Option<String> {
        let name = self.0.values().find(|name| name.contains('.'))?;
        Some(format!(
            "fields: {name:?} is one key with a dot in it; a nested message needs a target file, \
             which `dwellbench init --target` writes"
        ))
    }

    /// Returns the pipeline's name for a field.
    pub fn of<'a>(&'a self, field: &'a str) -> &'a str {
        self.0.get(field).map_or(field, String::as_str)
    }
}

impl FromStr for FieldNames {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut names, fields) = (Self::default(), [EVENT_FIELDS, ANSWER_FIELDS].concat());
        for pair in text.split(',') {
            let (field, name) = pair.split_once(':').ok_or("write FIELD:NAME,FIELD:NAME")?;
            let known = fields.iter().copied().find(|known| *known == field.trim());
            let known = known.ok_or_else(|| {
                format!("{field:?} is not a field; the fields are {}", fields.join(", "))
            })?;
            if names.0.insert(known, name.trim().to_owned()).is_some() {
                return Err(format!("{known} is named twice"));
            }
        }
        if names.of("device_id").is_empty() {
            return Err("device_id cannot be left out".to_owned());
        }
        let sent = EVENT_FIELDS.iter().map(|field| names.of(field));
        let sent: Vec<_> = sent.filter(|name| !name.is_empty()).collect();
        match sent.iter().enumerate().find(|(at, name)| sent[..*at].contains(name)) {
            Some((_, name)) => Err(format!("two fields would be named {name:?}")),
            None => Ok(names),
        }
    }
}

impl fmt::Display for FieldNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.0.iter().map(|(field, name)| format!("{field}:{name}")).collect();
        f.write_str(&pairs.join(","))
    }
}

/// How events are written as JSON for one pipeline and one run.
#[derive(Clone, Debug)]
pub struct Dialect {
    /// The pipeline's names for the fields.
    pub names: FieldNames,
    /// It ends the id of each of the run's devices.
    pub tag: String,
    keys: JsonKeys,
}

impl Dialect {
    /// Device ids are sent as they are.
    pub fn new(names: FieldNames) -> Self {
        let keys = JsonKeys::new(|field| names.of(&field.to_string()).to_owned());
        Self { names, tag: String::new(), keys }
    }

    /// Device ids get a tag, for a pipeline that also has real devices or those of earlier runs.
    pub fn tagged(names: FieldNames) -> Self {
        Self { tag: unique_name("@run"), ..Self::new(names) }
    }

    /// Returns the id that is sent. An empty id stays empty, so that its row is as malformed as it was.
    pub fn id_there<'a>(&self, id: &'a str) -> Cow<'a, str> {
        if id.is_empty() || self.tag.is_empty() {
            return id.into();
        }
        format!("{id}{}", self.tag).into()
    }

    /// Returns the fleet's id, or `None` for a device that is not the run's.
    pub fn id_here<'a>(&self, id: &'a str) -> Option<&'a str> {
        id.strip_suffix(&self.tag)
    }

    /// Appends the row as a JSON object.
    pub fn push_event(&self, out: &mut Vec<u8>, row: &Row<'_>) {
        self.keys.push(out, &Row { device_id: &self.id_there(row.device_id), ..*row });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_renamed_or_left_out_and_names_stay_text() {
        let names =
            r#"event_id:, arrival:,kind:,sensor:,device_id:a"b,value:Temp"#.parse().unwrap();
        let (dialect, mut json) = (Dialect::new(names), Vec::new());
        let row = Row { device_id: "pump", status: "ON", value: Some(1.5), ..Row::default() };
        dialect.push_event(&mut json, &row);
        assert_eq!(json, br#"{"a\"b":"pump","timestamp":null,"status":"ON","Temp":1.5}"#);
    }

    #[test]
    fn names_that_cannot_work_are_refused() {
        for text in ["device:Id", "device_id", "device_id:", "kind:status", "kind:a,kind:b"] {
            assert!(text.parse::<FieldNames>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_run_knows_its_own_devices() {
        let [one, other] = [(); 2].map(|()| Dialect::tagged(FieldNames::default()));
        assert_eq!(one.id_here(&one.id_there("pump")), Some("pump"));
        assert_eq!(one.id_here(&other.id_there("pump")), None);
        assert_eq!(one.id_there(""), "");
    }
}
